// Looks at each process for each kind of growth on the host, and merges what like processes have in common.
#include <math.h>
#include <stdlib.h>

#include "analysis/leaks/leak.h"
#include "base/map.h"
#include "base/units.h"
#include "schema/names.h"
#include "schema/names_host.h"

static const double LEAST_BYTES = 4 * MIB, LEAST_DESCRIPTORS = 64, LEAST_PROCESSES = 12, PIPES_PER_CHILD = 8;
static const double LONGEST_START_SECONDS = 60, LEAST_START_SECONDS = 4.5;
// Less is enough when sampled lines plainly account for it, over a longer time.
static const double ALARM_BYTES = 48 * MIB, KNOWN_LINES_ALARM_BYTES = 28 * MIB, ONE_LINE_ALARM_BYTES = 16 * MIB;
static const double COPIED_ALARM_BYTES = 96 * MIB, PLAIN_SECONDS = 5;

bool host_part_of(const struct clocks *clocks, enum leak_cause cause, const struct series *series, double least,
                  struct leak_part *part) {
    *part =
        (struct leak_part){cause, clocks->process, NO_DEVICE, .series = series, .growth = growth_find(clocks, series)};
    bool is_counted = cause == LEAK_DESCRIPTORS || cause == LEAK_PROCESSES;
    *(is_counted ? &part->objects_per_second : &part->bytes_per_second) = part->growth.trend.slope;
    return is_growing(&part->growth) && part->growth.trend.growth >= least;
}

double host_part_rate(const struct model *model, const struct leak_part *part, const char *metric) {
    return trend_rate_of(&part->growth.trend, host_series(model, part->process, metric));
}

static struct top_lines lines_of(const struct clocks *clocks, const struct leak_part *part, enum site_kind kind,
                                 enum measure measure) {
    return lines_by_growth(clocks->model, part->process, KIND_BIT(kind), measure, &part->growth.trend);
}

static struct series sum_of_kind(const struct process *process, enum site_kind kind) {
    LIST(const struct series *) parts = {0};
    for (size_t i = 0; i < process->sites.count; i++)
        if (process->sites.items[i]->row.kind == kind) *LIST_PUSH(&parts) = process->sites.items[i]->bytes;
    struct series sum = series_sum(parts.items, parts.count);
    free((void *)parts.items);
    return sum;
}

// The hooks' totals are exact for these kinds.
static bool find_by_sites(const struct clocks *clocks, enum leak_cause cause, enum site_kind kind,
                          struct leak_part *part) {
    struct series sum = sum_of_kind(clocks->process, kind);
    bool grows = host_part_of(clocks, cause, &sum, LEAST_BYTES, part);
    free(sum.points.items);
    if (grows) part->lines = lines_of(clocks, part, kind, BY_BYTES);
    part->series = part->lines.first.site ? part->lines.first.site->bytes : NULL;
    return grows;
}

// Segments may be mapped, or closed and never unlinked. One that nobody has written to takes no memory, and a fixed one
// that is touched bit by bit is bounded.
static bool find_segments(const struct clocks *clocks, struct leak_part *part) {
    const struct model *model = clocks->model;
    if (host_part_of(clocks, LEAK_SHARED_MEMORY, host_series(model, clocks->process, METRIC_HOST_SEGMENTS), LEAST_BYTES,
                     part))
        part->lines = lines_of(clocks, part, SITE_SHARED_MEMORY, BY_COUNT);
    else if (!find_by_sites(clocks, LEAK_SHARED_MEMORY, SITE_SHARED_MEMORY, part))
        return false;
    double in_files = trend_rate_of(&part->growth.trend, host_series(model, NULL, METRIC_SHM_USED));
    return fmax(in_files, host_part_rate(model, part, METRIC_HOST_SHARED)) >= part->bytes_per_second / 4;
}

static bool find_descriptors(const struct clocks *clocks, struct leak_part *part) {
    const struct model *model = clocks->model;
    const struct series *series = host_series(model, clocks->process, METRIC_DESCRIPTORS);
    const struct trend *trend = &part->growth.trend;
    if (!host_part_of(clocks, LEAK_DESCRIPTORS, series, 0, part)) return false;
    double limit = model_fact_number(model, clocks->process->row.id, FACT_DESCRIPTOR_LIMIT);
    // Pipes to new children are judged with the children.
    double children = trend_rate_of(trend, host_series(model, NULL, METRIC_JOB_PROCESSES));
    if (!(series_high(series, trend->from, INFINITY) >= 0.85 * limit) &&
        (trend->growth < LEAST_DESCRIPTORS || PIPES_PER_CHILD * children >= trend->slope))
        return false;
    part->lines = lines_of(clocks, part, SITE_DESCRIPTOR, BY_COUNT);
    if (part->lines.first.amount < trend->slope / 4) part->lines = (struct top_lines){0};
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

static bool find_processes(const struct clocks *run, struct leak_part *part) {
    const struct model *model = run->model;
    const struct trend *trend = &part->growth.trend;
    // A pool or a cluster takes a while to start.
    double start_up = fmin(LONGEST_START_SECONDS, fmax(run->window.to / 2, LEAST_START_SECONDS));
    if (!host_part_of(run, LEAK_PROCESSES, host_series(model, NULL, METRIC_JOB_PROCESSES), LEAST_PROCESSES, part) ||
        trend_seconds(trend) < start_up || !(part->process = busiest_parent(model, trend)))
        return false;
    // A new worker's share is only known a while after its fork, so the job's total has no steady floor.
    part->bytes_per_second =
        or_zero(series_increase(host_series(model, NULL, METRIC_HOST_JOB), trend->from, trend->to)) /
        trend_seconds(trend);
    part->lines = lines_of(run, part, SITE_PROCESS, BY_COUNT);
    return true;
}

static double alarm_bytes_of(const struct leak_part *part) {
    if (part->cause == LEAK_THREADS) return ONE_LINE_ALARM_BYTES;
    if (part->cause == LEAK_COPY_ON_WRITE) return COPIED_ALARM_BYTES;
    bool is_plain = part->cause != LEAK_RETENTION && part_seconds(part) >= PLAIN_SECONDS;
    if (is_plain && part->lines.first.amount >= 0.6 * part->bytes_per_second) return ONE_LINE_ALARM_BYTES;
    return is_plain && part->lines.total >= 0.6 * part->bytes_per_second ? KNOWN_LINES_ALARM_BYTES : ALARM_BYTES;
}

static bool is_same_line(const struct model *model, const struct leak_part *one, const struct leak_part *other) {
    return stack_line_key(model, one->stack) == stack_line_key(model, other->stack);
}

static struct leak_part judged(const struct clocks *clocks, struct leak_part part) {
    const struct model *model = clocks->model;
    if (part.lines.first.site) part.site = part.lines.first.site, part.stack = part.site->row.stack;
    part.alarm_bytes = alarm_bytes_of(&part);
    part.alarm_objects = part.objects_per_second > 0;
    if (!part.excuse && part.cause != LEAK_PROCESSES && part.cause != LEAK_COPY_ON_WRITE)
        part_judge(clocks, &part, part.series, model_fact_number(model, 0, FACT_HOST_LIMIT));
    return part;
}

static void keep(leak_list *leaks, const struct clocks *clocks, struct leak_part part) {
    const struct model *model = clocks->model;
    part = judged(clocks, part);
    for (size_t i = 0; i < leaks->count; i++) {
        part_list *parts = &leaks->items[i].parts;
        const struct leak_part *lead = &parts->items[0];
        bool same_line = is_same_line(model, lead, &part);
        // Segments are seen from both ends.
        if (lead->cause != part.cause || lead->excuse != part.excuse ||
            !(same_line || part.cause == LEAK_SHARED_MEMORY))
            continue;
        bool overlap = part.growth.trend.from < lead->growth.trend.to && lead->growth.trend.from < part.growth.trend.to;
        if (!overlap || !same_line) {
            if (overlap ? part_bytes(&part) <= leak_grown_bytes(&leaks->items[i])
                        : part.growth.trend.to <= lead->growth.trend.to)
                return;
            parts->count = 0;
        }
        *LIST_PUSH(parts) = part;
        parts_sort(parts);
        return;
    }
    struct leak *leak = LIST_PUSH(leaks);
    *LIST_PUSH(&leak->parts) = part;
}

// All of a process's lines add up to one figure, so a stage that loads much would hide another that leaks less.
static void search_other_stages(leak_list *leaks, const struct clocks *clocks, struct leak_part part) {
    struct clocks rest = *clocks;
    rest.list = (__typeof__(rest.list)){0};
    for (size_t i = 0; i < clocks->list.count; i++)
        if (clocks->list.items[i].kind == BY_STEPS) *LIST_PUSH(&rest.list) = clocks->list.items[i];
    while (part.growth.clock.kind == BY_STEPS && judged(clocks, part).excuse) {
        size_t left = 0;
        for (size_t i = 0; i < rest.list.count; i++) {
            const struct stage *stage = &rest.list.items[i].stage;
            if (stage->to <= part.growth.trend.from || stage->from >= part.growth.trend.to)
                rest.list.items[left++] = rest.list.items[i];
        }
        bool is_narrower = left < rest.list.count;
        rest.list.count = left;
        if (!left || !is_narrower || !find_private_part(&rest, &part)) break;
        keep(leaks, clocks, part);
    }
    free(rest.list.items);
}

// Whatever wraps a segment or a child process takes a little heap and a descriptor: that is the same leak.
static void search_process(leak_list *leaks, const struct clocks *clocks, const struct leak_part *children) {
    struct leak_part held, own, other;
    bool holds = find_by_sites(clocks, LEAK_PINNED, SITE_PINNED, &held) || find_segments(clocks, &held);
    if (holds) keep(leaks, clocks, held);
    const struct leak_part *wrapped = holds                                              ? &held
                                      : children && children->process == clocks->process ? children
                                                                                         : NULL;
    bool grows = find_private_part(clocks, &own);
    if (grows && wrapped && part_bytes(&own) < (holds ? 1.5 : 0.5) * part_bytes(wrapped))
        own.excuse = EXCUSE_PART_OF_ANOTHER;
    if (grows) keep(leaks, clocks, own);
    if (grows && !wrapped) search_other_stages(leaks, clocks, own);
    if (find_copied_part(clocks, &other)) keep(leaks, clocks, other);
    if (!find_descriptors(clocks, &other)) return;
    bool is_with_memory = grows && !own.excuse && part_bytes(&own) >= ALARM_BYTES && own.lines.first.site &&
                          other.lines.first.site &&
                          stack_line_key(clocks->model, own.lines.first.site->row.stack) ==
                              stack_line_key(clocks->model, other.lines.first.site->row.stack);
    if (wrapped || is_with_memory) other.excuse = EXCUSE_PART_OF_ANOTHER;
    keep(leaks, clocks, other);
}

static int most_bytes_first(const void *one, const void *other) {
    return (leak_grown_bytes(one) < leak_grown_bytes(other)) - (leak_grown_bytes(one) > leak_grown_bytes(other));
}

leak_list host_leaks(const struct model *model, struct trend_window chosen) {
    leak_list leaks = {0};
    struct clocks run = clocks_of(model, NULL, chosen);
    struct leak_part children;
    bool has_children = find_processes(&run, &children);
    if (has_children) keep(&leaks, &run, children);
    clocks_free(&run);
    for (size_t i = 0; i < model->processes.count; i++) {
        if (!model->processes.items[i]->row.in_job) continue;
        struct clocks clocks = clocks_of(model, model->processes.items[i], chosen);
        search_process(&leaks, &clocks, has_children ? &children : NULL);
        clocks_free(&clocks);
    }
    if (leaks.count) qsort(leaks.items, leaks.count, sizeof *leaks.items, most_bytes_first);
    return leaks;
}

void leaks_free(leak_list *leaks) {
    for (size_t i = 0; i < leaks->count; i++) free(leaks->items[i].parts.items);
    free(leaks->items);
}
