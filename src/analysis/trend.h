// Tells a floor that keeps rising from warm-up, noise, a sawtooth and a cache that levels off.
#pragma once
#include "model/model.h"

struct trend_window {
    double from, to; // the life of the thing measured
    bool fixed_from; // the user chose `from`, so no warm-up is looked for
    bool fixed_to;   // likewise `to` and teardown
};

enum trend_shape {
    TREND_TOO_SHORT, // too little to tell
    TREND_FLAT,      // also falling, a sawtooth, and a few isolated steps
    TREND_LEVELLED,  // grew, then stopped or is clearly slowing to a stop
    TREND_GROWING,   // rose over many steps, and was still rising at the end
};

// The line is fitted for every shape but TREND_TOO_SHORT, so that runs can be compared; for TREND_LEVELLED it describes
// the level part. A shape says nothing of size: whether the growth matters is for the caller to judge.
struct trend {
    enum trend_shape shape;
    double from, to;    // after warm-up and before teardown
    double start_value; // the fitted floor at `from`
    double slope;       // per second
    double slope_error; // half the width of its 95% interval
    double growth;      // of the floor, from `from` to `to`
    int steps;          // separate rises of the floor
    double warm_up;     // how far the floor rose, from the series' first sample to `from`
};

struct trend trend_fit(const struct series *series, struct trend_window window); // the series may be NULL
// Where the work itself is known to be slowing, growth that slows is not about to stop.
struct trend trend_fit_slowing_work(const struct series *series, struct trend_window window);

// Adds series up into a new one, for like sites or like processes. Release it with free(sum.points.items).
struct series series_sum(const struct series *const *parts, size_t count);
