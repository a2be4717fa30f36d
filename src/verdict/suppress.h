// --suppress ID[:PATTERN]: alarms that the user expects become notes.
#pragma once
#include "base/error.h"
#include "rules/rule.h"

// `rules` holds a rule a line, or is NULL. ID is "gpu-leak" or "gpu-leak/tensor". PATTERN is a glob, matched against
// any part of the "file:line", function or module of each frame in the finding's stack, and of the process's name.
void suppress_findings(struct verdict *verdict, const char *rules);

bool place_is_suppressed(const struct rule_context *context, const char *id, const char *cause, struct location at);
// A mistyped id would silently suppress nothing.
bool suppress_rule_is_valid(const char *rule, struct error *error);
