// Judges a run. No I/O and no clock: the same model always gets the same verdict.
#pragma once
#include "rules/rule.h"

// Fills an all-zeros verdict.
void judge_run(const struct model *model, struct judge_options options, struct verdict *verdict);
