// The host's ledger at the moment of a shortage.
#include <math.h>
#include <stdlib.h>

#include "detect/host/holders.h"
#include "detect/host/shortage.h"
#include "store/names_host.h"

enum { PROCESSES_SHOWN = 8 };
static const double LOOK_BACK_SECONDS = 1.5, FEW_SAMPLES_SECONDS = 0.25;

static double fullest_moment(const struct series *series, double time) {
    size_t end = series_count_to(series, time), best = end;
    for (size_t i = end; i-- > 0 && (best == end || series->points.items[i].time >= time - LOOK_BACK_SECONDS);)
        if (best == end || series->points.items[i].value > series->points.items[best].value) best = i;
    return best == end ? time : fmax(series->points.items[best].time, time - LOOK_BACK_SECONDS);
}

// The total is read after the processes, so what a fast-growing job took in between would pass for someone else's.
static double used_when_processes_were_read(const struct model *model, double time) {
    const struct series *used = host_series(model, NULL, METRIC_HOST_USED);
    const struct series *job = host_series(model, NULL, METRIC_HOST_JOB);
    if (!series_count_to(used, time)) return NAN;
    double before = fmax(time - FEW_SAMPLES_SECONDS, used->points.items[0].time);
    double job_rise = fmax(series_increase(job, before, time), 0);
    return series_at(used, time) - fmax(fmin(series_increase(used, before, time) - job_rise, job_rise), 0);
}

static int by_bytes(const void *left, const void *right) {
    double a = ((const struct tenant *)left)->bytes, b = ((const struct tenant *)right)->bytes;
    return (a < b) - (a > b);
}

static void add_row(struct ledger *ledger, const char *group, const char *label, int pid, double bytes) {
    if (bytes > 0)
        *LIST_PUSH(&ledger->rows) = (struct ledger_row){.group = group, .label = label, .pid = pid, .bytes = bytes};
}

static void add_job(const struct inquiry *inquiry, struct tenancy *tenancy) {
    double rest = 0;
    for (size_t i = 0; i < tenancy->tenants.count; i++) {
        struct tenant tenant = tenancy->tenants.items[i];
        if (i >= PROCESSES_SHOWN) {
            rest += tenant.bytes;
            continue;
        }
        const struct row_process *row = &tenant.process->row;
        add_row(tenancy->ledger, "process", verdict_text(inquiry->verdict, "%s", row->name), row->pid, tenant.bytes);
        struct holder holder =
            holders_by_size(inquiry->model, tenant.process, HOST_KINDS, tenancy->time, tenancy->time).first;
        if (holder.amount >= tenant.bytes / 4 && tenant.bytes >= tenancy->job / 20)
            tenancy->ledger->rows.items[i].where = locate(inquiry, row->id, holder.site->row.stack, NO_DEVICE).where;
    }
    if (rest > 0)
        add_row(tenancy->ledger, "process",
                verdict_text(inquiry->verdict, "%zu more processes", tenancy->tenants.count - PROCESSES_SHOWN), 0,
                rest);
}

static double add_neighbours(const struct inquiry *inquiry, struct tenancy *tenancy, double rest) {
    const struct model *model = inquiry->model;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        double bytes = series_at(host_series(model, process, METRIC_HOST_RESIDENT), tenancy->time);
        if (process->row.in_job || !(bytes > 0)) continue;
        if (bytes > tenancy->neighbour.bytes) tenancy->neighbour = (struct tenant){process, bytes};
        bytes = fmin(bytes, rest);
        add_row(tenancy->ledger, "other-process", verdict_text(inquiry->verdict, "%s", process->row.name),
                process->row.pid, bytes);
        rest -= bytes;
    }
    return rest;
}

struct tenancy tenancy_at(const struct inquiry *inquiry, const struct shortage *shortage) {
    const struct model *model = inquiry->model;
    const struct series *used = host_series(model, NULL, METRIC_HOST_USED);
    const struct series *guide =
        shortage->is_per_process ? host_series(model, shortage->victim, METRIC_HOST_FOOTPRINT) : used;
    struct tenancy tenancy = {.time = fullest_moment(guide, shortage->time)};
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        double bytes = series_at(host_series(model, process, METRIC_HOST_FOOTPRINT), tenancy.time);
        if (!process->row.in_job || process->row.ended < tenancy.time || !(bytes > 0)) continue;
        if (shortage->is_per_process && process != shortage->victim) continue;
        *LIST_PUSH(&tenancy.tenants) = (struct tenant){process, bytes};
        tenancy.job += bytes;
    }
    if (tenancy.tenants.count) qsort(tenancy.tenants.items, tenancy.tenants.count, sizeof(struct tenant), by_bytes);
    tenancy.used = tenancy.job;
    if (!shortage->is_per_process) tenancy.used = fmax(used_when_processes_were_read(model, tenancy.time), tenancy.job);

    double total = fmax(shortage->limit, tenancy.used);
    tenancy.ledger = verdict_new_ledger(inquiry->verdict, NO_DEVICE, tenancy.time, total);
    add_job(inquiry, &tenancy);
    double rest = add_neighbours(inquiry, &tenancy, tenancy.used - tenancy.job);
    double files = fmin(fmax(series_at(host_series(model, NULL, METRIC_SHM_USED), tenancy.time), 0), rest);
    if (files > total / 20) {
        add_row(tenancy.ledger, "shared", "files in /dev/shm", 0, files);
        rest -= files;
    }
    add_row(tenancy.ledger, "unattributed", "unattributed", 0, rest);
    add_row(tenancy.ledger, "free",
            shortage->is_per_process ? "free, or mapped and not in use" : "free at the last sample", 0,
            total - tenancy.used);
    return tenancy;
}
