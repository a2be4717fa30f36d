// Finds why a process gave up, in the end of its standard error. Both functions change the text.
#pragma once
#include <stdbool.h>

#include "base/buffer.h"

// Appends what a runtime printed before it aborted, or else the last line.
void find_abort_message(char *text, struct buffer *message);

struct device_assert {
    const char *file, *function, *condition;
    int line;
};

bool find_device_assert(char *text, struct device_assert *found); // the last that the CUDA driver printed
