#include "preload/host/sampling.h"

#include "preload/core/python_stack.h"

enum {
    MEAN_DISTANCE = 256 << 10,
    LONGEST_DISTANCE = 2 * MEAN_DISTANCE,
    PLACE_BITS = 10,
    PLACES = 1 << PLACE_BITS,
    // Stacks a second, in a process whose memory is steady and in one that grows.
    CALM_BUDGET = 16,
    GROWING_BUDGET = 400,
    WHOLE_SHARE = 1 << 12,
    LARGEST_BONUS = 64,
    MILD_THINNING = 32,
    LEAST_KEPT_WHEN_BUSY = 4,
    HUGE_BLOCK = 16 << 20,
    // Past this many live samples, small blocks are sampled ever more rarely: 100 GB of them take 43,000.
    ROOMY_SAMPLES = 8192,
};

static const uint64_t EPOCH_NANOSECONDS = 1000000000, GOLDEN_RATIO = 0x9E3779B97F4A7C15U;

// Threads update these without a lock. A lost update shifts the odds, but a sample's weight is always the odds used.
static struct {
    _Atomic uint32_t seen, seen_before; // in this epoch and the last
} places[PLACES];
static _Atomic uint64_t epoch_start;
static _Atomic uint32_t kept_in_epoch;
static _Atomic uint32_t share = WHOLE_SHARE / 2; // of the budget, that any one place may take

static THREAD_LOCAL uint64_t random_state;

#define LOAD(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define STORE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

// It calls nothing, not even the clock: a sanitizer allocates while its wrappers of the C library are still unusable.
static uint32_t random_number(void) {
    static _Atomic uint64_t threads; // a new thread may have the addresses of one that has ended
    if (!random_state) random_state = ((uintptr_t)&random_state + ++threads) * GOLDEN_RATIO;
    random_state = random_state * 6364136223846793005U + 1442695040888963407U; // Knuth's MMIX generator
    return (uint32_t)(random_state >> 32);
}

static size_t random_distance(void) {
    return random_number() % LONGEST_DISTANCE;
}

uint64_t countdown_weight(struct countdown *countdown, size_t size) {
    size_t point = countdown->left + size; // undoes the subtraction that wrapped
    if (!countdown->started) {
        // From an arbitrary byte, the way to the next point is distributed as the smaller of two distances.
        size_t first = random_distance();
        point = smaller(first, random_distance());
        countdown->started = true;
    }
    if (size >= LONGEST_DISTANCE) {
        countdown->left = point;
        return size;
    }
    uint64_t weight = 0;
    for (; point < size; point += random_distance()) weight += MEAN_DISTANCE;
    countdown->left = point - size;
    return weight;
}

struct origin origin_here(uintptr_t caller) {
    struct python_position position;
    struct origin origin = {.caller = caller};
    if (python_stack_walk(&position, 1)) origin.python = (uintptr_t)position.code + position.instruction;
    return origin;
}

// Moves the share towards what would have spent the budget exactly.
static void turn_epoch(uint64_t budget) {
    uint64_t now = now_nanoseconds(), start = LOAD(epoch_start);
    bool overspent = LOAD(kept_in_epoch) > 4 * budget;
    if (now - start < EPOCH_NANOSECONDS && !overspent) return;
    if (!atomic_compare_exchange_strong(&epoch_start, &start, now) || !start) return;
    uint64_t kept = larger(atomic_exchange(&kept_in_epoch, 0), budget / 4);
    STORE(share, larger(1, smaller(WHOLE_SHARE, LOAD(share) * budget / kept)));
    for (size_t i = 0; i < PLACES; i++) {
        STORE(places[i].seen_before, LOAD(places[i].seen));
        STORE(places[i].seen, 0);
    }
}

static size_t place_of(struct origin origin, size_t size) {
    int magnitude = 63 - __builtin_clzll(size | 4);
    uint64_t size_class = (uint64_t)magnitude << 2 | ((size >> (magnitude - 2)) & 3);
    uint64_t hash = ((origin.caller * GOLDEN_RATIO + origin.python) * GOLDEN_RATIO + size_class) * GOLDEN_RATIO;
    // Huge blocks keep to the odd places, where they cannot be taken for the churn of small ones.
    return (hash >> (64 - PLACE_BITS) & ~(uint64_t)1) | (size >= HUGE_BLOCK);
}

uint64_t thinning_factor(struct origin origin, size_t size, uint64_t live) {
    uint64_t budget = is_requested(REQUEST_MORE_SAMPLES) ? GROWING_BUDGET : CALM_BUDGET;
    size_t place = place_of(origin, size);
    uint32_t seen = LOAD(places[place].seen) + 1;
    STORE(places[place].seen, seen);
    if (seen < 64 || seen % 64 == 0) turn_epoch(budget); // a busy place need not read the clock each time

    // A large block is a large error when it is missed, and costs the job far more than its stack once it is filled.
    uint64_t bonus = 1 + smaller(size >> 20, LARGEST_BONUS);
    uint64_t rate = larger(seen, LOAD(places[place].seen_before));
    uint64_t for_time = rate * WHOLE_SHARE / (LOAD(share) * budget * bonus);
    // However many places there are, none is thinned so far that one stray sample passes for a hundred megabytes.
    for_time = smaller(for_time, larger(MILD_THINNING, rate / LEAST_KEPT_WHEN_BUSY));
    uint64_t for_room = live * live / ROOMY_SAMPLES / ROOMY_SAMPLES / (1 + size / MEAN_DISTANCE);
    uint64_t factor = larger(1, larger(for_time, for_room));
    if (factor > 1 && random_number() % factor) return 0;
    atomic_fetch_add_explicit(&kept_in_epoch, 1, memory_order_relaxed);
    return factor;
}

static void reseed(void) {
    random_state ^= now_nanoseconds() * GOLDEN_RATIO;
}

__attribute__((constructor)) static void prepare_sampling(void) {
    session_on_fork(reseed);
}
