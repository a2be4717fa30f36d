#pragma once
#include "report/terminal.h"

// Draws the small chart that suits a finding, from `column` on. Draws nothing where there is too little to show.
void terminal_chart(struct terminal *terminal, int column, const struct model *model, const struct finding *finding);
void terminal_sparkline(struct terminal *terminal, const double *values, size_t count); // one line high, from zero
void terminal_bar(struct terminal *terminal, const char *ink, double share);            // and the space after it
