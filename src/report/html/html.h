// The report as one self-contained page, which makes no network request and reads well without scripts.
#pragma once
#include <stdio.h>

#include "finding/finding.h"
#include "model/model.h"

// `model` is NULL for a verdict on several recordings.
void report_html(FILE *out, const struct model *model, const struct verdict *verdict);
