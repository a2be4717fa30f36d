// The report for programs. docs/report.schema.json describes it; no key is ever removed or retyped.
#pragma once
#include <jansson.h>
#include <stdio.h>

#include "finding/finding.h"
#include "model/model.h"

// `model` is NULL for a verdict on several recordings.
void report_json(FILE *out, const struct model *model, const struct verdict *verdict);
json_t *json_of_finding(const struct finding *finding);
json_t *json_of_holders(const struct finding *finding); // its `kept_by`; empty for NULL
