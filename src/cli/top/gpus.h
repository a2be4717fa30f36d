// This machine's GPUs, and all the processes on them.
#pragma once
#include "probe/gpu/nvml_watch.h"

struct gpu_tenant {
    int device, pid;
    char *name, *user; // NULL for a process that cannot be seen from here
    double bytes;
    double idle_since;     // by clock_monotonic; NAN while it works, or while that is unknown
    bool was_seen_at_work; // else it may have been idle for longer
    bool is_listed;
};

struct gpu_state {
    double used_bytes, utilization;
};

// All zeros is for a view that does not ask NVML.
struct gpus {
    struct nvml_watch *watch;
    const struct gpu_inventory *inventory; // NULL until NVML has answered
    struct gpu_state states[NVML_MOST_DEVICES];
    LIST(struct gpu_tenant) tenants;
    bool has_asked, has_answer;
    double due, asked_at;
};

void gpus_update(struct gpus *gpus, double patience);
bool gpus_are_silent(const struct gpus *gpus);
void gpus_free(struct gpus *gpus);
