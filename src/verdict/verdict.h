// Judges a run. No I/O and no clock: the same model always gets the same verdict.
#pragma once
#include "rules/rule.h"

#define X(name) RULE_##name,
enum { EACH_RULE(X) RULE_COUNT };
#undef X
extern const struct rule *const RULES[RULE_COUNT];

// Fills an all-zeros verdict.
void judge_run(const struct model *model, struct judge_options options, struct verdict *verdict);
