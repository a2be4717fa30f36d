// The sampled blocks that are still live, behind a filter that lets almost every free pass without the tables' lock.
#pragma once
#include "preload/host/next.h"
#include "preload/objects.h"

enum { FILTER_BITS = 19 };

// Each cell is the sum of the tags of the addresses that hash to it. Pages that hold no sample are never resident.
struct sample_set {
    _Alignas(4096) _Atomic uint16_t cells[1 << FILTER_BITS];
    _Atomic uint64_t count;
};

static inline size_t filter_cell(const void *block) {
    return ((uint32_t)(uintptr_t)block * 0x9E3779B1U) >> (32 - FILTER_BITS);
}

static inline bool samples_may_hold(const struct sample_set *set, const void *block) {
    return UNLIKELY(atomic_load_explicit(&set->cells[filter_cell(block)], memory_order_relaxed));
}

// Between hook_enter and hook_leave. The sample's key is the block's address.
void samples_add(struct sample_set *set, struct object sample);
void samples_wipe(struct sample_set *set); // the filter alone

// Outside hook_enter and hook_leave. `removed` may be NULL.
bool samples_remove(struct sample_set *set, enum object_space space, const void *block, struct object *removed);
void samples_restore(struct sample_set *set, struct object removed); // when realloc failed
