// The report for a terminal.
#pragma once
#include <stdio.h>

#include "finding/finding.h"
#include "model/model.h"

struct text_style {
    int width; // 0 for a log or a pipe, where a sentence stays on one line for grep
    bool colour, unicode;
};

// What suits this stream, by its terminal, NO_COLOR, COLUMNS and the locale.
struct text_style text_style_for(FILE *stream);

// `model` is NULL for a verdict on several recordings.
void report_text(FILE *out, struct text_style style, const struct model *model, const struct verdict *verdict);
void report_text_in_full(FILE *out, struct text_style style, const struct model *model, const struct finding *finding);
void report_text_finding(FILE *out, struct text_style style, const struct finding *finding); // for a live alert
void report_text_withdrawals(FILE *out, struct text_style style, const struct verdict *verdict);
