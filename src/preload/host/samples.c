#include "preload/host/samples.h"

#include <string.h>
#include <sys/mman.h>

enum { COUNT_MASK = 15 };

// A fingerprint above a count of one. A cell with one address in it tells that address from 4,095 in 4,096 others.
static uint16_t tag_of(uint64_t address) {
    return (uint16_t)(((address * 0xD6E8FEB86659FD93U) >> 48 & ~(uint64_t)COUNT_MASK) | 1);
}

static size_t cell_of(uint64_t address) {
    return filter_cell((const void *)(uintptr_t)address);
}

static bool filter_admits(struct sample_set *set, uint64_t address) {
    uint16_t cell = atomic_load_explicit(&set->cells[cell_of(address)], memory_order_relaxed);
    return cell && ((cell & COUNT_MASK) != 1 || cell == tag_of(address));
}

// Under the lock, so that a cell and its bit change together.
static void filter_change(struct sample_set *set, uint64_t address, int sign) {
    size_t cell = cell_of(address);
    uint64_t bit = (uint64_t)1 << cell % 64;
    tables_lock();
    set->count += sign;
    set->cells[cell] += sign * tag_of(address);
    if (set->cells[cell])
        set->bits[cell / 64] |= bit;
    else
        set->bits[cell / 64] &= ~bit;
    tables_unlock();
}

static bool take_out(struct sample_set *set, enum object_space space, uint64_t address, struct object *removed) {
    if (!object_remove(space, address, removed)) return false;
    filter_change(set, address, -1);
    return true;
}

void samples_add(struct sample_set *set, struct object sample) {
    // The address is still here if its last block was freed by a way that has no hook.
    if (filter_admits(set, sample.key)) take_out(set, sample.space, sample.key, NULL);
    if (object_add(sample)) filter_change(set, sample.key, 1);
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
    filter_change(set, removed.key, 1);
    hook_leave();
}

void samples_wipe(struct sample_set *set) {
    if (!atomic_exchange(&set->count, 0)) return;
    size_t bytes = offsetof(struct sample_set, count);
    if (madvise(set, bytes, MADV_DONTNEED)) memset((void *)set, 0, bytes);
}
