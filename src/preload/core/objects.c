#include "preload/core/objects.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/core/index.h"
#include "preload/core/sites.h"

enum { FIRST_CAPACITY = 256, LARGE_CAPACITY = 1 << 16, PIECE = 1 << 14 };

// Open addressing. An entry is unused when its space is 0.
static struct object *table;
static size_t count, capacity, most_count;

// Homes are in the order of their hashes at every size, so a larger table fills from its start as the old one empties.
static size_t home_of(size_t size, unsigned space, uint64_t key) {
    return (size_t)((unsigned __int128)mix(space, key) * size >> 64);
}

static size_t after(size_t at, size_t size) {
    return at + 1 == size ? 0 : at + 1;
}

static struct object *place_in(struct object *entries, size_t size, unsigned space, uint64_t key) {
    size_t at = home_of(size, space, key);
    while (entries[at].space && (entries[at].key != key || entries[at].space != space)) at = after(at, size);
    return &entries[at];
}

static struct object *find(unsigned space, uint64_t key) {
    struct object *entry = table ? place_in(table, capacity, space, key) : NULL;
    return entry && entry->space ? entry : NULL;
}

// A small table is kept roomy for speed, and a large one tight for memory.
__attribute__((noinline, cold)) static bool grow(void) {
    if (count >= WIRE_OBJECTS) return false;
    size_t size = capacity < LARGE_CAPACITY ? (capacity ? 2 * capacity : FIRST_CAPACITY) : capacity + capacity / 6;
    struct object *entries = pages_map(size * sizeof *entries);
    if (!entries) return false;
    for (size_t i = 0; i < capacity; i++) {
        if (table[i].space) *place_in(entries, size, table[i].space, table[i].key) = table[i];
        if ((i + 1) % PIECE == 0) syscall(SYS_madvise, &table[i + 1 - PIECE], PIECE * sizeof *table, MADV_DONTNEED);
    }
    // In this order, a fork in another thread at any instant unmaps only what is ours.
    struct object *old = table;
    size_t old_size = capacity;
    table = entries;
    atomic_thread_fence(memory_order_release);
    capacity = size;
    most_count = size < LARGE_CAPACITY ? size / 2 : size - size / 5;
    if (most_count > WIRE_OBJECTS) most_count = WIRE_OBJECTS;
    session_memory->object_table = (uintptr_t)table;
    session_memory->object_capacity = capacity;
    pages_unmap(old, old_size * sizeof *old);
    return true;
}

static size_t distance(size_t from, size_t to) {
    return to >= from ? to - from : to + capacity - from;
}

// Moves later entries into the gap, so that look-ups need no tombstones.
static void erase(struct object *entry) {
    site_add_locked(entry->site, -entry->bytes, -1);
    size_t gap = (size_t)(entry - table);
    for (size_t at = after(gap, capacity); table[at].space; at = after(at, capacity)) {
        if (distance(home_of(capacity, table[at].space, table[at].key), at) < distance(gap, at)) continue;
        table[gap] = table[at];
        gap = at;
    }
    table[gap].space = 0;
    count--;
}

static bool insert(struct object object) {
    if (count >= most_count && !find(object.space, object.key) && !grow()) {
        session_memory->dropped_objects++;
        return false;
    }
    struct object *entry = place_in(table, capacity, object.space, object.key);
    if (entry->space)
        site_add_locked(entry->site, -entry->bytes, -1);
    else
        count++;
    *entry = object;
    site_add_locked(object.site, object.bytes, 1);
    return true;
}

// It takes no lock, as a wrong address does no harm. A search or a removal often goes on into the next cache line.
void object_expect(enum object_space space, uint64_t key) {
    const struct object *home = table + home_of(capacity, space, key);
    __builtin_prefetch(home, 1);
    __builtin_prefetch(home + 2, 1);
}

bool object_add(struct object object) {
    tables_lock();
    bool added = insert(object);
    tables_unlock();
    return added;
}

bool object_find(enum object_space space, uint64_t key, struct object *found) {
    tables_lock();
    const struct object *entry = find(space, key);
    if (entry && found) *found = *entry;
    tables_unlock();
    return entry != NULL;
}

void object_hold(enum object_space space, uint64_t key) {
    tables_lock();
    struct object *entry = find(space, key);
    if (entry && entry->holds < UINT16_MAX) entry->holds++;
    tables_unlock();
}

bool object_remove(enum object_space space, uint64_t key, struct object *removed) {
    object_expect(space, key);
    tables_lock();
    struct object *entry = find(space, key);
    if (entry && removed) *removed = *entry;
    if (entry && entry->holds)
        entry->holds--;
    else if (entry)
        erase(entry);
    tables_unlock();
    return entry != NULL;
}

void object_restore(struct object removed) {
    if (removed.holds) {
        object_hold(removed.space, removed.key);
        return;
    }
    tables_lock();
    if (insert(removed) && removed.site) session_memory->sites[removed.site].created--; // it is not a new object
    tables_unlock();
}

void object_resize(enum object_space space, uint64_t key, int64_t bytes) {
    tables_lock();
    struct object *entry = find(space, key);
    if (entry) {
        site_add_locked(entry->site, bytes - entry->bytes, 0);
        entry->bytes = bytes;
    }
    tables_unlock();
}

void objects_remove_owned(uint64_t owner) {
    if (!owner) return;
    tables_lock();
    for (size_t at = 0; at < capacity; at++)
        while (table[at].space && table[at].owner == owner) erase(&table[at]); // another may move into its place
    tables_unlock();
}

static void reset(void) {
    pages_unmap(table, capacity * sizeof *table);
    table = NULL;
    count = capacity = most_count = 0;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(reset);
}
