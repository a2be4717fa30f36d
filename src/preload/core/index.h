// Finds what has been written to the slot before (sites, strings, lines, modules) by a 64-bit hash of it.
// Hold the tables' lock.
#pragma once
#include <stdint.h>

// Start each hash from one of these, so that things of different kinds never meet.
enum { SEED_SITE = 1, SEED_STRING, SEED_PYTHON_LINE, SEED_MODULE, SEED_CUDA_ERROR, SEED_TRANSITION };

static inline uint64_t mix(uint64_t hash, uint64_t word) {
    unsigned __int128 product = (unsigned __int128)((hash * 0xD6E8FEB86659FD93U) ^ word) * 0x9E3779B97F4A7C15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t mix_text(uint64_t hash, const char *text) {
    for (; *text; text++) hash = mix(hash, (unsigned char)*text);
    return hash;
}

uint32_t index_get(uint64_t hash); // 0 when absent
void index_put(uint64_t hash, uint32_t value);
