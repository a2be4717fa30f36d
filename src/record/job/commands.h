// Commands that gpuwhy runs for its user beside the job. Each has a session of its own, and is no part of the job.
#pragma once
#include <stdbool.h>

#include "base/error.h"

// Runs it in a shell, and does not wait. Its output goes to standard error.
bool command_start(const char *command, const char *input, struct error *error);
bool command_owns_session(int session);
