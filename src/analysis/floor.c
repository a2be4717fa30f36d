#include "analysis/floor.h"

#include <math.h>

// Teardown may take a tenth of any run, and up to two seconds of a short one.
static const double TEARDOWN_SHARE = 0.1, TEARDOWN_SECONDS = 2, TEARDOWN_SHARE_OF_SHORT_RUN = 0.35;
// A last rise is one more tooth unless it is this many times longer or taller than an earlier one.
static const double TOOTH_LENGTH_FACTOR = 2.5, TOOTH_HEIGHT_FACTOR = 3;
enum { LASTING_SWING_CELLS = FLOOR_CELLS / 24 };

// Work is taken to be spread evenly between two samples of its count.
static double ticks_at(const struct series *clock, double time) {
    size_t count = series_count_to(clock, time);
    if (!count) return clock->points.items[0].value;
    const struct point *last = &clock->points.items[count - 1];
    if (count == clock->points.count) return last->value;
    return last->value + (last[1].value - last->value) * (time - last->time) / (last[1].time - last->time);
}

static void mark_cells(struct floor *floor, struct trend_window window) {
    const struct series *clock = window.clock;
    double first = clock ? ticks_at(clock, window.from) : window.from;
    floor->cell_ticks = ((clock ? ticks_at(clock, window.to) : window.to) - first) / FLOOR_CELLS;
    size_t next = 1;
    for (int cell = 0; cell < FLOOR_CELLS; cell++) {
        double time = first + (cell + 1) * floor->cell_ticks;
        if (clock) {
            while (next + 1 < clock->points.count && clock->points.items[next].value < time) next++;
            struct point a = clock->points.items[next - 1], b = clock->points.items[next];
            time = a.time + (b.time - a.time) * (time - a.value) / (b.value - a.value);
        }
        floor->ends[cell] = fmin(fmax(time, cell ? floor->ends[cell - 1] : window.from), window.to);
    }
    floor->ends[FLOOR_CELLS - 1] = window.to;
}

static void fill_cells(struct floor *floor, const struct series *series, double from) {
    const struct point *point = series->points.items, *end = point + series->points.count;
    double held = point->value;
    for (; point < end && point->time <= from; point++) held = point->value;
    for (int cell = 0; cell < FLOOR_CELLS; cell++) {
        double low = held;
        for (; point < end && point->time <= floor_time(floor, cell); point++) {
            held = point->value;
            low = fmin(low, fmin(point->low, held));
        }
        floor->low[cell] = isfinite(low) ? low : cell ? floor->low[cell - 1] : 0;
    }
}

static double area_under_floor(const double *low, int first, int last, double baseline) {
    double level = INFINITY, area = 0;
    for (int cell = last; cell >= first; cell--) {
        if (low[cell] < level) level = low[cell];
        area += level - baseline;
    }
    return area;
}

// Teardown takes the whole floor down with it, so the end that leaves most under the floor lies just before it.
static int last_before_teardown(const struct floor *floor) {
    double seconds = floor->cell_ticks * FLOOR_CELLS;
    double share = fmax(TEARDOWN_SHARE, fmin(TEARDOWN_SECONDS / seconds, TEARDOWN_SHARE_OF_SHORT_RUN));
    int first = FLOOR_CELLS / 4, earliest = (int)(FLOOR_CELLS * (1 - share)), best = earliest;
    double baseline = INFINITY, best_area = -INFINITY;
    for (int cell = first; cell <= earliest; cell++) baseline = fmin(baseline, floor->low[cell]);
    for (int cell = earliest; cell < FLOOR_CELLS; cell++) {
        double area = area_under_floor(floor->low, first, cell, baseline);
        if (area < best_area) continue;
        best_area = area;
        best = cell;
    }
    double top = floor->low[best], left = top;
    for (int cell = best; cell < FLOOR_CELLS; cell++) left = fmin(left, floor->low[cell]);
    if (top - left <= (top - baseline) / 4) return FLOOR_CELLS - 1; // a mere dip
    // A gradual teardown began further back, at the top of the slope.
    for (int cell = best; cell > earliest && floor->low[cell - 1] >= floor->low[cell]; cell--)
        if (floor->low[cell - 1] > floor->low[cell]) best = cell - 1;
    return best;
}

// A stretch above the floor, which ends at `trough`.
struct tooth {
    int first, trough, rising_cells;
    double height;
};

static struct tooth tooth_before(const struct floor *floor, int trough) {
    struct tooth tooth = {.first = trough, .trough = trough};
    while (tooth.first && floor->low[tooth.first - 1] > floor->level[tooth.first - 1]) {
        tooth.first--;
        tooth.height = fmax(tooth.height, floor->low[tooth.first] - floor->level[trough]);
    }
    while (tooth.first + tooth.rising_cells < trough &&
           floor->low[tooth.first + tooth.rising_cells] - floor->level[trough] < 0.9 * tooth.height)
        tooth.rising_cells++;
    return tooth;
}

// A sawtooth usually ends part of the way up a tooth, which must not pass for growth.
static void drop_unfinished_tooth(struct floor *floor) {
    int end = floor->last;
    double tallest_later = 0;
    for (int trough = end; trough > 0;) {
        struct tooth tooth = tooth_before(floor, trough);
        bool alike = end - trough <= TOOTH_LENGTH_FACTOR * tooth.rising_cells &&
                     floor->level[end] - floor->level[trough] <= TOOTH_HEIGHT_FACTOR * tooth.height;
        if (alike && tooth.height > 2 * tallest_later) floor->last = trough;
        if (trough - tooth.first >= LASTING_SWING_CELLS && trough > end / 4)
            floor->swing = fmax(floor->swing, tooth.height);
        tallest_later = fmax(tallest_later, tooth.height);
        trough = tooth.first - 1;
    }
}

void floor_find(struct floor *floor, const struct series *series, struct trend_window window) {
    *floor = (struct floor){0};
    mark_cells(floor, window);
    fill_cells(floor, series, window.from);
    floor->last = !window_has_teardown(window) ? FLOOR_CELLS - 1 : last_before_teardown(floor);
    double level = INFINITY;
    for (int cell = floor->last; cell >= 0; cell--) floor->level[cell] = level = fmin(level, floor->low[cell]);
    drop_unfinished_tooth(floor);
}
