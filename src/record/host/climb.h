// Whether a figure keeps setting records: a cheap first guess at growth, by which costly hooks are turned on and off.
// Records fade, so that a peak at start-up does not hide the leak that follows it. All zeros is a fresh one.
#pragma once

struct climb {
    double record, recent_high;
    double faded_at, rose_at; // ages of the process
    int rises;
};

// How many times in a row it has risen by `step` or more, without a long pause.
int climb_update(struct climb *climb, double age, double value, double step);
