// What the hooks on malloc, operator new and mmap share.
#pragma once
#include "preload/host/samples.h"
#include "preload/host/sampling.h"

extern THREAD_LOCAL struct countdown heap_countdown __attribute__((visibility("hidden")));
extern struct sample_set heap_samples __attribute__((visibility("hidden")));

// Records a new block that has the weight which the countdown gave it.
void heap_note(void *block, size_t size, uint64_t weight, uintptr_t caller);
// The call `name` could not get `size` bytes.
void heap_note_failure(const char *name, size_t size);

static inline void heap_forget(void *block) {
    if (samples_may_hold(&heap_samples, block)) samples_remove(&heap_samples, SPACE_HEAP, block, NULL);
}

// The module whose malloc this library forwards to: the C library, jemalloc or tcmalloc.
struct extent heap_allocator(void);

// What to hand a job that looked `name` up in a library by its handle and found `real`, as ctypes does.
void *heap_wrap(const char *name, void *real);
bool heap_wraps(const char *name);
