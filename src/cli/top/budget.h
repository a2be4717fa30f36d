// Spaces out a recurring task, so that it takes a fixed share of a core however much work it is.
#pragma once
#include <math.h>
#include <stdbool.h>

#include "base/clock.h"

// All zeros is due at once.
struct budget {
    double due, cpu_before;
};

static inline bool budget_begin(struct budget *budget) {
    budget->cpu_before = clock_thread_cpu();
    return clock_monotonic() >= budget->due;
}

static inline void budget_end(struct budget *budget, double share, double least_seconds) {
    budget->due = clock_monotonic() + fmax(least_seconds, (clock_thread_cpu() - budget->cpu_before) / share);
}
