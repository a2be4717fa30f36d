#include "preload/core/index.h"

#include "preload/core/session.h"

enum { FIRST_CAPACITY = 256, MAX_CAPACITY = 1 << 19 };

struct entry {
    uint64_t hash;
    uint32_t value;
};

static struct entry *entries;
static size_t count, capacity;

static struct entry *place_in(struct entry *table, size_t size, uint64_t hash) {
    size_t at = hash & (size - 1);
    while (table[at].value && table[at].hash != hash) at = (at + 1) & (size - 1);
    return &table[at];
}

uint32_t index_get(uint64_t hash) {
    return entries ? place_in(entries, capacity, hash)->value : 0;
}

static bool grow(void) {
    size_t size = capacity ? capacity * 2 : FIRST_CAPACITY;
    struct entry *table = size <= MAX_CAPACITY ? pages_map(size * sizeof *table) : NULL;
    if (!table) return false;
    for (size_t i = 0; i < capacity; i++)
        if (entries[i].value) *place_in(table, size, entries[i].hash) = entries[i];
    // In this order, a fork in another thread at any instant unmaps only what is ours.
    struct entry *old = entries;
    size_t old_size = capacity;
    entries = table;
    atomic_thread_fence(memory_order_release);
    capacity = size;
    pages_unmap(old, old_size * sizeof *old);
    return true;
}

void index_put(uint64_t hash, uint32_t value) {
    if (count * 4 >= capacity * 3 && !grow()) return;
    *place_in(entries, capacity, hash) = (struct entry){hash, value};
    count++;
}

static void reset(void) {
    pages_unmap(entries, capacity * sizeof *entries);
    entries = NULL;
    count = capacity = 0;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(reset);
}
