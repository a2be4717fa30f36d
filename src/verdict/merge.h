// Makes one verdict of the verdicts on a job's recordings. It keeps little of each, so they can be read one by one.
#pragma once
#include "finding/finding.h"
#include "model/model.h"

struct merge;

struct merge *merge_new(struct verdict *merged); // fills an all-zeros verdict
void merge_add(struct merge *merge, const char *file, const struct model *model, const struct verdict *verdict);
void merge_skip(struct merge *merge, const char *file, const char *why);
void merge_finish(struct merge *merge); // completes the verdict and releases the merge
