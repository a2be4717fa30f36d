#include "analysis/gpu/usage.h"

#include <math.h>

#include "analysis/gpu/host_memory.h"
#include "base/strings.h"
#include "base/units.h"
#include "schema/names.h"
#include "schema/names_nvml.h"

// NVML and the hooks are read a moment apart, so their difference is taken as the median of several readings.
enum { READINGS = 5, OVERHEAD_POINTS = 160 };
static const double READING_SECONDS = 0.15;
// A lower reading was taken while the context was still being made.
static const double LEAST_OVERHEAD_BYTES = 32 * MIB;

const struct series *user_series(struct gpu_user user, const char *metric) {
    return model_series(user.model, metric, user.process->row.id, user.device);
}

bool nvml_sees(struct gpu_user user) {
    return user_series(user, METRIC_GPU_PROCESS_BYTES) &&
           !text_is(model_fact(user.model, 0, FACT_NVML_PER_PROCESS), "0");
}

double launches_between(struct gpu_user user, double from, double to) {
    user.device = NO_DEVICE;
    return or_zero(series_increase(user_series(user, METRIC_LAUNCHES), from, to));
}

static bool is_alive(const struct process *process, double time) {
    return !(process->row.ended < time);
}

double held_at(struct gpu_user user, double time) {
    if (!is_alive(user.process, time)) return 0;
    return or_zero(
        series_at(user_series(user, nvml_sees(user) ? METRIC_GPU_PROCESS_BYTES : METRIC_DRIVER_BYTES), time));
}

static double job_allocations_at(const struct model *model, int device, double time) {
    double bytes = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        if (process->row.hooked && is_alive(process, time))
            bytes += or_zero(series_at(model_series(model, METRIC_DRIVER_BYTES, process->row.id, device), time));
    }
    return bytes;
}

static double read_overhead(struct gpu_user user, double time) {
    if (time >= user.process->row.ended) return NAN; // the driver has freed it all, while the hooks' totals stand
    if (!nvml_sees(user))
        return series_at(model_series(user.model, METRIC_GPU_USED, 0, user.device), time) -
               job_allocations_at(user.model, user.device, time);
    double counted = series_at(user_series(user, METRIC_GPU_PROCESS_BYTES), time);
    double allocated = or_zero(series_at(user_series(user, METRIC_DRIVER_BYTES), time));
    return counted > 0 ? counted - allocated : NAN;
}

// Leaves out what is not a number.
static double median_reading(const double *readings) {
    double sorted[READINGS];
    size_t count = 0;
    for (size_t i = 0; i < READINGS; i++) {
        if (isnan(readings[i])) continue;
        size_t at = count++;
        for (; at && sorted[at - 1] > readings[i]; at--) sorted[at] = sorted[at - 1];
        sorted[at] = readings[i];
    }
    return count ? sorted[count / 2] : NAN;
}

double overhead_at(struct gpu_user user, double time) {
    if (!nvml_sees(user)) return NAN;
    double readings[READINGS];
    for (int i = 0; i < READINGS; i++) {
        double reading = read_overhead(user, time - i * READING_SECONDS);
        readings[i] = reading >= LEAST_OVERHEAD_BYTES ? reading : NAN;
    }
    return median_reading(readings);
}

struct series overhead_series(struct gpu_user user, double from, double to) {
    struct series series = {0};
    double readings[OVERHEAD_POINTS + READINGS], step = (to - from) / OVERHEAD_POINTS;
    int margin = READINGS / 2;
    for (int i = 0; i < OVERHEAD_POINTS + READINGS; i++)
        readings[i] = read_overhead(user, fmin(fmax(from + (i - margin) * step, from), to));
    for (int i = 0; i <= OVERHEAD_POINTS; i++) {
        double bytes = median_reading(readings + i);
        if (!isnan(bytes)) *LIST_PUSH(&series.points) = (struct point){from + i * step, bytes, bytes, bytes};
    }
    return series;
}

double graphs_at(struct gpu_user user, double time) {
    double graphs = 0;
    for (size_t i = 0; i < user.process->sites.count; i++) {
        const struct site *site = user.process->sites.items[i];
        if (site->row.kind == SITE_GRAPH && site->row.device == user.device)
            graphs += or_zero(series_at(site->count, time));
    }
    return graphs;
}

double graph_pools_at(struct gpu_user user, const struct pool *pool, double time) {
    double bytes = 0;
    for (size_t i = 0; i < user.process->sites.count; i++) {
        const struct site *site = user.process->sites.items[i];
        if (is_graph_pool(site) && site->row.device == user.device && text_is(site->row.pool, pool->name))
            bytes += or_zero(series_at(site->bytes, time));
    }
    return bytes > 0 && graphs_at(user, time) > 0 ? bytes : 0;
}

double pool_limit(struct gpu_user user, const struct pool *pool) {
    return pool->limit_metric ? series_last(user_series(user, pool->limit_metric)) : NAN;
}

double device_free_at(const struct model *model, int device, double time) {
    const struct row_device *row = model_device(model, device);
    if (!row) return NAN;
    double of_host = host_memory_free_at(model, device, time);
    if (!isnan(of_host)) return of_host;
    double used = series_at(model_series(model, METRIC_GPU_USED, 0, device), time);
    return row->total_bytes - (isnan(used) ? job_allocations_at(model, device, time) : used);
}
