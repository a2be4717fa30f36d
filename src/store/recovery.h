// A writer killed in mid-commit leaves a journal that must be played back. That is done in a private copy, as the
// folder may be read-only or someone else's.
#pragma once
#include "base/error.h"

// Gives the copy's path, or NULL. Sets `folder` if it made one, even on failure. Release both with free.
char *recovery_copy(const char *path, char **folder, struct error *error);
void recovery_remove(const char *folder);
