#include "analysis/growth.h"

#include <math.h>
#include <stdlib.h>

#include "schema/names.h"

enum { MOST_STAGES = 6, LEAST_TICKS = 5 };
static const double LONGEST_EXIT_SECONDS = 15;
// A process works while it uses this share of a core, or while the series that is being fitted moves.
static const double WORKING_SHARE = 0.02;

const char *clock_name(enum clock_kind kind) {
    static const char *const NAMES[] = {"steps", "objects", "launches", "seconds"};
    return NAMES[kind];
}

struct trend_window window_of_process(const struct model *model, const struct process *process,
                                      struct trend_window chosen) {
    double from = process ? fmax(process->row.started, 0) : 0;
    double to = process ? process_end(model, process) : model->duration;
    return (struct trend_window){.from = fmax(from, chosen.from),
                                 .to = fmin(to, chosen.to),
                                 .fixed_from = chosen.fixed_from && chosen.from >= from,
                                 .fixed_to = chosen.fixed_to && chosen.to <= to};
}

// An interpreter with a framework loaded can take seconds to exit, with all its memory held. So a process's work ends
// when its main thread was last seen in the user's script.
static double end_of_work(const struct model *model, const struct process *process) {
    if (!process) process = model_process(model, 1);
    if (!process || isnan(process->row.ended)) return model->duration;
    double last = -INFINITY, ended = process->row.ended;
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        if (!activity->is_main || activity->to <= last) continue;
        const struct frame *where = stack_where(model_stack(model, activity->stack));
        if (where && where->is_user && where->is_python) last = activity->to;
    }
    return ended - last < fmin(LONGEST_EXIT_SECONDS, (ended - process->row.started) / 2) ? last : ended;
}

// Only objects that are dropped again measure work, and not a backward pass's, which lengthens with a graph that is
// kept.
static const struct series *most_objects_made(const struct process *process) {
    const struct series *most = NULL;
    for (size_t i = 0; i < process->sites.count; i++) {
        const struct site *site = process->sites.items[i];
        if (site_role(site) == ROLE_IN_POOL && !site->row.in_backward &&
            !(series_high(site->count, 0, INFINITY) > series_last(site->created) / 2) &&
            series_last(site->created) > fmax(series_last(most), 0))
            most = site->created;
    }
    return most;
}

static void add_clock(struct clocks *clocks, enum clock_kind kind, const struct series *ticks, struct stage stage) {
    if (kind == BY_STEPS || kind == BY_SECONDS || (series_last(ticks) >= LEAST_TICKS && ticks->points.count > 2))
        *LIST_PUSH(&clocks->list) = (struct clock){kind, ticks, stage};
}

struct clocks clocks_of(const struct model *model, const struct process *process, struct trend_window chosen) {
    struct clocks clocks = {model, process, window_of_process(model, process, chosen),
                            .end = end_of_work(model, process)};
    if (!chosen.fixed_to) clocks.end = fmin(clocks.end, chosen.to);
    if (clocks.end < clocks.window.to) clocks.window.to = clocks.end, clocks.window.fixed_to = false;
    if (process) clocks.stages = stages_of(model, process);
    if (process) clocks.consumer = consumer_stage(model, process);
    for (size_t i = 0; i < clocks.stages.count && i < MOST_STAGES; i++)
        add_clock(&clocks, BY_STEPS, clocks.stages.items[i].loop->turns, clocks.stages.items[i]);
    clocks.has_calls = clocks.stages.count && clocks.stages.items[0].calls > 0;
    if (process && !clocks.has_calls) add_clock(&clocks, BY_OBJECTS, most_objects_made(process), (struct stage){0});
    if (process)
        add_clock(&clocks, BY_LAUNCHES, model_series(model, METRIC_LAUNCHES, process->row.id, NO_DEVICE),
                  (struct stage){0});
    add_clock(&clocks, BY_SECONDS, NULL, (struct stage){0});
    return clocks;
}

void clocks_free(struct clocks *clocks) {
    free(clocks->stages.items);
    free(clocks->list.items);
}

static double time_of_point(const struct series *series, size_t index) {
    return index < series->points.count ? series->points.items[index].time : INFINITY;
}

static double change_at(const struct series *series, size_t index) {
    return index ? series->points.items[index].value - series->points.items[index - 1].value : 0;
}

// Time, less the spells in which the process was idle. Release it with free(seconds.points.items).
static struct series working_seconds(const struct series *cpu, const struct series *fitted, struct trend_window window,
                                     bool has_ended) {
    enum { THINNED_POINTS = 256 };
    struct series seconds = {0};
    double total = 0, before = window.from, longest = fmax(1, (window.to - window.from) / THINNED_POINTS);
    *LIST_PUSH(&seconds.points) = (struct point){.time = window.from};
    size_t i = series_count_to(cpu, window.from), j = series_count_to(fitted, window.from);
    for (double time; (time = fmin(time_of_point(cpu, i), time_of_point(fitted, j))) <= window.to;) {
        double worked = time == time_of_point(cpu, i) ? change_at(cpu, i++) / WORKING_SHARE : 0;
        if (time == time_of_point(fitted, j) && change_at(fitted, j++) != 0) worked = fmax(worked, longest);
        if (!(worked > 0)) continue;
        // What little follows a last rest is the exit, which frees everything.
        if (has_ended && time - before > EXIT_SECONDS && window.to - time < EXIT_SECONDS) break;
        total += fmin(worked, time - before);
        *LIST_PUSH(&seconds.points) = (struct point){before = time, total, total, total};
    }
    return seconds;
}

static struct growth fit_on(const struct clocks *clocks, struct clock clock, const struct series *series,
                            struct trend_window window) {
    const struct series *cpu =
        clocks->process ? model_series(clocks->model, METRIC_CPU_SECONDS, clocks->process->row.id, NO_DEVICE) : NULL;
    struct series seconds = {0};
    if (clock.kind == BY_SECONDS && cpu)
        seconds = working_seconds(cpu, series, window, !isnan(clocks->process->row.ended) && window.to >= clocks->end);
    window.clock = seconds.points.count ? &seconds : clock.ticks;
    window.counts_seconds = clock.kind == BY_SECONDS;
    window.may_slow = window.may_slow && clock.kind != BY_STEPS;
    size_t count = series_count_to(window.clock, window.to);
    double until = count ? time_of_point(window.clock, count - 1) : window.to;
    if (window.clock && !window.counts_seconds) {
        // The sample that holds the last of the work may hold the teardown too.
        window.to = count > 1 ? time_of_point(window.clock, count - 2) : window.from;
        // So may the one before: on a busy machine, memory is read some time after the count that shares its stamp.
        size_t samples = series_count_to(series, window.to);
        if (samples > 1 && time_of_point(series, samples - 1) == window.to && change_at(series, samples - 1) < 0)
            window.to = time_of_point(series, samples - 2);
        window.from = fmax(window.from, time_of_point(window.clock, window.clock->points.items[0].value == 0));
    } else {
        window.to = until;
    }
    struct growth growth = {trend_fit(series, window), clock, .until = until};
    free(seconds.points.items);
    return growth;
}

// A better clock was running as this growth ended, and showed none.
static bool is_contradicted(const struct growth *growth, const struct growth *better) {
    const struct trend *trend = &better->trend;
    bool shows_none = trend->shape == TREND_LEVELLED || (trend->shape == TREND_FLAT && trend->rises < 3);
    double late = growth->trend.marks[TREND_MARKS * 9 / 10];
    return shows_none && trend->from < late && series_increase(better->clock.ticks, late, growth->trend.to) > 0 &&
           series_increase(better->clock.ticks, trend->from, trend->to) >= LEAST_TICKS;
}

// A loader's worker may make tensors only when its cache misses, and then each turn that is seen keeps as much as the
// last. The loop that takes its batches shows that ever more turns go unseen, and is the better clock.
static bool misses_turns(const struct clocks *clocks, const struct growth *growth) {
    const double *marks = growth->trend.marks, much_more = 2;
    if (!clocks->consumer.loop || growth->clock.kind != BY_STEPS || !is_growing(growth)) return false;
    double early = series_increase(clocks->consumer.loop->turns, marks[0], marks[TREND_MARKS / 4]);
    double late = series_increase(clocks->consumer.loop->turns, marks[TREND_MARKS * 3 / 4], marks[TREND_MARKS - 1]);
    return early >= LEAST_TICKS && late > much_more * early;
}

static struct growth find_in(const struct clocks *clocks, const struct series *series, struct trend_window window) {
    const double much_more = 1.5;
    struct growth tried[MOST_STAGES + BY_SECONDS], best = {0};
    for (size_t i = 0; i < clocks->list.count; i++) {
        struct growth growth = fit_on(clocks, clocks->list.items[i], series, window);
        if (misses_turns(clocks, &growth)) {
            struct trend_window late = window; // the cache's filling would make a leak beside it seem to slow
            late.from = growth.trend.marks[TREND_MARKS / 2];
            growth =
                fit_on(clocks, (struct clock){BY_STEPS, clocks->consumer.loop->turns, clocks->consumer}, series, late);
        }
        tried[i] = growth;
        bool stands = is_growing(&growth);
        for (size_t j = 0; j < i && stands && growth.clock.kind != BY_STEPS; j++)
            stands = !is_contradicted(&growth, &tried[j]);
        if (stands ? !is_growing(&best) || growth.trend.growth > much_more * best.trend.growth
                   : !is_growing(&growth) && best.trend.shape == TREND_TOO_SHORT)
            best = growth;
    }
    return best;
}

struct growth growth_find(const struct clocks *clocks, const struct series *series) {
    if (!series || !series->points.count) return (struct growth){0};
    struct growth growth = find_in(clocks, series, clocks->window);
    if (is_growing(&growth) && clocks->window.fixed_to) {
        struct growth whole =
            find_in(clocks, series, (struct trend_window){.from = clocks->window.from, .to = clocks->end});
        growth.continues = is_growing(&whole) && whole.trend.from < growth.trend.to;
        if (growth.continues) growth.until = whole.until, growth.ends = whole.trend.to;
    }
    return growth;
}
