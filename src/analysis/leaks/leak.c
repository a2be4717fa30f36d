// Whether there is enough of a leak for an alarm.
#include "analysis/leaks/leak.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/gpu/sites.h"
#include "base/units.h"

static const double LEAST_SECONDS = 2, NOTE_BYTES = 1 * MIB;
// Growth harms nobody if there is room for this long, and for several more runs as long as this one.
static const double HORIZON_SECONDS = 30 * 86400, HORIZON_RUNS = 4;
// Before the run is over: for any growth, for a loop that may only be loading, and where memory is about to run out.
static const double OPEN_SECONDS = 60, OPEN_LOADING_SECONDS = 600, URGENT_SECONDS = 15;

double leak_bytes_per_second(const struct leak *leak) {
    double rate = 0;
    for (size_t i = 0; i < leak->parts.count; i++) rate += leak->parts.items[i].bytes_per_second;
    return rate;
}

double leak_grown_bytes(const struct leak *leak) {
    double bytes = 0;
    for (size_t i = 0; i < leak->parts.count; i++) bytes += part_bytes(&leak->parts.items[i]);
    return bytes;
}

// Without bytes to go by, a stream matters more than an event.
static double weight(const struct leak_part *part) {
    double usual_bytes = part->site ? gpu_kind_of(part->site)->usual_bytes : 0;
    return part_bytes(part) + 1e-9 * part->objects_per_second * (1 + usual_bytes);
}

static int heaviest_first(const void *one, const void *other) {
    return (weight(one) < weight(other)) - (weight(one) > weight(other));
}

void parts_sort(part_list *parts) {
    if (parts->count) qsort(parts->items, parts->count, sizeof *parts->items, heaviest_first);
}

static bool has_lasted(const struct leak_part *lead, double seconds_left) {
    double seconds = part_seconds(lead), enough = lead->may_be_loading ? OPEN_LOADING_SECONDS : OPEN_SECONDS;
    return lead->growth.continues || seconds >= enough ||
           (seconds >= URGENT_SECONDS && seconds + seconds_left < OPEN_SECONDS);
}

enum excuse leak_weigh(const struct leak *leak, double seconds_left, bool is_over) {
    const struct leak_part *lead = &leak->parts.items[0];
    double seconds = part_seconds(lead), bytes = leak_grown_bytes(leak);
    bool is_numerous = false, is_large = bytes >= lead->alarm_bytes;
    for (size_t i = 0; i < leak->parts.count; i++) {
        const struct leak_part *part = &leak->parts.items[i];
        is_numerous |= part->alarm_objects > 0 && part->objects_per_second * part_seconds(part) >= part->alarm_objects;
    }
    if (!is_large && !is_numerous) {
        bool is_exact = lead->cause == LEAK_ON_GPU && lead->site && isfinite(lead->alarm_bytes);
        return is_exact && bytes >= NOTE_BYTES && seconds >= LEAST_SECONDS ? EXCUSE_SMALL : EXCUSE_TINY;
    }
    if (lead->growth.until - lead->growth.trend.from < LEAST_SECONDS) return EXCUSE_BRIEF;
    if (!is_over && !has_lasted(lead, seconds_left)) return EXCUSE_UNFINISHED;
    return !is_numerous && seconds_left > fmax(HORIZON_SECONDS, HORIZON_RUNS * lead->growth.until) ? EXCUSE_SLOW
                                                                                                   : EXCUSE_NONE;
}
