// The name of a recording.
#pragma once
#include "base/error.h"

// Expands %h (host), %p (gpuwhy's pid), %r (rank), %j (job id), %q{VARIABLE} and %%. A pattern of NULL gives a name
// that no other task takes, even on a shared file system. NULL on failure; release it with free.
char *output_name(const char *pattern, struct error *error);
