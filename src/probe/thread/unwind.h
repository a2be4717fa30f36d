// Another process's native stack, from a few registers and its memory.
#pragma once
#include "probe/thread/sample.h"

enum { UNWIND_DEPTH = 96 };

struct native_stack {
    struct {
        const char *module; // holds until the unwinder is closed
        uint64_t offset;    // as the ELF file numbers it, inside the call instruction
    } calls[UNWIND_DEPTH];
    size_t depth;
    bool is_complete; // it reached the start of the thread, or the depth limit
};

struct unwinder;

struct unwinder *unwinder_open(int pid); // knows the libraries loaded so far; NULL on failure
void unwinder_close(struct unwinder *unwinder);

// Reads the stack from `copy`, or from the live process if that is NULL.
void unwind(struct unwinder *unwinder, struct registers registers, const struct stack_copy *copy,
            struct native_stack *stack);
// For when the frame pointer is needed and unknown: takes the nearest from which the whole stack unwinds.
void unwind_by_search(struct unwinder *unwinder, struct registers registers, struct native_stack *stack);
