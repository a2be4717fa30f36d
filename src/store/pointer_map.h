// A struct map whose values are pointers.
#pragma once
#include "base/map.h"

static inline void *map_get_pointer(const struct map *map, uint64_t key) {
    return (void *)(uintptr_t)map_get(map, key); // NOLINT(performance-no-int-to-ptr)
}

// For walking a map: NULL where the entry is unused.
static inline void *map_pointer_at(const struct map *map, size_t place) {
    return (void *)(uintptr_t)map->entries[place].value; // NOLINT(performance-no-int-to-ptr)
}
