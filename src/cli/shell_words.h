// Splits text into words by a shell's rules for quotes and backslashes. Nothing is expanded, and nothing is run.
#pragma once
#include "base/arena.h"
#include "base/error.h"

// An argv whose first entry is `name`, kept in the arena. NULL on failure, with an error that names `name`.
char **shell_words(struct arena *arena, const char *name, const char *text, int *count, struct error *error);
