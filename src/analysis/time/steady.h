// A process's steady state: its main loop without the warm-up, and what its GPUs did meanwhile.
#pragma once
#include "analysis/stacks.h"
#include "analysis/steps.h"
#include "analysis/trend.h"

struct steady {
    const struct process *process;
    struct stage stage; // its loop is NULL if there is none, and the span is then that of its launches or its life
    struct span span;
    int thread; // that runs the loop
};

typedef LIST(struct steady) steady_list;

struct steady steady_of(const struct model *model, const struct process *process, struct trend_window chosen);
// The process with the job's main loop, and then all others that run the same. Release with free(list.items).
steady_list steady_processes(const struct model *model, struct trend_window chosen);

// Samples may be far apart, and what was counted between two is taken as evenly spread.
double counted_in(const struct series *counter, struct span span);
double steps_in(const struct steady *steady, struct span span);                         // NAN without a loop
double time_of_step(const struct steady *steady, double step);                          // when its count reached this
struct span span_of_launches(const struct model *model, const struct process *process); // NAN for none

bool process_is_on_device(const struct model *model, const struct process *process, int device, struct span span);
// The mean of a metric over the GPUs that the process is on; NAN if it has none.
double gpu_mean(const struct model *model, const struct process *process, const char *metric, struct span span);
