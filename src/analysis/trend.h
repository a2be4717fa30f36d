// Tells a floor that keeps rising from warm-up, noise, a sawtooth and a cache that levels off.
#pragma once
#include "model/model.h"

struct trend_window {
    double from, to;            // the life of the thing measured
    bool fixed_from;            // the user chose `from`, so no warm-up is looked for
    bool fixed_to;              // likewise `to` and teardown
    const struct series *clock; // a count of the work done, against which to fit; NULL for time
    bool counts_seconds;        // the clock runs on through teardown, as time does
    bool may_slow;              // growth that is slowing still counts
};

enum { TREND_MARKS = 21 };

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
    double from, to;           // after warm-up and before teardown
    double start_value;        // the fitted floor at `from`
    double slope;              // per second, on average
    double slope_error;        // half the width of its 95% interval
    double growth;             // of the floor, from `from` to `to`
    double ticks;              // of the clock meanwhile
    bool slows;                // only where the window allows it
    int rises;                 // separate ones, of the floor
    double warm_up;            // how far the floor rose, from the series' first sample to `from`
    double marks[TREND_MARKS]; // times from `from` to `to`, evenly spaced on the clock
};

struct trend trend_fit(const struct series *series, struct trend_window window); // the series may be NULL
struct trend trend_over(double from, double to); // fits nothing, and only marks the time off
double trend_seconds(const struct trend *trend);
// How fast another series' floor rose meanwhile, per second. It is 0 before its first sample.
double trend_rate_of(const struct trend *trend, const struct series *series);

// Adds series up into a new one, for like sites or like processes. Release it with free(sum.points.items).
struct series series_sum(const struct series *const *parts, size_t count);
