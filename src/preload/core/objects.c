#include "preload/core/objects.h"

#include "preload/core/index.h"
#include "preload/core/sites.h"

enum { FIRST_CAPACITY = 256 };

// Open addressing. An entry is unused when its space is 0.
static struct object *table;
static size_t count, capacity;

static size_t home_of(size_t size, unsigned space, uint64_t key) {
    return mix(space, key) & (size - 1);
}

static struct object *place_in(struct object *entries, size_t size, unsigned space, uint64_t key) {
    size_t at = home_of(size, space, key);
    while (entries[at].space && (entries[at].key != key || entries[at].space != space)) at = (at + 1) & (size - 1);
    return &entries[at];
}

static struct object *find(unsigned space, uint64_t key) {
    struct object *entry = table ? place_in(table, capacity, space, key) : NULL;
    return entry && entry->space ? entry : NULL;
}

static bool make_room(void) {
    if (count >= WIRE_OBJECTS) return false;
    if (count * 4 < capacity * 3) return true;
    size_t size = capacity ? capacity * 2 : FIRST_CAPACITY;
    struct object *entries = pages_map(size * sizeof *entries);
    if (!entries) return false;
    for (size_t i = 0; i < capacity; i++)
        if (table[i].space) *place_in(entries, size, table[i].space, table[i].key) = table[i];
    // In this order, a fork in another thread at any instant unmaps only what is ours.
    struct object *old = table;
    size_t old_size = capacity;
    table = entries;
    atomic_thread_fence(memory_order_release);
    capacity = size;
    session_memory->object_table = (uintptr_t)table;
    session_memory->object_capacity = capacity;
    pages_unmap(old, old_size * sizeof *old);
    return true;
}

// Moves later entries into the gap, so that look-ups need no tombstones.
static void erase(struct object *entry) {
    site_add_locked(entry->site, -entry->bytes, -1);
    size_t mask = capacity - 1, gap = (size_t)(entry - table);
    for (size_t at = (gap + 1) & mask; table[at].space; at = (at + 1) & mask) {
        if (((at - home_of(capacity, table[at].space, table[at].key)) & mask) < ((at - gap) & mask)) continue;
        table[gap] = table[at];
        gap = at;
    }
    table[gap].space = 0;
    count--;
}

static bool insert(struct object object) {
    struct object *stale = find(object.space, object.key);
    if (stale) erase(stale);
    if (!make_room()) {
        session_memory->dropped_objects++;
        return false;
    }
    *place_in(table, capacity, object.space, object.key) = object;
    count++;
    site_add_locked(object.site, object.bytes, 1);
    return true;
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
    count = capacity = 0;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(reset);
}
