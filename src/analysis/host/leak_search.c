// Looks at each process for each kind of growth, and merges what like processes have in common.
#include <math.h>
#include <stdlib.h>

#include "analysis/host/leak.h"
#include "base/map.h"
#include "base/units.h"
#include "schema/names.h"
#include "schema/names_host.h"

static const double LEAST_BYTES = 4 * MIB, LEAST_DESCRIPTORS = 64, LEAST_PROCESSES = 12, PIPES_PER_CHILD = 8;
static const double LONGEST_START_SECONDS = 60, LONGEST_EXIT_SECONDS = 15;

struct trend leak_trend(const struct leak_search *search, const struct process *process, const struct series *series) {
    struct trend_window window = growth_window(search->context, process);
    window.to = fmin(window.to, search->end);
    return trend_fit(series, window);
}

bool leak_has_grown(const struct leak_search *search, const struct trend *trend, double least) {
    return trend->shape == TREND_GROWING && trend->growth >= least && trend->to - trend->from >= search->least_seconds;
}

struct leak leak_of_bytes(enum leak_cause cause, const struct process *process, const struct series *series,
                          struct trend trend) {
    return (struct leak){.cause = cause,
                         .process = process,
                         .series = series,
                         .trend = trend,
                         .processes = 1,
                         .bytes = trend.growth,
                         .bytes_per_second = trend.slope,
                         .bytes_per_second_error = trend.slope_error};
}

double leak_rate(const struct model *model, const struct leak *leak, const char *metric) {
    return floor_rate(host_series(model, leak->process, metric), leak->trend.from, leak->trend.to);
}

static struct holders holders_in(const struct leak_search *search, const struct leak *leak, enum site_kind kind,
                                 enum measure measure) {
    return holders_by_growth(search->context->model, leak->process, KIND_BIT(kind), measure, leak->trend.from,
                             leak->trend.to);
}

static bool find_pinned_leak(const struct leak_search *search, const struct process *process, struct leak *leak) {
    LIST(const struct series *) parts = {0};
    for (size_t i = 0; i < process->sites.count; i++)
        if (process->sites.items[i]->row.kind == SITE_PINNED && process->sites.items[i]->bytes)
            *LIST_PUSH(&parts) = process->sites.items[i]->bytes;
    if (!parts.count) return false;
    struct series sum = series_sum(parts.items, parts.count);
    struct trend trend = leak_trend(search, process, &sum);
    free(sum.points.items);
    free(parts.items);
    if (!leak_has_grown(search, &trend, LEAST_BYTES)) return false;
    *leak = leak_of_bytes(LEAK_PINNED, process, NULL, trend);
    leak->holders = holders_in(search, leak, SITE_PINNED, BY_BYTES);
    return true;
}

// New mappings must account for it. A fixed segment that is touched bit by bit, like Ray's object store, is bounded.
static bool find_mapped_segments(const struct leak_search *search, const struct process *process, struct leak *leak) {
    const struct series *series = host_series(search->context->model, process, METRIC_HOST_SHARED);
    struct trend trend = leak_trend(search, process, series);
    if (!leak_has_grown(search, &trend, LEAST_BYTES)) return false;
    *leak = leak_of_bytes(LEAK_SHARED_MEMORY, process, series, trend);
    leak->holders = holders_in(search, leak, SITE_SHARED_MEMORY, BY_BYTES);
    return leak->holders.total >= trend.slope / 2;
}

// Segments that were mapped and never read, or closed and never unlinked, are resident in no process.
static bool find_idle_segments(const struct leak_search *search, const struct process *process, struct leak *leak) {
    const struct model *model = search->context->model;
    struct trend_window life = growth_window(search->context, process);
    unsigned kinds = KIND_BIT(SITE_SHARED_MEMORY);
    struct holders mapped = holders_by_growth(model, process, kinds, BY_BYTES, life.from, fmin(life.to, search->end));
    const struct series *series = host_series(model, process, METRIC_HOST_SEGMENTS);
    struct trend trend = leak_trend(search, process, series);
    if (!leak_has_grown(search, &trend, LEAST_BYTES) && mapped.first.site) {
        series = mapped.first.site->bytes;
        trend = leak_trend(search, process, series);
    }
    if (!leak_has_grown(search, &trend, LEAST_BYTES)) return false;
    *leak = leak_of_bytes(LEAK_SHARED_MEMORY, process, series, trend);
    leak->holders = holders_in(search, leak, SITE_SHARED_MEMORY, BY_COUNT);
    // A segment that nobody has written to takes no memory.
    return floor_rate(host_series(model, NULL, METRIC_SHM_USED), trend.from, trend.to) >= trend.slope / 4;
}

static bool find_descriptor_leak(const struct leak_search *search, const struct process *process, struct leak *leak) {
    const struct model *model = search->context->model;
    const struct series *series = host_series(model, process, METRIC_DESCRIPTORS);
    struct trend trend = leak_trend(search, process, series);
    double limit = model_fact_number(model, process->row.id, FACT_DESCRIPTOR_LIMIT);
    bool ran_out = trend.shape == TREND_GROWING && series_high(series, trend.from, INFINITY) >= 0.85 * limit;
    if (!ran_out && !leak_has_grown(search, &trend, LEAST_DESCRIPTORS)) return false;
    // Pipes to new children are judged with the children.
    double children = floor_rate(host_series(model, NULL, METRIC_JOB_PROCESSES), trend.from, trend.to);
    if (!ran_out && PIPES_PER_CHILD * children >= trend.slope) return false;
    *leak = (struct leak){LEAK_DESCRIPTORS, process, .series = series, .trend = trend, .processes = 1};
    leak->holders = holders_in(search, leak, SITE_DESCRIPTOR, BY_COUNT);
    if (leak->holders.first.amount < trend.slope / 4) leak->holders = (struct holders){0};
    return true;
}

static const struct process *busiest_parent(const struct model *model, const struct trend *trend) {
    struct map children = {0};
    uint64_t most = 0;
    int parent = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *child = model->processes.items[i];
        bool stays = child->row.started >= trend->from && process_end(model, child) >= trend->to;
        if (!child->row.in_job || !stays) continue;
        uint64_t count = map_get(&children, (uint64_t)child->row.parent) + 1;
        map_set(&children, (uint64_t)child->row.parent, count);
        if (count > most) most = count, parent = child->row.parent;
    }
    map_free(&children);
    return model_process(model, model_process(model, parent) ? parent : 1);
}

static bool find_process_leak(const struct leak_search *search, struct leak *leak) {
    const struct model *model = search->context->model;
    const struct series *series = host_series(model, NULL, METRIC_JOB_PROCESSES);
    struct trend trend = leak_trend(search, NULL, series);
    // A pool or a cluster takes a while to start.
    double start_up = fmin(LONGEST_START_SECONDS, fmax(search->end / 2, 1.5 * search->least_seconds));
    if (!leak_has_grown(search, &trend, LEAST_PROCESSES) || trend.to - trend.from < start_up) return false;
    *leak =
        (struct leak){LEAK_PROCESSES, busiest_parent(model, &trend), .series = series, .trend = trend, .processes = 1};
    if (!leak->process) return false;
    // A new worker's share is only known a while after its fork, so the job's total has no steady floor.
    const struct series *job = host_series(model, NULL, METRIC_HOST_JOB);
    double span = trend.to - trend.from;
    leak->bytes = fmax(series_at(job, trend.to) - series_at(job, trend.from), 0);
    leak->bytes_per_second = leak->bytes / span;
    leak->holders = holders_in(search, leak, SITE_PROCESS, BY_COUNT);
    return true;
}

static bool are_alike(const struct model *model, const struct leak *a, const struct leak *b) {
    if (a->cause != b->cause) return false;
    // Segments are seen from both ends, and the copies of one data set may pile up epoch after epoch.
    if (a->cause == LEAK_SHARED_MEMORY || a->cause == LEAK_COPY_ON_WRITE) return true;
    return holder_key(model, a->holders.first.site) == holder_key(model, b->holders.first.site);
}

static void join(struct leak *kept, const struct leak *found) {
    const struct process *other = found->process;
    if (found->trend.slope > kept->trend.slope) {
        other = kept->process;
        kept->process = found->process;
        kept->holders = found->holders;
        kept->series = found->series;
        kept->trend = found->trend;
    }
    if (kept->processes <= MOST_NAMED) kept->others[kept->processes - 1] = other;
    kept->processes++;
    kept->bytes += found->bytes;
    kept->bytes_per_second += found->bytes_per_second;
    kept->bytes_per_second_error = hypot(kept->bytes_per_second_error, found->bytes_per_second_error);
}

static void keep(struct leak_search *search, struct leak found) {
    const struct model *model = search->context->model;
    for (size_t i = 0; i < search->leaks.count; i++) {
        struct leak *kept = &search->leaks.items[i];
        if (!are_alike(model, kept, &found)) continue;
        bool overlap = found.trend.from < kept->trend.to && kept->trend.from < found.trend.to;
        bool same_line = holder_key(model, found.holders.first.site) == holder_key(model, kept->holders.first.site);
        if (overlap && same_line)
            join(kept, &found);
        else if (overlap ? found.bytes > kept->bytes : found.trend.to > kept->trend.to)
            *kept = found;
        return;
    }
    *LIST_PUSH(&search->leaks) = found;
}

// Workers that are replaced before they have grown further than the last ones did keep the job level.
static bool follows_larger_worker(const struct model *model, const struct leak *leak) {
    const struct row_process *own = &leak->process->row;
    double size = series_high(host_series(model, leak->process, METRIC_HOST_ANONYMOUS), own->started, INFINITY);
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *other = model->processes.items[i];
        if (other->row.parent != own->parent || other->row.exit_code != 0 || !(other->row.ended <= own->started + 1))
            continue;
        if (series_high(host_series(model, other, METRIC_HOST_ANONYMOUS), 0, INFINITY) >= 0.8 * size) return true;
    }
    return false;
}

// Memory comes back when a worker ends. Its growth matters if it lasted as long as the job, or went far.
static bool is_passing(const struct leak_search *search, const struct leak *leak) {
    const struct model *model = search->context->model;
    struct trend_window run = growth_window(search->context, NULL);
    double end = search->end;
    if (leak->bytes >= model_fact_number(model, 0, FACT_HOST_LIMIT) / 4 && isnan(search->until)) return false;
    bool ended_early = process_end(model, leak->process) < end - fmax(2, (end - run.from) / 4);
    return ended_early || (isnan(search->until) && follows_larger_worker(model, leak));
}

static void search_process(struct leak_search *search, const struct process *process, const struct leak *processes) {
    struct leak held, own, other;
    bool holds = find_pinned_leak(search, process, &held) || find_mapped_segments(search, process, &held) ||
                 find_idle_segments(search, process, &held);
    if (holds && !is_passing(search, &held)) keep(search, held);

    // Whatever wraps a segment or a child process takes a little heap and a descriptor: that is the same leak.
    const struct leak *wrapped = holds ? &held : processes && processes->process == process ? processes : NULL;
    bool grows = find_private_leak(search, process, &own);
    if (grows && wrapped && (own.bytes < wrapped->bytes / 2 || (holds && own.bytes < 1.5 * held.bytes))) grows = false;
    if (grows && !is_passing(search, &own)) keep(search, own);

    if (find_copy_on_write(search, process, &other)) keep(search, other);
    if (wrapped || !find_descriptor_leak(search, process, &other) || is_passing(search, &other)) return;
    const struct model *model = search->context->model;
    bool same_line = grows && holder_key(model, own.holders.first.site) == holder_key(model, other.holders.first.site);
    if (!same_line || own.bytes < 64 * MIB) keep(search, other);
}

static int by_bytes(const void *left, const void *right) {
    double a = ((const struct leak *)left)->bytes, b = ((const struct leak *)right)->bytes;
    return (a < b) - (a > b);
}

// An interpreter with a framework loaded can take seconds to exit, all its memory still held. That is no levelling off,
// so the run is taken to end when a line of the user's script was last seen on any stack.
static double end_of_script(const struct model *model) {
    double last = -INFINITY;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        for (size_t j = 0; j < process->activities.count; j++) {
            const struct row_activity *activity = process->activities.items[j];
            if (!activity->is_main || activity->to <= last) continue;
            const struct frame *where = stack_where(model_stack(model, activity->stack));
            if (where && where->is_user && where->is_python) last = activity->to;
        }
    }
    bool is_exit = model->duration - last < fmin(LONGEST_EXIT_SECONDS, model->duration / 2);
    return is_exit && model_fact(model, 0, FACT_FINISHED) ? last : NAN;
}

void leaks_find(struct leak_search *search) {
    const struct model *model = search->context->model;
    struct trend_window run = growth_window(search->context, NULL);
    search->end = fmin(fmin(run.to, search->until), run.fixed_to ? NAN : end_of_script(model));
    struct leak processes;
    bool piles_up = find_process_leak(search, &processes);
    if (piles_up) keep(search, processes);
    for (size_t i = 0; i < model->processes.count; i++)
        if (model->processes.items[i]->row.in_job)
            search_process(search, model->processes.items[i], piles_up ? &processes : NULL);
    if (search->leaks.count) qsort(search->leaks.items, search->leaks.count, sizeof(struct leak), by_bytes);
}
