// Figures for the job as a whole. Each is NAN where the recording does not say.
#pragma once
#include "analysis/trend.h"
#include "finding/finding.h"

enum { ANY_DEVICE = -2 };

// Gathers series of several processes, each of which counts as 0 once its process has ended. All zeros is empty.
struct series_total {
    LIST(struct series) parts;
};

void total_add(struct series_total *total, const struct series *series, const struct process *process);
// Releases the total. Release the result with free(sum.points.items).
struct series total_finish(struct series_total *total);

// A process's memory as well as it is known. Each may be NULL.
const struct series *process_host_bytes(const struct model *model, const struct process *process);
const struct series *process_gpu_bytes(const struct model *model, const struct process *process, int device);
// The time up to which its series hold: the end of time if it outlived the recording.
double process_last_moment(const struct process *process);

bool job_uses_device(const struct model *model, int device);
double job_gpu_peak(const struct model *model); // on all devices together
double job_host_peak(const struct model *model);

// The time of a step of the main loop, as it changes. Release it with free(series.points.items).
struct series job_step_seconds(const struct model *model);

struct job_growth {
    enum trend_shape shape;
    double per_second, per_second_error; // bytes; each error is half the width of a 95% interval
    double per_launch, per_launch_error;
};

struct job_figures {
    struct job_growth gpu, host;
    double gpu_peak, host_peak;
    double launches;
    double launch_rate, idle_share; // from the first launch on
};

// Where the verdict has a leak, growth is the rate that it gives.
struct job_figures job_figures(const struct model *model, const struct verdict *verdict);
