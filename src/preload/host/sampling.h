// Chooses the few allocations that are worth a stack, and says how many bytes each stands for. Both stages keep the
// expected total right.
//
// 1. Points lie at random distances along the bytes that a thread allocates. A block that covers none costs one
//    subtraction. One that covers some stands for the mean distance each; one too long to miss stands for itself.
// 2. What is left is thinned to a budget of stacks a second. The budget is shared among places that allocate, so
//    a loop that churns gigabytes does not hide a quiet leak beside it.
#pragma once
#include "preload/host/next.h"

enum { LARGE_SAMPLE_BYTES = 4 << 20 };

// Bytes up to a thread's next point. All zeros is a thread that has not allocated yet.
struct countdown {
    size_t left;
    bool started;
};

// After false, call countdown_weight with the same size.
static inline bool countdown_passes(struct countdown *countdown, size_t size) {
    return LIKELY(!__builtin_sub_overflow(countdown->left, size, &countdown->left));
}

uint64_t countdown_weight(struct countdown *countdown, size_t size); // may be 0

struct origin {
    uintptr_t caller;
    uint64_t python; // the innermost Python position; 0 without Python frames
};

// These two go between hook_enter and hook_leave.
struct origin origin_here(uintptr_t caller);
// 0 to pass this block over; otherwise the number of like blocks that it stands for. `live` is how many samples the
// caller already holds.
uint64_t thinning_factor(struct origin origin, size_t size, uint64_t live);
