// Series laid on a shared time axis, for charts. A curve has a value for each interval, NAN where nothing is known.
#pragma once
#include "base/arena.h"
#include "model/model.h"

struct axis {
    size_t count;
    const double *edges; // count + 1 times
};

enum reading {
    READ_MEAN,
    READ_HIGH,
    READ_RATE, // of a counter, per second
};

struct axis axis_even(struct arena *arena, double from, double to, size_t count);
// About `count` intervals from 0, and more towards the end, where a recording keeps its detail and failures happen.
struct axis axis_finer_at_end(struct arena *arena, double duration, size_t count);

double *curve_new(struct arena *arena, struct axis axis);
// Adds a series (or NULL) to the curve. It counts as 0 after `until`.
void curve_add(double *curve, struct axis axis, const struct series *series, double until, enum reading reading);
double curve_high(const double *curve, struct axis axis); // NAN if all is unknown

// A sum in which unknown parts are left out; NAN only if both are.
double add_known(double sum, double part);
