#include "report/prometheus.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/steps.h"
#include "base/map.h"
#include "base/printable.h"
#include "base/strings.h"
#include "base/version.h"
#include "schema/names.h"
#include "schema/names_host.h"
#include "schema/names_jax.h"
#include "schema/names_nvml.h"

enum { RATE_SECONDS = 10, MOST_LABEL_BYTES = 200 };

struct family {
    const char *name, *help;
    const char *source; // the series or the evidence that it shows, if it is just that
};

struct page {
    struct buffer *out;
    const struct family *last; // whose heading was written last
    struct buffer labels;      // of the next value
    struct map written;        // Prometheus refuses a page that has one series twice
};

static void label(struct page *page, const char *name, const char *value) {
    if (!*or_empty(value)) return;
    struct buffer shown = {0}, cut = {0};
    buffer_add(&cut, value, strnlen(value, MOST_LABEL_BYTES));
    printable_add(&shown, cut.data);
    buffer_printf(&page->labels, "%s%s=\"", page->labels.length ? "," : "", name);
    for (size_t i = 0; i < shown.length; i++) {
        if (shown.data[i] == '"' || shown.data[i] == '\\') buffer_add_text(&page->labels, "\\");
        buffer_add(&page->labels, &shown.data[i], 1);
    }
    buffer_add_text(&page->labels, "\"");
    buffer_free(&shown);
    buffer_free(&cut);
}

static void number_label(struct page *page, const char *name, int number) {
    if (number >= 0) buffer_printf(&page->labels, "%s%s=\"%d\"", page->labels.length ? "," : "", name, number);
}

// Unknown is not zero: such a value is left out.
static void put(struct page *page, const struct family *family, double value) {
    uint64_t key = hash_text(hash_text(0, family->name), page->labels.data);
    if (isfinite(value) && !map_get(&page->written, key)) {
        map_set(&page->written, key, 1);
        if (page->last != family)
            buffer_printf(page->out, "# HELP gpuwhy_%s %s\n# TYPE gpuwhy_%s %s\n", family->name, family->help,
                          family->name, text_ends(family->name, "_total") ? "counter" : "gauge");
        page->last = family;
        buffer_printf(page->out, "gpuwhy_%s", family->name);
        if (page->labels.length) buffer_printf(page->out, "{%s}", page->labels.data);
        buffer_printf(page->out, " %.15g\n", value);
    }
    buffer_clear(&page->labels);
}

static double launch_rate(const struct model *model) {
    double seconds = fmin(RATE_SECONDS, model->duration), launches = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct series *count = model_series(model, METRIC_LAUNCHES, model->processes.items[i]->row.id, NO_DEVICE);
        launches += fmax(0, series_increase(count, model->duration - seconds, model->duration));
    }
    return seconds > 0 ? launches / seconds : NAN;
}

static void put_run(struct page *page, const struct model *model) {
    static const struct family INFO = {"info", "The run that is being watched.", NULL};
    static const struct family AGE = {"run_seconds", "Time from the start of the run to the latest sample.", NULL};
    static const struct family RATE = {"launches_per_second", "The job's GPU launches, over the last 10 s.", NULL};
    static const struct family LIMIT = {"host_memory_limit_bytes", "The cgroup's limit, else the host's memory.", NULL};
    static const struct family CAPACITY = {"gpu_memory_capacity_bytes", "The GPU's memory.", NULL};
    label(page, "version", GPUWHY_VERSION);
    label(page, "label", model_fact(model, 0, FACT_LABEL));
    label(page, "job_id", model_fact(model, 0, FACT_JOB_ID));
    label(page, "rank", model_fact(model, 0, FACT_RANK));
    label(page, "host", model_fact(model, 0, FACT_HOST));
    put(page, &INFO, 1);
    put(page, &AGE, model->duration);
    put(page, &RATE, launch_rate(model));
    put(page, &LIMIT, model_fact_number(model, 0, FACT_HOST_LIMIT));
    for (size_t i = 0; i < model->devices.count; i++) {
        number_label(page, "gpu", model->devices.items[i].index);
        put(page, &CAPACITY, model->devices.items[i].total_bytes);
    }
}

static void put_series(struct page *page, const struct family *family, const struct row_process *process,
                       struct series *const *series, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!text_is(series[i]->key.metric, family->source)) continue;
        if (process) {
            number_label(page, "pid", process->pid);
            label(page, "process", process->name);
        }
        number_label(page, "gpu", series[i]->key.device);
        put(page, family, series_last(series[i]));
    }
}

static const struct family OF_RUN[] = {
    {"processes", "The job's live processes.", METRIC_JOB_PROCESSES},
    {"host_memory_used_bytes", "What counts against the limit, less reclaimable cache.", METRIC_HOST_USED},
    {"gpu_memory_used_bytes", "The GPU's memory in use, by anyone.", METRIC_GPU_USED},
    {"gpu_utilization_ratio", "The share of time with any kernel running.", METRIC_GPU_UTILIZATION},
    {"gpu_sm_activity_ratio", "The share of its multiprocessors that is at work.", METRIC_GPU_SM_ACTIVITY},
};

static const struct family OF_PROCESS[] = {
    {"process_host_memory_bytes", "The process's share of the job's host memory.", METRIC_HOST_FOOTPRINT},
    {"process_resident_memory_bytes", "The process's resident set.", METRIC_HOST_RESIDENT},
    {"process_gpu_memory_bytes", "The process's GPU memory, by NVML.", METRIC_GPU_PROCESS_BYTES},
    {"process_gpu_allocated_bytes", "GPU memory that the process has from the driver.", METRIC_DRIVER_BYTES},
    {"process_pytorch_allocated_bytes", "PyTorch's live tensors.", METRIC_TORCH_ALLOCATED},
    {"process_pytorch_reserved_bytes", "PyTorch's pool.", METRIC_TORCH_RESERVED},
    {"process_jax_in_use_bytes", "JAX's live buffers.", METRIC_JAX_IN_USE},
    {"process_launches_total", "Kernels, graphs and OptiX launches.", METRIC_LAUNCHES},
    {"process_cpu_seconds_total", "User and system time.", METRIC_CPU_SECONDS},
};

static const struct family OF_FINDING[] = {
    {"finding_active", "1 while the finding holds.", NULL},
    {"finding_growth_bytes_per_second", "How fast the leak grows.", "bytes_per_second"},
    {"finding_time_to_full_seconds", "When memory runs out if the leak continues.", "seconds_to_full"},
};

// Of each process's main loop.
static void put_steps(struct page *page, const struct model *model) {
    static const struct family FAMILIES[] = {
        {"process_steps_total", "Turns of the process's main loop.", NULL},
        {"process_step_seconds", "Its usual step, over the last 10 s in which it made any.", NULL}};
    for (const struct family *family = FAMILIES; family < FAMILIES + COUNT_OF(FAMILIES); family++)
        for (size_t i = 0; i < model->processes.count; i++) {
            const struct process *process = model->processes.items[i];
            stage_list stages = isnan(process->row.ended) ? stages_of(model, process) : (stage_list){0};
            if (stages.count) {
                struct stage stage = stages.items[0];
                number_label(page, "pid", process->row.pid);
                label(page, "process", process->row.name);
                put(page, family,
                    family == FAMILIES ? stage.turns
                                       : loop_turn_seconds_in(stage.loop, stage.to - RATE_SECONDS, stage.to));
            }
            free(stages.items);
        }
}

static void label_finding(struct page *page, const struct finding *finding) {
    const struct location *location = &finding->location;
    label(page, "id", finding->id);
    label(page, "cause", finding->cause);
    label(page, "severity", severity_name(finding->severity));
    if (location->where) {
        label(page, "file", path_name(location->where->file ? location->where->file : location->where->module));
        if (location->where->line) number_label(page, "line", location->where->line);
    }
    if (location->pid) number_label(page, "pid", location->pid);
    number_label(page, "gpu", location->device);
}

static void put_findings(struct page *page, const struct verdict *verdict) {
    static const struct family COUNT = {"findings", "How many findings hold now.", NULL};
    for (enum severity severity = SEVERITY_NOTE; severity <= SEVERITY_ERROR; severity++) {
        int count = 0;
        for (size_t i = 0; i < verdict->findings.count; i++) count += verdict->findings.items[i]->severity == severity;
        label(page, "severity", severity_name(severity));
        put(page, &COUNT, count);
    }
    for (const struct family *family = OF_FINDING; family < OF_FINDING + COUNT_OF(OF_FINDING); family++) {
        for (size_t i = 0; i < verdict->findings.count; i++) {
            const struct finding *finding = verdict->findings.items[i];
            label_finding(page, finding);
            put(page, family, family->source ? finding_number(finding, family->source) : 1);
        }
    }
}

void report_prometheus(struct buffer *out, const struct model *model, const struct verdict *verdict) {
    struct page page = {.out = out};
    put_run(&page, model);
    for (size_t i = 0; i < COUNT_OF(OF_RUN); i++)
        put_series(&page, &OF_RUN[i], NULL, model->series.items, model->series.count);
    for (size_t i = 0; i < COUNT_OF(OF_PROCESS); i++) {
        for (size_t j = 0; j < model->processes.count; j++) {
            const struct process *process = model->processes.items[j];
            if (process->row.in_job && isnan(process->row.ended))
                put_series(&page, &OF_PROCESS[i], &process->row, process->series.items, process->series.count);
        }
    }
    put_steps(&page, model);
    put_findings(&page, verdict);
    buffer_free(&page.labels);
    map_free(&page.written);
}
