#include "analysis/gpu/host_memory.h"

#include <math.h>
#include <stdio.h>

#include "analysis/gpu/usage.h"
#include "schema/names_host.h"
#include "schema/names_nvml.h"

static bool shares_host_memory(const struct model *model, int device) {
    char key[64];
    snprintf(key, sizeof key, FACT_NVML_HOST_MEMORY "%d", device);
    return model_fact(model, 0, key) && model_device(model, device);
}

static double held_on_gpu(const struct model *model, int device, double time, bool by_job_only) {
    double bytes = 0;
    for (size_t i = 0; i < model->processes.count; i++)
        if (!by_job_only || model->processes.items[i]->row.in_job)
            bytes += held_at((struct gpu_user){model, model->processes.items[i], device}, time);
    return bytes;
}

static double host_figure(const struct model *model, const char *metric, double time) {
    return series_at(model_series(model, metric, 0, NO_DEVICE), time);
}

// The machine's figure has the GPU's memory in it, so the two are not added.
double host_memory_used_at(const struct model *model, int device, double time) {
    if (!shares_host_memory(model, device)) return NAN;
    double machine = fmax(host_figure(model, METRIC_HOST_MACHINE, time), host_figure(model, METRIC_HOST_USED, time));
    return fmax(held_on_gpu(model, device, time, false), machine);
}

double host_memory_free_at(const struct model *model, int device, double time) {
    if (!shares_host_memory(model, device)) return NAN;
    double room = model_device(model, device)->total_bytes - host_memory_used_at(model, device, time);
    // A cgroup that counts less than the job holds on the GPU is not being charged for it.
    double charged = host_figure(model, METRIC_HOST_USED, time);
    if (!(charged >= held_on_gpu(model, device, time, true))) return room;
    return fmin(room, model_fact_number(model, 0, FACT_HOST_LIMIT) - charged);
}
