// A shell has no stack to show which loop it is in, so its whole script is read.
#pragma once
#include <stdbool.h>

// The command, or the script that it names, has a loop that ends on a test of something outside the shell.
bool shell_script_polls(const char *command, const char *directory); // the directory may be NULL
