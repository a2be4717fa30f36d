// Why a GPU is starved.
#pragma once
#include "analysis/profile.h"
#include "rules/rule.h"

// NULL when no cause is in evidence.
struct finding *explain_starvation(const struct rule_context *context, const struct starvation *starvation);
