// The floor of a series: at each time, the least that it holds from then until teardown, which is what it never gives
// back. It is kept on a grid, so the cost of judging it does not depend on the length of the run.
#pragma once
#include "analysis/trend.h"

enum { FLOOR_CELLS = 240 };

struct floor {
    double cell_ticks;         // cells are equal on the window's clock
    double ends[FLOOR_CELLS];  // the time at which each ends
    int last;                  // the last cell before teardown, and before a tooth that has yet to fall
    double low[FLOOR_CELLS];   // the series' minimum in each cell
    double level[FLOOR_CELLS]; // the floor, which never falls
    double swing;              // the most that the series held above the floor for a while, and gave back
};

// The window must start at or after the series' first sample, and its clock needs two samples.
void floor_find(struct floor *floor, const struct series *series, struct trend_window window);

static inline bool window_has_teardown(struct trend_window window) {
    return !window.fixed_to && (!window.clock || window.counts_seconds);
}

static inline double floor_time(const struct floor *floor, int cell) {
    return floor->ends[cell];
}
