#include <math.h>
#include <stdlib.h>

#include "analysis/host/lines.h"
#include "rules/host-oom/ledger.h"
#include "rules/shared/holder_text.h"
#include "schema/names_host.h"

enum { PROCESSES_SHOWN = 8 };
static const double LOOK_BACK_SECONDS = 1.5, FEW_SAMPLES_SECONDS = 0.25;

static double fullest_moment(const struct series *series, double time) {
    size_t end = series_count_to(series, time), best = end;
    for (size_t i = end; i-- > 0 && (best == end || series->points.items[i].time >= time - LOOK_BACK_SECONDS);)
        if (best == end || series->points.items[i].value > series->points.items[best].value) best = i;
    return best == end ? time : fmax(series->points.items[best].time, time - LOOK_BACK_SECONDS);
}

// The machine can run out while the job is within its cgroup's limit.
static const struct series *used_series(const struct model *model, const struct shortage *shortage) {
    const struct series *machine = host_series(model, NULL, METRIC_HOST_MACHINE);
    bool is_machines = machine && shortage->limit >= model_fact_number(model, 0, FACT_HOST_MEMORY);
    return is_machines ? machine : host_series(model, NULL, METRIC_HOST_USED);
}

// The total is read after the processes, so what a fast-growing job took in between would pass for someone else's.
static double used_when_processes_were_read(const struct model *model, const struct series *used, double time) {
    const struct series *job = host_series(model, NULL, METRIC_HOST_JOB);
    if (!series_count_to(used, time)) return NAN;
    double before = fmax(time - FEW_SAMPLES_SECONDS, used->points.items[0].time);
    double job_rise = fmax(series_increase(job, before, time), 0);
    return series_at(used, time) - fmax(fmin(series_increase(used, before, time) - job_rise, job_rise), 0);
}

static int by_bytes(const void *left, const void *right) {
    double a = ((const struct process_usage *)left)->bytes, b = ((const struct process_usage *)right)->bytes;
    return (a < b) - (a > b);
}

static void add_row(struct ledger *ledger, const char *group, const char *label, int pid, double bytes) {
    if (bytes > 0)
        *LIST_PUSH(&ledger->rows) = (struct ledger_row){.group = group, .label = label, .pid = pid, .bytes = bytes};
}

static void add_job(const struct rule_context *context, struct host_usage *usage) {
    double rest = 0;
    for (size_t i = 0; i < usage->processes.count; i++) {
        struct process_usage held = usage->processes.items[i];
        if (i >= PROCESSES_SHOWN) {
            rest += held.bytes;
            continue;
        }
        const struct row_process *row = &held.process->row;
        add_row(usage->ledger, "process", verdict_text(context->verdict, "%s", row->name), row->pid, held.bytes);
        struct line_total holder =
            lines_by_size(context->model, held.process, HOST_KINDS, usage->time, usage->time).first;
        if (holder.amount >= held.bytes / 4 && held.bytes >= usage->job / 20)
            usage->ledger->rows.items[i].where = locate(context, row->id, holder.site->row.stack, NO_DEVICE).where;
    }
    if (rest > 0)
        add_row(usage->ledger, "process",
                verdict_text(context->verdict, "%zu more processes", usage->processes.count - PROCESSES_SHOWN), 0,
                rest);
}

static double add_neighbours(const struct rule_context *context, struct host_usage *usage, double rest) {
    const struct model *model = context->model;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        double bytes = series_at(host_series(model, process, METRIC_HOST_RESIDENT), usage->time);
        if (process->row.in_job || !(bytes > 0)) continue;
        if (bytes > usage->neighbour.bytes) usage->neighbour = (struct process_usage){process, bytes};
        bytes = fmin(bytes, rest);
        add_row(usage->ledger, "other-process", verdict_text(context->verdict, "%s", process->row.name),
                process->row.pid, bytes);
        rest -= bytes;
    }
    return rest;
}

struct host_usage host_usage_at(const struct rule_context *context, const struct shortage *shortage) {
    const struct model *model = context->model;
    const struct series *used = used_series(model, shortage);
    const struct series *guide =
        shortage->is_per_process ? host_series(model, shortage->victim, METRIC_HOST_FOOTPRINT) : used;
    struct host_usage usage = {.time = fullest_moment(guide, shortage->time)};
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        double bytes = series_at(host_series(model, process, METRIC_HOST_FOOTPRINT), usage.time);
        if (!process->row.in_job || process->row.ended < usage.time || !(bytes > 0)) continue;
        if (shortage->is_per_process && process != shortage->victim) continue;
        *LIST_PUSH(&usage.processes) = (struct process_usage){process, bytes};
        usage.job += bytes;
    }
    if (usage.processes.count)
        qsort(usage.processes.items, usage.processes.count, sizeof(struct process_usage), by_bytes);
    usage.used = usage.job;
    if (!shortage->is_per_process) usage.used = fmax(used_when_processes_were_read(model, used, usage.time), usage.job);

    double total = fmax(shortage->limit, usage.used);
    usage.ledger = verdict_new_ledger(context->verdict, NO_DEVICE, usage.time, total);
    add_job(context, &usage);
    if (usage.processes.count)
        name_parts(context, host_memory_parts(model, usage.processes.items[0].process), usage.job / 50,
                   &usage.ledger->parts);
    double rest = add_neighbours(context, &usage, usage.used - usage.job);
    double files = fmin(fmax(series_at(host_series(model, NULL, METRIC_SHM_USED), usage.time), 0), rest);
    if (files > total / 20) {
        add_row(usage.ledger, "shared", "files in /dev/shm", 0, files);
        rest -= files;
    }
    add_row(usage.ledger, "unattributed", "unattributed", 0, rest);
    add_row(usage.ledger, "free",
            shortage->is_per_process ? "free, or mapped and not in use" : "free at the last sample", 0,
            total - usage.used);
    return usage;
}

void name_host_peak(const struct rule_context *context) {
    const struct process *largest = NULL;
    double peak = 0;
    for (size_t i = 0; i < context->model->processes.count; i++) {
        const struct process *process = context->model->processes.items[i];
        double bytes = series_high(host_series(context->model, process, METRIC_HOST_FOOTPRINT), 0, INFINITY);
        if (bytes > peak) peak = bytes, largest = process;
    }
    if (largest)
        name_parts(context, host_memory_parts(context->model, largest), peak / 20, &context->verdict->host_parts);
}
