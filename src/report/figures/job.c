#include "report/figures/job.h"
#include "analysis/time/steady.h"

#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "report/figures/curve.h"
#include "schema/names.h"
#include "schema/names_host.h"
#include "schema/names_jax.h"
#include "schema/names_nvml.h"

void total_add(struct series_total *total, const struct series *series, const struct process *process) {
    if (!series || !series->points.count) return;
    struct series *copy = LIST_PUSH(&total->parts);
    size_t count = series->points.count;
    copy->key = series->key;
    copy->points.items =
        memcpy(xcalloc(count + 1, sizeof(struct point)), series->points.items, count * sizeof(struct point));
    copy->points.count = count;
    copy->points.capacity = count + 1;
    struct point last = series->points.items[count - 1];
    if (process->row.ended > last.time && last.value != 0)
        *LIST_PUSH(&copy->points) = (struct point){.time = process->row.ended, .high = last.value};
}

struct series total_finish(struct series_total *total) {
    const struct series **parts = xcalloc(total->parts.count, sizeof(const struct series *));
    for (size_t i = 0; i < total->parts.count; i++) parts[i] = &total->parts.items[i];
    struct series sum = series_sum(parts, total->parts.count);
    for (size_t i = 0; i < total->parts.count; i++) free(total->parts.items[i].points.items);
    free(total->parts.items);
    free(parts);
    *total = (struct series_total){0};
    return sum;
}

const struct series *process_host_bytes(const struct model *model, const struct process *process) {
    const struct series *footprint = model_series(model, METRIC_HOST_FOOTPRINT, process->row.id, NO_DEVICE);
    return footprint ? footprint : model_series(model, METRIC_HOST_RESIDENT, process->row.id, NO_DEVICE);
}

const struct series *process_gpu_bytes(const struct model *model, const struct process *process, int device) {
    const struct series *counted = model_series(model, METRIC_GPU_PROCESS_BYTES, process->row.id, device);
    return counted ? counted : model_series(model, METRIC_DRIVER_BYTES, process->row.id, device);
}

double process_last_moment(const struct process *process) {
    return isnan(process->row.ended) ? INFINITY : process->row.ended;
}

bool job_uses_device(const struct model *model, int device) {
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        if (process->row.in_job && process_gpu_bytes(model, process, device)) return true;
    }
    return false;
}

enum quantity { HOST_BYTES, GPU_BYTES, BYTES_IN_POOLS };

static struct series job_series(const struct model *model, enum quantity quantity) {
    struct series_total total = {0};
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        if (!process->row.in_job) continue;
        if (quantity == HOST_BYTES) total_add(&total, process_host_bytes(model, process), process);
        for (size_t j = 0; j < process->series.count; j++) {
            const struct series *series = process->series.items[j];
            const char *metric = series->key.metric;
            bool is_in_pool = text_is(metric, METRIC_TORCH_ALLOCATED) || text_is(metric, METRIC_JAX_IN_USE);
            if (quantity == BYTES_IN_POOLS
                    ? is_in_pool
                    : quantity == GPU_BYTES && series == process_gpu_bytes(model, process, series->key.device))
                total_add(&total, series, process);
        }
    }
    return total_finish(&total);
}

static double peak_of(const struct series *series) {
    double peak = NAN;
    for (size_t i = 0; i < series->points.count; i++) peak = fmax(peak, series->points.items[i].high);
    return peak;
}

static double job_peak(const struct model *model, enum quantity quantity) {
    struct series series = job_series(model, quantity);
    double peak = peak_of(&series);
    free(series.points.items);
    return peak;
}

double job_gpu_peak(const struct model *model) {
    return job_peak(model, GPU_BYTES);
}

double job_host_peak(const struct model *model) {
    return job_peak(model, HOST_BYTES);
}

static double launches_between(const struct model *model, double from, double to) {
    double launches = NAN;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct series *series =
            model_series(model, METRIC_LAUNCHES, model->processes.items[i]->row.id, NO_DEVICE);
        if (series) launches = add_known(launches, series_increase(series, from, to));
    }
    return launches;
}

static double first_launch(const struct model *model) {
    double first = NAN;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct series *series =
            model_series(model, METRIC_LAUNCHES, model->processes.items[i]->row.id, NO_DEVICE);
        size_t at = 0;
        while (series && at < series->points.count && series->points.items[at].value <= 0) at++;
        if (series && at < series->points.count) first = fmin(first, series->points.items[at].time);
    }
    return first;
}

static double idle_share(const struct model *model, double from) {
    double busy = 0, devices = 0;
    for (size_t i = 0; i < model->devices.count; i++) {
        int device = model->devices.items[i].index;
        double mean = series_mean(model_series(model, METRIC_GPU_UTILIZATION, 0, device), from, model->duration);
        if (isnan(mean) || !job_uses_device(model, device)) continue;
        busy += mean;
        devices++;
    }
    return devices ? 1 - busy / devices : NAN;
}

static struct job_growth growth_of(const struct model *model, const struct series *series) {
    struct trend trend = {.shape = TREND_TOO_SHORT};
    if (series->points.count) trend = trend_fit(series, (struct trend_window){.to = model->duration});
    if (trend.shape == TREND_TOO_SHORT) return (struct job_growth){TREND_TOO_SHORT, NAN, NAN, NAN, NAN};
    double launches = launches_between(model, trend.from, trend.to);
    double seconds_per_launch = launches > 0 ? (trend.to - trend.from) / launches : NAN;
    return (struct job_growth){trend.shape, trend.slope, trend.slope_error, trend.slope * seconds_per_launch,
                               trend.slope_error * seconds_per_launch};
}

// A rule has looked closer than a fit of the job's total can: inside pools, and at one process among many.
static struct job_growth growth_by_verdict(const struct verdict *verdict, enum trait where, struct job_growth fitted) {
    struct job_growth found = {TREND_GROWING, NAN, NAN, NAN, NAN};
    for (size_t i = 0; i < verdict->findings.count; i++) {
        const struct finding *finding = verdict->findings.items[i];
        if (!finding_is(finding, where | TRAIT_LEAK) || finding->severity == SEVERITY_NOTE) continue;
        found.per_second = add_known(found.per_second, finding_number(finding, "bytes_per_second"));
        found.per_second_error = add_known(found.per_second_error, finding_number(finding, "bytes_per_second_error"));
        found.per_launch = add_known(found.per_launch, finding_number(finding, "bytes_per_launch"));
    }
    if (!(found.per_second > 0)) return fitted;
    if (isnan(found.per_second_error)) found.per_second_error = fitted.per_second_error;
    if (isnan(found.per_launch) && fitted.per_second > 0)
        found.per_launch = found.per_second * fitted.per_launch / fitted.per_second;
    found.per_launch_error = found.per_second_error * found.per_launch / found.per_second;
    return found;
}

struct job_figures job_figures(const struct model *model, const struct verdict *verdict) {
    struct series host = job_series(model, HOST_BYTES), gpu = job_series(model, GPU_BYTES);
    struct series in_pools = job_series(model, BYTES_IN_POOLS);
    struct job_growth gpu_growth = growth_of(model, &gpu), pool_growth = growth_of(model, &in_pools);
    // A pool's size says little of what is in it: JAX's is flat, and PyTorch's cache grows in warm-up.
    if (pool_growth.shape == TREND_GROWING ||
        (gpu_growth.shape != TREND_GROWING && pool_growth.shape != TREND_TOO_SHORT))
        gpu_growth = pool_growth;
    double first = first_launch(model), span = model->duration - first;
    struct job_figures figures = {
        .gpu = growth_by_verdict(verdict, TRAIT_GPU, gpu_growth),
        .host = growth_by_verdict(verdict, TRAIT_HOST, growth_of(model, &host)),
        .gpu_peak = peak_of(&gpu),
        .host_peak = peak_of(&host),
        .launches = launches_between(model, -1, model->duration),
        .launch_rate = span > 0 ? launches_between(model, first, model->duration) / span : NAN,
        .idle_share = idle_share(model, span > 0 ? first : 0),
    };
    free(host.points.items);
    free(gpu.points.items);
    free(in_pools.points.items);
    return figures;
}

struct series job_step_seconds(const struct model *model) {
    steady_list list = steady_processes(model, (struct trend_window){.to = INFINITY});
    struct series seconds =
        list.count && list.items[0].stage.loop ? loop_turn_series(list.items[0].stage.loop) : (struct series){0};
    free(list.items);
    return seconds;
}
