// Call sites and their live totals. Use these between hook_enter and hook_leave.
#pragma once
#include "preload/core/session.h"

enum stacks {
    PYTHON_STACK = 1, // about 100 ns
    NATIVE_STACK = 2, // about 10 us
    BOTH_STACKS = 3,
    EVEN_IF_RARE = 4, // for a sample too large to go without its line
    OFTEN_SEEN = 8,   // the native stack is worth remembering, after which it costs what the Python one does
};

// The site for the calling thread's stack. `device` is a CUDA ordinal or -1. When a table is full, things go to a
// site of their kind without a stack, so totals stay right. 0 is no site, which every function here accepts.
// PyTorch's autograd threads have no Python frames, so they are lent those of the latest call to backward().
uint32_t site_here(enum site_kind kind, int device, enum stacks stacks);
// Each kernel has its own, as one Python call may launch several.
uint32_t site_of_launch(uint64_t kernel, enum stacks stacks);
// A site with the current Python line, at the cost of one frame if the call has made a tensor. It enters by itself.
uint32_t site_of_python_line(void);
uint32_t site_of_python_call(void); // likewise, but always from the whole stack; 0 on a thread without one

// For things that are not looked up again by a key. A positive count also adds to the site's `created`.
void site_add(uint32_t site, int64_t bytes, int64_t count);
void site_add_locked(uint32_t site, int64_t bytes, int64_t count);

// Copies the totals of every site that holds something.
void sites_snapshot_locked(struct wire_snapshot *snapshot);
