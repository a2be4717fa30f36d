#include "preload/host/ranges.h"

#include <string.h>

#include "preload/core/events.h"
#include "preload/core/sites.h"
#include "schema/requests.h"

enum { MAX_RANGES = 1 << 18 }; // four times the mappings that Linux allows by default

// Disjoint, highest first. The kernel hands addresses out downwards, so a new one usually goes at the end.
static struct range *ranges;
static _Atomic size_t count;
static struct counter arena_bytes = {.name = WIRE_PYTHON_ARENAS, .device = -1};

// Gives the change in the bytes of arenas, which must be counted after the lock is released.
static int64_t charge(struct range range, int sign) {
    int64_t bytes = sign * (int64_t)(range.end - range.start) * range.factor;
    site_add_locked(range.site, bytes, sign);
    return range.is_arena ? bytes : 0;
}

static size_t first_starting_below(uintptr_t address) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges[middle].start < address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

// Replaces all between the ends of `middle` with it, or with nothing if its factor is 0.
static struct range splice(struct range middle) {
    struct range cut = {0}, pieces[3];
    size_t piece_count = 0;
    int64_t arenas = 0;
    tables_lock();
    if (!ranges && middle.factor) ranges = pages_map(MAX_RANGES * sizeof *ranges);
    if (!ranges) {
        tables_unlock();
        return cut;
    }
    size_t first = first_starting_below(middle.end), last = first;
    while (last < count && ranges[last].end > middle.start) last++;
    if (last > first) cut = ranges[first];
    if (cut.end > middle.end) {
        pieces[piece_count] = cut;
        pieces[piece_count++].start = middle.end;
    }
    if (middle.factor) pieces[piece_count++] = middle;
    if (last > first && ranges[last - 1].start < middle.start) {
        pieces[piece_count] = ranges[last - 1];
        pieces[piece_count++].end = middle.start;
    }
    if (count - (last - first) + piece_count > MAX_RANGES) {
        atomic_fetch_add(&session_slot()->dropped_objects, piece_count);
        piece_count = 0;
    }
    for (size_t i = first; i < last; i++) arenas += charge(ranges[i], -1);
    if (piece_count != last - first)
        memmove(&ranges[first + piece_count], &ranges[last], (count - last) * sizeof *ranges);
    for (size_t i = 0; i < piece_count; i++) {
        ranges[first + i] = pieces[i];
        arenas += charge(pieces[i], 1);
    }
    count = count - (last - first) + piece_count;
    tables_unlock();
    if (arenas) counter_add(&arena_bytes, arenas);
    return cut;
}

void ranges_add(struct range range) {
    if (range.start < range.end) splice(range);
}

struct range ranges_remove(uintptr_t start, uintptr_t end) {
    return count && start < end ? splice((struct range){.start = start, .end = end}) : (struct range){0};
}

size_t ranges_count(void) {
    return count;
}

static void forget_parent(void) {
    count = 0;
}

__attribute__((constructor)) static void prepare_ranges(void) {
    session_on_fork(forget_parent);
}
