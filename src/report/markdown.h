// The report to paste into a bug report.
#pragma once
#include <stdio.h>

#include "finding/finding.h"
#include "report/private_names.h"

// `model` is NULL for a verdict on several recordings.
void report_markdown(FILE *out, const struct model *model, const struct verdict *verdict,
                     const struct private_names *hidden);
