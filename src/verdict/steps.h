// Lists the loops that matter in a verdict.
#pragma once
#include "rules/rule.h"

void list_steps(const struct rule_context *context);
