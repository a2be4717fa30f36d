// The file that a recording is written to. What it replaces stays untouched until there is something to record.
#pragma once
#include <stddef.h>

#include "base/error.h"

struct output_file {
    char *path;  // absolute, and free of links
    char *draft; // where the new recording waits beside the file that it will replace; else NULL
};

// Makes an empty recording. On failure nothing is left, on disk or in `file`.
bool output_file_create(struct output_file *file, const char *path, bool force, struct error *error);
bool output_file_install(struct output_file *file, struct error *error); // moves the draft, if any, to the path
// Puts another file with these contents at the path. Readers of the present one keep that.
bool output_file_replace(struct output_file *file, const void *bytes, size_t size, struct error *error);
void output_file_remove(struct output_file *file);
void output_file_free(struct output_file *file);
