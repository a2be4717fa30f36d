// The report for programs. docs/report.schema.json describes it; no key is ever removed or retyped.
#pragma once
#include <stdio.h>

#include "finding/finding.h"
#include "model/model.h"

// `model` is NULL for a verdict on several recordings.
void report_json(FILE *out, const struct model *model, const struct verdict *verdict);
