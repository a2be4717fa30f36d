// Paces the programs by the clock, so that they take as long on a busy machine.
#pragma once
#include <time.h>

enum { STEPS_PER_SECOND = 50, STEPS = 5 * STEPS_PER_SECOND };

static inline int pace(int step, int steps) {
    static struct timespec due;
    if (step == 0) clock_gettime(CLOCK_MONOTONIC, &due);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    due.tv_nsec += 1000000000 / STEPS_PER_SECOND;
    if (due.tv_nsec >= 1000000000) due.tv_sec++, due.tv_nsec -= 1000000000;
    return step < steps;
}
