// The calling thread's Python frames, read without the GIL. Safe inside malloc: no allocation and no loader call.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct python_position {
    const void *code;
    uint32_t instruction;
    uint32_t salt; // differs between code objects that have had the same address
};

struct python_line {
    char file[512], function[128];
    int line;
};

// Innermost first. 0 on a thread without Python frames, in a program without Python, and for an unknown version.
size_t python_stack_walk(struct python_position *positions, size_t capacity);
// Only for a position just walked, while its frame is still on the stack.
bool python_stack_describe(const struct python_position *position, struct python_line *line);
