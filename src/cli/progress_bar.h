// A progress bar on standard error. It shows only on a terminal, and only for work that takes long enough to notice.
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct progress {
    const char *things; // what is counted
    size_t total;
    double next_draw; // infinite where there is no terminal
    bool drawn;
};

struct progress progress_start(const char *things, size_t total);
void progress_show(struct progress *progress, size_t done);
void progress_end(const struct progress *progress); // wipes it
