// A process's use of one device, as NVML and the hooks measure it. Each figure is NAN where it is unknown.
#pragma once
#include "analysis/gpu/sites.h"

struct gpu_user {
    const struct model *model;
    const struct process *process;
    int device;
};

const struct series *user_series(struct gpu_user user, const char *metric);
bool nvml_sees(struct gpu_user user);
double launches_between(struct gpu_user user, double from, double to); // 0 if none were seen

// What the process holds on the device: NVML's figure, else what the hooks saw allocated, else 0.
double held_at(struct gpu_user user, double time);

// What NVML counts beyond the allocations: the context, loaded code and driver objects.
double overhead_at(struct gpu_user user, double time);
// Where NVML has no figure for the process, this is the device's use less the whole job's allocations.
// Release it with free(series.points.items).
struct series overhead_series(struct gpu_user user, double from, double to);

double graphs_at(struct gpu_user user, double time);                               // live ones; 0 if none were seen
double graph_pools_at(struct gpu_user user, const struct pool *pool, double time); // 0 once the graphs are gone
double pool_limit(struct gpu_user user, const struct pool *pool);                  // the most that it may take
double device_free_at(const struct model *model, int device, double time);

static inline double or_zero(double value) {
    return value > 0 ? value : 0;
}
