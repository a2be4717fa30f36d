// Keeps timelines bounded, for the recording and the model alike. Old points merge, and no extreme is lost.
#pragma once
#include <stdbool.h>

#include "base/alloc.h"
#include "schema/rows.h"

struct point {
    double time, value, low, high; // as in struct row_sample
};

typedef LIST(struct point) point_list;

// False for a sample that is not a finite figure at a sensible time. Low and high are widened to hold the value.
bool point_of(const struct row_sample *sample, struct point *point);
// A point that is not later than the last one merges into it.
void points_add(point_list *points, struct point point);
// Leaves at most `limit` points (2 or more): the first, the latest few as they are, and the rest evenly over time.
void points_thin(point_list *points, size_t limit);

// How many points each series may keep, so that all together stay within a budget. All zeros is a fresh one.
struct allowance {
    size_t points; // in all series; the owner keeps it up to date
    size_t limit;  // 0 until the budget is first spent
};

enum { POINT_BUDGET = 400000, MOST_SERIES_POINTS = 1024, FEWEST_SERIES_POINTS = 12 };

size_t allowance_limit(const struct allowance *allowance, bool of_site);
// True if the budget is spent and the limit was lowered: the owner then thins every series, and asks again.
bool allowance_tighten(struct allowance *allowance);
void allowance_release(struct allowance *allowance, size_t points); // of a series that is gone
