// The threads of every interpreter in a process.
#pragma once
#include "python/walk.h"

// All zeros starts with the newest thread. The main one comes last.
struct python_thread_cursor {
    uint64_t interpreter, state;
    int steps;
};

// The address of the next PyThreadState that has frames; 0 after the last.
uint64_t python_next_thread(const struct python_layout *layout, struct python_memory memory,
                            struct python_thread_cursor *cursor);
// The kernel's id as glibc has it. CPython has kept its own only since 3.11, and at first left it stale after a fork.
int python_thread_id(const struct python_layout *layout, struct python_memory memory, uint64_t state);
