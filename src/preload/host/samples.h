// The sampled blocks that are still live, behind a filter that lets almost every free pass without the tables' lock.
#pragma once
#include "preload/core/objects.h"
#include "preload/host/next.h"

enum { FILTER_BITS = 19 };

// Each cell is the sum of the tags of the addresses that hash to it, and has a bit that says whether there are any.
// Most frees read only the bit. Pages that hold no sample are never resident.
struct sample_set {
    _Alignas(4096) _Atomic uint64_t bits[(1 << FILTER_BITS) / 64];
    _Atomic uint16_t cells[1 << FILTER_BITS];
    _Atomic uint64_t count;
};

// Neighbouring blocks get neighbouring bits, so the bits for a megabyte of heap take 256 bytes of the cache.
static inline size_t filter_cell(const void *block) {
    enum { GRAIN_BITS = 9 };
    uintptr_t grain = (uintptr_t)block >> GRAIN_BITS;
    return (grain ^ grain >> FILTER_BITS) % (1 << FILTER_BITS);
}

static inline bool samples_may_hold(const struct sample_set *set, const void *block) {
    size_t cell = filter_cell(block);
    return UNLIKELY(atomic_load_explicit(&set->bits[cell / 64], memory_order_relaxed) >> cell % 64 & 1);
}

// Between hook_enter and hook_leave. The sample's key is the block's address.
void samples_add(struct sample_set *set, struct object sample);
void samples_wipe(struct sample_set *set); // the filter alone

// Outside hook_enter and hook_leave. `removed` may be NULL.
bool samples_remove(struct sample_set *set, enum object_space space, const void *block, struct object *removed);
void samples_restore(struct sample_set *set, struct object removed); // when realloc failed
