#include <math.h>
#include <stdlib.h>

#include "analysis/trend.h"

// What one sample does to the sum.
struct change {
    double time, value, low, high;
};

static int compare_times(const void *left, const void *right) {
    double a = ((const struct change *)left)->time, b = ((const struct change *)right)->time;
    return (a > b) - (a < b);
}

// The parts' extremes need not have coincided, so the sum's low and high are bounds.
struct series series_sum(const struct series *const *parts, size_t count) {
    struct series sum = {0};
    LIST(struct change) changes = {0};
    for (size_t i = 0; i < count; i++) {
        if (!parts[i]) continue;
        if (!changes.count) sum.key = parts[i]->key;
        double held = 0;
        for (size_t j = 0; j < parts[i]->points.count; j++) {
            struct point point = parts[i]->points.items[j];
            if (!isfinite(point.value) || !isfinite(point.time)) continue;
            *LIST_PUSH(&changes) = (struct change){point.time, point.value - held, fmin(point.low, point.value) - held,
                                                   fmax(point.high, point.value) - held};
            held = point.value;
        }
    }
    if (changes.count && count > 1) qsort(changes.items, changes.count, sizeof *changes.items, compare_times);
    double total = 0;
    for (size_t i = 0; i < changes.count;) {
        struct point point = {changes.items[i].time, total, total, total};
        for (; i < changes.count && changes.items[i].time == point.time; i++) {
            point.value += changes.items[i].value;
            point.low += changes.items[i].low;
            point.high += changes.items[i].high;
        }
        total = point.value;
        *LIST_PUSH(&sum.points) = point;
    }
    free(changes.items);
    return sum;
}
