// A hash map from 64-bit keys to non-zero 64-bit values. All zeros is an empty map.
#pragma once
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key, value; // a value of 0 marks an unused entry
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

uint64_t map_get(const struct map *map, uint64_t key);       // 0 when absent
void map_set(struct map *map, uint64_t key, uint64_t value); // 0 removes the key
void map_free(struct map *map);

// Keys for compound things: start from 0 and fold each part in.
uint64_t hash_number(uint64_t hash, uint64_t number);
uint64_t hash_text(uint64_t hash, const char *text); // NULL counts as ""
