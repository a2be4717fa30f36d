// An exception in words, for a crash and for the hang that it leaves behind.
#pragma once
#include "rules/rule.h"

// "KeyError: 'label'", with the first line of its message.
const char *exception_text(struct verdict *verdict, const struct row_event *event);
