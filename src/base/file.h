#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

// Replaces the buffer's contents with at most `limit` bytes of the file. On failure errno says why.
bool file_read(struct buffer *buffer, size_t limit, const char *path_format, ...) __attribute__((format(printf, 3, 4)));
// For a path that the job chose: reading a pipe or a terminal would take its input. So this reads
// regular files only, and none that is larger than `limit`.
bool file_read_regular(struct buffer *buffer, size_t limit, const char *path);
