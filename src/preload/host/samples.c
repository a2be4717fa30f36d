#include "preload/host/samples.h"

#include <string.h>
#include <sys/mman.h>

enum { COUNT_MASK = 15 };

// A fingerprint above a count of one. A cell with one address in it tells that address from 4,095 in 4,096 others.
static uint16_t tag_of(uint64_t address) {
    return (uint16_t)(((address * 0xD6E8FEB86659FD93U) >> 48 & ~(uint64_t)COUNT_MASK) | 1);
}

static _Atomic uint16_t *cell_of(struct sample_set *set, uint64_t address) {
    return &set->cells[filter_cell((const void *)(uintptr_t)address)];
}

static bool filter_admits(struct sample_set *set, uint64_t address) {
    uint16_t cell = atomic_load_explicit(cell_of(set, address), memory_order_relaxed);
    return cell && ((cell & COUNT_MASK) != 1 || cell == tag_of(address));
}

static void filter_add(struct sample_set *set, uint64_t address) {
    atomic_fetch_add_explicit(cell_of(set, address), tag_of(address), memory_order_relaxed);
    atomic_fetch_add_explicit(&set->count, 1, memory_order_relaxed);
}

static bool take_out(struct sample_set *set, enum object_space space, uint64_t address, struct object *removed) {
    if (!object_remove(space, address, removed)) return false;
    atomic_fetch_sub_explicit(cell_of(set, address), tag_of(address), memory_order_relaxed);
    atomic_fetch_sub_explicit(&set->count, 1, memory_order_relaxed);
    return true;
}

void samples_add(struct sample_set *set, struct object sample) {
    // The address is still here if its last block was freed by a way that has no hook.
    if (filter_admits(set, sample.key)) take_out(set, sample.space, sample.key, NULL);
    if (object_add(sample)) filter_add(set, sample.key);
}

bool samples_remove(struct sample_set *set, enum object_space space, const void *block, struct object *removed) {
    if (!block || !filter_admits(set, (uintptr_t)block) || !hook_enter()) return false;
    bool found = take_out(set, space, (uintptr_t)block, removed);
    hook_leave();
    return found;
}

void samples_restore(struct sample_set *set, struct object removed) {
    if (!hook_enter()) return;
    object_restore(removed);
    filter_add(set, removed.key);
    hook_leave();
}

void samples_wipe(struct sample_set *set) {
    if (!atomic_exchange(&set->count, 0)) return;
    void *cells = (void *)set->cells;
    if (madvise(cells, sizeof set->cells, MADV_DONTNEED)) memset(cells, 0, sizeof set->cells);
}
