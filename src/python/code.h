// Names and lines of a code object.
#pragma once
#include "python/walk.h"

// A str as UTF-8, cut to fit at a whole character. Bytes of a file name that Python could not decode are restored.
bool python_text(const struct python_layout *layout, struct python_memory memory, uint64_t object, char *text,
                 size_t capacity);

// The source line of a frame. An instruction that has none gets the line before it. 0 if the table cannot be read.
int python_frame_line(const struct python_layout *layout, struct python_memory memory, struct python_frame frame);
