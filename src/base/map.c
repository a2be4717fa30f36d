#include "base/map.h"

#include <stdlib.h>

#include "base/alloc.h"

uint64_t hash_number(uint64_t hash, uint64_t number) {
    hash = (hash + 0x9E3779B97F4A7C15U) * 0xD6E8FEB86659FD93U ^ number;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93U;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93U;
    return hash ^ hash >> 32;
}

uint64_t hash_text(uint64_t hash, const char *text) {
    uint64_t folded = 0xCBF29CE484222325U;
    for (; text && *text; text++) folded = (folded ^ (unsigned char)*text) * 0x100000001B3U;
    return hash_number(hash, folded);
}

static size_t home_of(const struct map *map, uint64_t key) {
    return hash_number(0, key) & (map->capacity - 1);
}

static size_t place_of(const struct map *map, uint64_t key) {
    size_t at = home_of(map, key);
    while (map->entries[at].value && map->entries[at].key != key) at = (at + 1) & (map->capacity - 1);
    return at;
}

uint64_t map_get(const struct map *map, uint64_t key) {
    return map->count ? map->entries[place_of(map, key)].value : 0;
}

static void grow(struct map *map) {
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->entries = xcalloc(map->capacity, sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value) map->entries[place_of(map, old.entries[i].key)] = old.entries[i];
    free(old.entries);
}

// Moves later entries into the gap, so that look-ups need no tombstones.
static void remove_at(struct map *map, size_t gap) {
    size_t mask = map->capacity - 1;
    for (size_t at = (gap + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        if (((at - home_of(map, map->entries[at].key)) & mask) < ((at - gap) & mask)) continue;
        map->entries[gap] = map->entries[at];
        gap = at;
    }
    map->entries[gap].value = 0;
    map->count--;
}

void map_set(struct map *map, uint64_t key, uint64_t value) {
    if (!value) {
        if (map_get(map, key)) remove_at(map, place_of(map, key));
        return;
    }
    if (map->count * 3 >= map->capacity * 2) grow(map);
    struct map_entry *entry = &map->entries[place_of(map, key)];
    if (!entry->value) map->count++;
    *entry = (struct map_entry){key, value};
}

void map_free(struct map *map) {
    free(map->entries);
    *map = (struct map){0};
}
