// What detectors share. They run in the order declared here. To keep to one finding per cause, a detector may read,
// change or remove the findings of those before it.
#pragma once
#include "detect/detect.h"
#include "model/trend.h"

struct inquiry {
    const struct model *model;
    struct detect_options options;
    struct verdict *verdict;
};

void detect_gpu_leak(const struct inquiry *inquiry);
void detect_gpu_oom(const struct inquiry *inquiry);
void detect_host_leak(const struct inquiry *inquiry);
void detect_host_oom(const struct inquiry *inquiry);
void detect_stalled(const struct inquiry *inquiry);
void detect_gpu_unused(const struct inquiry *inquiry);
void detect_gpu_starved(const struct inquiry *inquiry);
void detect_crash(const struct inquiry *inquiry);

// Copies a stack out of the model. The process and the stack may be 0.
struct location locate(const struct inquiry *inquiry, int process, int stack, int device);
// The life of a process (NULL: the run), narrowed by --from and --to.
struct trend_window growth_window(const struct inquiry *inquiry, const struct process *process);
// The time at which the job was first told to stop (Ctrl-C, a scheduler's SIGTERM); NAN if it never was.
double told_to_stop_at(const struct model *model);
