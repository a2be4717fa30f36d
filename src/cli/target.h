// A process that the user names.
#pragma once
#include "base/error.h"
#include "finding/stacks.h"

// The process that has this id, or a thread with it. 0 if there is none that gpuwhy may watch.
int find_target(int id, struct error *error);
// The number that the argument is, unless a file has that name. 0 for anything else.
int pid_in_argument(const char *argument);
void list_stacks_now(int pid, struct stack_listing *listing); // with its descendants
