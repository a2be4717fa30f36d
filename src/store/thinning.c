#include "store/thinning.h"

enum { LEVELS = 64, RECENT_SHARE = 8, FULL_DETAIL = 2 * MOST_SERIES_POINTS };

bool point_of(const struct row_sample *sample, struct point *point) {
    if (!is_time(sample->time) || !is_amount(sample->value)) return false;
    *point = (struct point){sample->time, sample->value, sample->value, sample->value};
    if (is_amount(sample->low) && sample->low < point->low) point->low = sample->low;
    if (is_amount(sample->high) && sample->high > point->high) point->high = sample->high;
    return true;
}

static void widen(struct point *point, double low, double high) {
    if (low < point->low) point->low = low;
    if (high > point->high) point->high = high;
}

void points_add(point_list *points, struct point point) {
    struct point *last = points->count ? &points->items[points->count - 1] : NULL;
    if (last && point.time <= last->time) {
        last->value = point.value;
        widen(last, point.low, point.high);
    } else {
        *LIST_PUSH(points) = point;
    }
}

// Time is cut into cells of 2^level microseconds, and this is the finest level at which a point shares a cell with
// the next. The cells never move, so thinning again and again blurs no more than thinning once.
static int merge_level(const struct point *point) {
    uint64_t cell = (uint64_t)(int64_t)(point[0].time * 1e6), next = (uint64_t)(int64_t)(point[1].time * 1e6);
    return LEVELS - 1 - __builtin_clzll((cell ^ next) | 1);
}

void points_thin(point_list *points, size_t limit) {
    if (points->count <= limit) return;
    struct point *items = points->items;
    size_t old_end = points->count - 1 - limit / RECENT_SHARE; // points 1 to old_end - 1 may merge into their next

    size_t at_level[LEVELS] = {0};
    for (size_t i = 1; i < old_end; i++) at_level[merge_level(&items[i])]++;
    size_t excess = points->count - limit;
    int level = 0;
    while (level < LEVELS - 1 && at_level[level] < excess) excess -= at_level[level++];

    // All merge below that level, and the oldest `excess` at it.
    size_t kept = 1;
    for (size_t i = 1; i < points->count; i++) {
        int own = i < old_end ? merge_level(&items[i]) : LEVELS;
        if (own > level || (own == level && !excess)) {
            items[kept++] = items[i];
            continue;
        }
        if (own == level) excess--;
        widen(&items[i + 1], items[i].low, items[i].high);
        widen(&items[i + 1], items[kept - 1].value, items[kept - 1].value); // held until the first of the merged
    }
    points->count = kept;
}

size_t allowance_limit(const struct allowance *allowance, bool of_site) {
    size_t limit = allowance->limit ? allowance->limit : FULL_DETAIL;
    if (of_site) limit /= 2; // a leak is first seen in a process's series, and sites far outnumber those
    return limit > MOST_SERIES_POINTS ? MOST_SERIES_POINTS : limit;
}

bool allowance_tighten(struct allowance *allowance) {
    size_t lower = (allowance->limit ? allowance->limit : FULL_DETAIL) * 7 / 8;
    if (allowance->points <= POINT_BUDGET || lower / 2 < FEWEST_SERIES_POINTS) return false;
    allowance->limit = lower;
    return true;
}

void allowance_release(struct allowance *allowance, size_t points) {
    allowance->points -= points;
    if (allowance->points < POINT_BUDGET / 2) allowance->limit = 0;
}
