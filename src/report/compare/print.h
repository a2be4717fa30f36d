// A comparison in each format.
#pragma once
#include "report/compare/comparison.h"
#include "report/private_names.h"
#include "report/text.h"

void comparison_text(FILE *out, struct text_style style, const struct compared_run *runs, size_t count);
void comparison_markdown(FILE *out, const struct private_names *hidden, const struct compared_run *runs, size_t count);
void comparison_json(FILE *out, const struct compared_run *runs, size_t count);
