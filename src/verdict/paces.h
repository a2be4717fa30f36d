#pragma once
#include "rules/rule.h"

// Fills in the verdict's paces, which rules may then read.
void list_paces(const struct rule_context *context);
