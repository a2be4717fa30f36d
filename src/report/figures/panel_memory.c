// Memory stacked by owner.
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "report/figures/job.h"
#include "report/figures/panel.h"
#include "report/figures/sites.h"
#include "schema/names.h"
#include "schema/names_host.h"
#include "schema/names_jax.h"
#include "schema/names_nvml.h"

enum { NAMED_PROCESSES = 5, NAMED_SITES = 4 };

struct line_total {
    const struct process *process;
    const struct series *bytes;
    double peak;
    bool is_blamed;
};

typedef LIST(struct line_total) holder_list;

static double *new_curve(const struct charting *charting) {
    return curve_new(&charting->phrases->arena, charting->axis);
}

static void add_held(const struct charting *charting, double *curve, const struct series *series,
                     const struct process *process) {
    curve_add(curve, charting->axis, series, process_last_moment(process), READ_MEAN);
}

// A layer too thin to see would only crowd the legend.
static void add_if_seen(const struct charting *charting, struct panel *panel, const char *name, const char *tone,
                        double *values) {
    double high = curve_high(values, charting->axis);
    if (high > 0 && !(high < curve_high(panel_total(charting, panel), charting->axis) / 200))
        panel_add(charting, panel, name, tone, values);
}

// The first layers cannot be judged until the rest are on top of them.
static void drop_slivers(const struct charting *charting, struct panel *panel) {
    double least = curve_high(panel_total(charting, panel), charting->axis) / 2000;
    size_t kept = 0;
    for (size_t i = 0; i < panel->layer_count; i++)
        if (curve_high(panel->layers[i].values, charting->axis) >= least || text_is(panel->layers[i].tone, "blamed"))
            panel->layers[kept++] = panel->layers[i];
    panel->layer_count = kept;
}

// Fills the stack up to `level`. Figures are sampled at slightly different times, so a part may exceed its whole.
static void add_remainder(const struct charting *charting, struct panel *panel, const char *name, const char *tone,
                          const double *level) {
    double *rest = panel_total(charting, panel);
    for (size_t i = 0; i < charting->axis.count; i++)
        rest[i] = isnan(level[i]) ? NAN : fmax(add_known(level[i], -rest[i]), 0);
    add_if_seen(charting, panel, name, tone, rest);
}

static bool is_blamed(const struct verdict *verdict, const struct process *process, int device) {
    for (size_t i = 0; i < verdict->findings.count; i++) {
        const struct finding *finding = verdict->findings.items[i];
        if (finding->severity != SEVERITY_NOTE && finding->location.process == process->row.id &&
            finding_is(finding, device == NO_DEVICE ? TRAIT_HOST : TRAIT_GPU) && finding->fit.metric)
            return true;
    }
    return false;
}

static int by_peak(const void *first, const void *second) {
    const struct line_total *one = first, *other = second;
    if (one->is_blamed != other->is_blamed) return other->is_blamed - one->is_blamed;
    if (one->peak != other->peak) return one->peak < other->peak ? 1 : -1;
    return one->process->row.id - other->process->row.id;
}

static holder_list holders_of(const struct charting *charting, int device, bool in_job) {
    const struct model *model = charting->model;
    holder_list holders = {0};
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        const struct series *bytes =
            device == NO_DEVICE ? process_host_bytes(model, process) : process_gpu_bytes(model, process, device);
        if (bytes && process->row.in_job == in_job)
            *LIST_PUSH(&holders) = (struct line_total){process, bytes, fmax(series_high(bytes, 0, model->duration), 0),
                                                       is_blamed(charting->verdict, process, device)};
    }
    if (holders.count) qsort(holders.items, holders.count, sizeof *holders.items, by_peak);
    return holders;
}

static void add_processes(const struct charting *charting, struct panel *panel, const holder_list *holders) {
    size_t named = holders->count > NAMED_PROCESSES + 1 ? NAMED_PROCESSES : holders->count;
    while (named > 1 && holders->items[named - 1].peak < holders->items[0].peak / 25 &&
           !holders->items[named - 1].is_blamed)
        named--;
    double *rest = new_curve(charting);
    for (size_t i = 0; i < holders->count; i++) {
        const struct line_total *holder = &holders->items[i];
        double *values = i < named ? new_curve(charting) : rest;
        add_held(charting, values, holder->bytes, holder->process);
        const struct row_process *row = &holder->process->row;
        if (i < named)
            add_if_seen(charting, panel, phrase(charting->phrases, "%s (%d)", or_empty(row->name), row->pid),
                        holder->is_blamed ? "blamed" : "owner", values);
    }
    add_if_seen(charting, panel, phrase(charting->phrases, "other processes (%zu)", holders->count - named), "rest",
                rest);
}

static void add_sites(const struct charting *charting, struct panel *panel, const site_groups *groups,
                      const struct line_total *holder, enum site_memory memory) {
    size_t rank = 0;
    for (size_t i = 0; i < groups->count && rank < NAMED_SITES; i++) {
        const struct site_group *group = &groups->items[i];
        if ((group->memory != MEMORY_GPU && group->memory != MEMORY_IN_POOL) || group->kind == SITE_MANAGED) continue;
        rank++;
        if (group->memory != memory || !group->where) continue;
        if (!group->is_blamed && !(group->peak_bytes > holder->peak / 50)) continue;
        double *values = new_curve(charting);
        for (size_t j = 0; j < group->sites.count; j++)
            if (group->sites.items[j]->row.process == holder->process->row.id)
                add_held(charting, values, group->sites.items[j]->bytes, holder->process);
        const char *name = phrase(charting->phrases, "%s from %s", site_kind_plural(group->kind),
                                  phrase_place(charting->phrases, group->where));
        if (group->is_blamed)
            panel_add(charting, panel, name, "blamed", values);
        else
            add_if_seen(charting, panel, name, "owner", values);
    }
}

static double *level_of(const struct charting *charting, const struct process *process, int device, const char *metric,
                        const char *other_metric) {
    double *level = new_curve(charting);
    add_held(charting, level, model_series(charting->model, metric, process->row.id, device), process);
    if (other_metric)
        add_held(charting, level, model_series(charting->model, other_metric, process->row.id, device), process);
    return level;
}

// Each level holds the one before: live buffers, their pools, all allocations, and all that the driver counts.
static void add_inside_of_process(const struct charting *charting, struct panel *panel, const struct line_total *holder,
                                  int device) {
    const struct process *process = holder->process;
    site_groups groups = site_groups_of(charting->model, charting->verdict, device);
    bool blames_objects = groups.count && groups.items[0].is_blamed && groups.items[0].memory == MEMORY_NONE;
    add_sites(charting, panel, &groups, holder, MEMORY_IN_POOL);
    add_remainder(charting, panel, panel->layer_count ? "other tensors" : "tensors", "rest",
                  level_of(charting, process, device, METRIC_TORCH_ALLOCATED, METRIC_JAX_IN_USE));
    add_remainder(charting, panel, "idle in the framework's pool", "cache",
                  level_of(charting, process, device, METRIC_TORCH_RESERVED, METRIC_JAX_RESERVED));
    add_sites(charting, panel, &groups, holder, MEMORY_GPU);
    add_remainder(charting, panel, "other allocations", "owner",
                  level_of(charting, process, device, METRIC_DRIVER_BYTES, NULL));
    const char *rest = blames_objects
                           ? phrase(charting->phrases, "%s and the context", site_kind_plural(groups.items[0].kind))
                       : process->row.hooked ? "context and driver"
                                             : or_empty(process->row.name);
    add_remainder(charting, panel, rest, blames_objects ? "blamed" : "driver",
                  level_of(charting, process, device, METRIC_GPU_PROCESS_BYTES, NULL));
    site_groups_free(&groups);
}

struct panel panel_process_on_gpu(const struct charting *charting, const struct process *process, int device) {
    struct panel panel = {.limit = NAN};
    const struct series *bytes = process_gpu_bytes(charting->model, process, device);
    add_inside_of_process(charting, &panel,
                          &(struct line_total){process, bytes, series_high(bytes, 0, INFINITY), false}, device);
    return panel;
}

struct panel panel_gpu_memory(const struct charting *charting, int device) {
    const struct row_device *row = model_device(charting->model, device);
    struct panel panel = {.title = phrase(charting->phrases, "GPU %d memory", device),
                          .limit = row ? row->total_bytes : NAN};
    holder_list job = holders_of(charting, device, true), neighbours = holders_of(charting, device, false);
    if (job.count == 1)
        add_inside_of_process(charting, &panel, &job.items[0], device);
    else
        add_processes(charting, &panel, &job);
    double *foreign = new_curve(charting), *used = new_curve(charting);
    for (size_t i = 0; i < neighbours.count; i++)
        add_held(charting, foreign, neighbours.items[i].bytes, neighbours.items[i].process);
    add_if_seen(charting, &panel, "other jobs", "foreign", foreign);
    double *reserve = new_curve(charting);
    curve_add(reserve, charting->axis, model_series(charting->model, METRIC_GPU_RESERVED, 0, device), INFINITY,
              READ_MEAN);
    add_if_seen(charting, &panel, "the driver's own reserve", "reserve", reserve);
    const struct series *device_used = model_series(charting->model, METRIC_GPU_USED, 0, device);
    curve_add(used, charting->axis, device_used, INFINITY, READ_MEAN);
    add_remainder(charting, &panel, "unattributed", "unknown", used);
    drop_slivers(charting, &panel);
    panel.highs = new_curve(charting);
    curve_add(panel.highs, charting->axis, device_used, INFINITY, READ_HIGH);
    free(job.items);
    free(neighbours.items);
    return panel;
}

struct panel panel_host_memory(const struct charting *charting) {
    struct panel panel = {.title = "Host memory", .limit = model_fact_number(charting->model, 0, FACT_HOST_LIMIT)};
    holder_list job = holders_of(charting, NO_DEVICE, true);
    add_processes(charting, &panel, &job);
    free(job.items);
    // What others hold matters only where it brings the limit near; elsewhere it would dwarf the job.
    double *used = new_curve(charting);
    curve_add(used, charting->axis, model_series(charting->model, METRIC_HOST_USED, 0, NO_DEVICE), INFINITY, READ_MEAN);
    if (curve_high(used, charting->axis) > panel.limit * 0.8)
        add_remainder(charting, &panel, "others and unattributed", "unknown", used);
    return panel;
}
