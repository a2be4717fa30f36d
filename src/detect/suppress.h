// --suppress ID[:PATTERN]: alarms that the user expects become notes.
#pragma once
#include "finding/finding.h"

// `rules` holds a rule a line, or is NULL. ID is "gpu-leak" or "gpu-leak/tensor". PATTERN is a glob, matched against
// any part of the "file:line", function or module of each frame in the finding's stack, and of the process's name.
void suppress_findings(struct verdict *verdict, const char *rules);
