// The calling thread's Python frames, read without the GIL. Safe inside malloc: no allocation and no loader call.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "python/layout.h"

struct python_position {
    const void *code;
    uint32_t instruction;
    uint32_t salt; // differs between code objects that have had the same address
};

struct python_line {
    char file[512], function[128];
    int line;
};

bool python_is_present(void);                            // and of a known version
int python_running_minor(void);                          // 12 for 3.12; 0 if there is none, or it is ending
const struct python_layout *python_running_layout(void); // NULL likewise
// Innermost first. 0 on a thread without Python frames, in a program without Python, and for an unknown version.
size_t python_stack_walk(struct python_position *positions, size_t capacity);
// Only for a position just walked, while its frame is still on the stack.
bool python_stack_describe(const struct python_position *position, struct python_line *line);

// For the dlsym hook, before it passes the call on and outside hook_enter. It finds a libpython that was loaded late.
void python_stack_notice_lookup(void *handle, const char *name);
// For the munmap hook, before the real call and under no lock. As Python ends it frees the frames of daemon threads,
// which may be walking them just then; this lets them finish. At any other time it returns at once.
void python_stack_before_unmap(void);
