// Notes a context on a GPU that its process does not work on.
#pragma once
#include "rules/rule.h"

void note_stray_contexts(const struct rule_context *context);
