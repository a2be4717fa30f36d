// Whether Python code can still come to a variable, judged from its source by indentation.
#pragma once
#include <stdbool.h>

// For the function or the module that is at this line. It is true in any doubt: the name need only stand in the loops
// around the line, after it, or for a global in any function.
bool variable_may_be_used(const char *text, int line, const char *name);
