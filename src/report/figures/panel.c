#include "report/figures/panel.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/strings.h"
#include "report/figures/job.h"
#include "report/figures/sites.h"
#include "schema/names.h"
#include "schema/names_host.h"
#include "schema/names_jax.h"
#include "schema/names_nvml.h"

// The metrics that detectors fit lines to.
static const struct {
    const char *metric, *name;
    enum unit unit;
} METRICS[] = {
    {METRIC_GPU_PROCESS_BYTES, "GPU memory", UNIT_BYTES},
    {METRIC_GPU_USED, "GPU memory in use", UNIT_BYTES},
    {METRIC_DRIVER_BYTES, "GPU allocations", UNIT_BYTES},
    {METRIC_TORCH_ALLOCATED, "live tensors", UNIT_BYTES},
    {METRIC_TORCH_RESERVED, "PyTorch's pool", UNIT_BYTES},
    {METRIC_JAX_IN_USE, "live JAX arrays", UNIT_BYTES},
    {METRIC_JAX_RESERVED, "JAX's pool", UNIT_BYTES},
    {METRIC_HOST_RESIDENT, "resident memory", UNIT_BYTES},
    {METRIC_HOST_FOOTPRINT, "host memory", UNIT_BYTES},
    {METRIC_HOST_ANONYMOUS, "heap and mappings", UNIT_BYTES},
    {METRIC_HOST_PRIVATE, "private memory", UNIT_BYTES},
    {METRIC_HOST_SHARED, "shared memory", UNIT_BYTES},
    {METRIC_HOST_SEGMENTS, "shared-memory files", UNIT_BYTES},
    {METRIC_PYTHON_ARENAS, "Python's small objects", UNIT_BYTES},
    {METRIC_HOST_JOB, "the job's host memory", UNIT_BYTES},
    {METRIC_HOST_USED, "host memory in use", UNIT_BYTES},
    {METRIC_SHM_USED, "/dev/shm in use", UNIT_BYTES},
    {METRIC_DESCRIPTORS, "open descriptors", UNIT_COUNT},
    {METRIC_THREADS, "threads", UNIT_COUNT},
    {METRIC_JOB_PROCESSES, "processes", UNIT_COUNT},
};

void panel_add(const struct charting *charting, struct panel *panel, const char *name, const char *tone,
               double *values) {
    if (panel->layer_count < MOST_LAYERS && !isnan(curve_high(values, charting->axis)))
        panel->layers[panel->layer_count++] = (struct layer){name, tone, values};
}

double *panel_total(const struct charting *charting, const struct panel *panel) {
    double *total = curve_new(&charting->phrases->arena, charting->axis);
    for (size_t layer = 0; layer < panel->layer_count; layer++)
        for (size_t i = 0; i < charting->axis.count; i++)
            total[i] = add_known(total[i], panel->layers[layer].values[i]);
    return total;
}

struct figure unit_text(enum unit unit, double value) {
    if (unit == UNIT_BYTES || !isfinite(value)) return bytes_text(value);
    if (unit == UNIT_MILLISECONDS) return duration_text(value / 1000);
    struct figure figure;
    const char *suffix = unit == UNIT_RATE ? "/s" : "";
    if (unit == UNIT_SHARE)
        snprintf(figure.text, sizeof figure.text, "%.30s%%", count_text(value * 100).text);
    else if (fabs(value) < 9.95)
        snprintf(figure.text, sizeof figure.text, "%.2g%s", fabs(value) < 0.005 ? 0 : value, suffix);
    else
        snprintf(figure.text, sizeof figure.text, "%.30s%s", count_text(value).text, suffix);
    return figure;
}

static void name_growing_site(const struct charting *charting, const struct site *site, struct panel *panel,
                              const char **name) {
    const struct frame *where = stack_where(model_stack(charting->model, site->row.stack));
    *name = site_kind_plural(site->row.kind);
    if (where) *name = phrase(charting->phrases, "%s from %s", *name, phrase_place(charting->phrases, where));
    panel->unit = text_is(panel->fitted->fit.metric, METRIC_SITE_BYTES) ? UNIT_BYTES : UNIT_COUNT;
}

struct panel panel_growth(const struct charting *charting, const struct finding *finding) {
    struct panel panel = {.title = "What grows", .unit = UNIT_COUNT, .limit = NAN, .fitted = finding};
    const char *metric = finding->fit.metric, *name = metric;
    if (!metric) return panel;
    const struct site *site = model_site(charting->model, finding->fit.site);
    const struct process *process = model_process(charting->model, site ? site->row.process : finding->fit.process);
    const struct series *series = model_series(charting->model, metric, finding->fit.process, finding->fit.device);
    if (!series && site) {
        name_growing_site(charting, site, &panel, &name);
        series = panel.unit == UNIT_BYTES ? site->bytes : site->count;
    } else {
        for (size_t i = 0; i < COUNT_OF(METRICS); i++) {
            if (!text_is(metric, METRICS[i].metric)) continue;
            name = METRICS[i].name;
            panel.unit = METRICS[i].unit;
        }
        if (process) name = phrase_join(charting->phrases, name, " of ", process->row.name);
    }
    double *values = curve_new(&charting->phrases->arena, charting->axis);
    curve_add(values, charting->axis, series, process ? process_last_moment(process) : INFINITY, READ_MEAN);
    panel_add(charting, &panel, name, "blamed", values);
    return panel;
}

struct panel panel_utilization(const struct charting *charting) {
    const struct model *model = charting->model;
    struct panel panel = {.title = "GPU utilisation", .unit = UNIT_SHARE, .limit = NAN};
    double *values = curve_new(&charting->phrases->arena, charting->axis);
    bool uses_any = false;
    for (size_t i = 0; i < model->devices.count; i++) uses_any |= job_uses_device(model, model->devices.items[i].index);
    int count = 0, last = 0;
    for (size_t i = 0; i < model->devices.count; i++) {
        int device = model->devices.items[i].index;
        const struct series *series = model_series(model, METRIC_GPU_UTILIZATION, 0, device);
        if (!series || (uses_any && !job_uses_device(model, device))) continue;
        curve_add(values, charting->axis, series, INFINITY, READ_MEAN);
        count++;
        last = device;
    }
    for (size_t i = 0; count && i < charting->axis.count; i++) values[i] /= count;
    const char *name =
        count > 1 ? phrase(charting->phrases, "mean of %d GPUs", count) : phrase(charting->phrases, "GPU %d", last);
    panel_add(charting, &panel, name, "activity", values);
    return panel;
}

static struct panel panel_of_counter(const struct charting *charting, struct panel panel, const char *metric,
                                     const char *name) {
    double *values = curve_new(&charting->phrases->arena, charting->axis);
    for (size_t i = 0; i < charting->model->processes.count; i++) {
        const struct row_process *process = &charting->model->processes.items[i]->row;
        if (process->in_job)
            curve_add(values, charting->axis, model_series(charting->model, metric, process->id, NO_DEVICE), INFINITY,
                      READ_RATE);
    }
    if (curve_high(values, charting->axis) > 0) panel_add(charting, &panel, name, "activity", values);
    return panel;
}

struct panel panel_launch_rate(const struct charting *charting) {
    struct panel panel = {.title = "Launch rate", .unit = UNIT_RATE, .limit = NAN};
    return panel_of_counter(charting, panel, METRIC_LAUNCHES, "kernel launches");
}

struct panel panel_step_time(const struct charting *charting) {
    struct panel panel = {.title = "Step time", .unit = UNIT_MILLISECONDS, .limit = NAN};
    struct series seconds = job_step_seconds(charting->model);
    double *values = curve_new(&charting->phrases->arena, charting->axis);
    if (seconds.points.count)
        curve_add(values, charting->axis, &seconds, seconds.points.items[seconds.points.count - 1].time, READ_MEAN);
    for (size_t i = 0; i < charting->axis.count; i++) values[i] = values[i] > 0 ? 1000 * values[i] : NAN;
    panel_add(charting, &panel, "a step of the main loop", "activity", values);
    free(seconds.points.items);
    return panel;
}

struct panel panel_cpu(const struct charting *charting) {
    struct panel panel = {.title = "CPU", .unit = UNIT_CORES, .limit = NAN};
    return panel_of_counter(charting, panel, METRIC_CPU_SECONDS, "busy cores");
}
