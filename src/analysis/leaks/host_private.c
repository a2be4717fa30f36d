// Growth in a process's own memory. The kernel's figure says whether it grows; the samples say why and where.
#include <math.h>

#include "analysis/leaks/leak.h"
#include "analysis/stacks.h"
#include "base/units.h"
#include "schema/names.h"
#include "schema/names_host.h"

static const double LEAST_BYTES = 4 * MIB, LEAST_UNEXPLAINED_BYTES = 32 * MIB, LEAST_THREADS = 16, LEAST_BLOCKS = 6;
static const double MOST_BYTES_PER_THREAD = 2 * MIB, LONGEST_SETTLING_SECONDS = 600;
static const double BLOCKS_TO_TRUST = 200;        // so many samples give a line's bytes to within a tenth
static const double EXPLAINS = 0.4, HINTS = 0.02; // shares of the growth
static const double BYTES_PER_NEW_STACK = 0.75 * MIB, LEAST_NEW_STACKS = 10;
static const double LEAST_COPIED_BYTES = 24 * MIB, LEAST_COPIED_BYTES_ONCE_LEVEL = 96 * MIB;

// A leak comes from the same few stacks again and again. Importing and compiling keep a little at ever new ones.
static bool is_running_new_code(const struct model *model, const struct leak_part *part) {
    const struct series *stacks = host_series(model, part->process, METRIC_HOST_STACKS);
    const struct trend *trend = &part->growth.trend;
    const struct site *site = part->lines.first.site;
    bool imports = (site && stack_is_importing(model_stack(model, site->row.stack))) ||
                   main_thread_share(model, part->process, (struct span){trend->from, trend->to}, TAG(IMPORT)) > 0.5;
    if (imports && part->growth.clock.kind != BY_STEPS) return true;
    enum { FIRST = TREND_MARKS / 4, STRIDE = 3 }; // a leak's own stacks are new at first too
    double fresh = 0, before = NAN;
    for (int i = FIRST; i + STRIDE < TREND_MARKS; i += STRIDE) {
        double mean = series_mean(stacks, trend->marks[i], trend->marks[i + STRIDE]);
        fresh += fmax(mean - before, 0); // it falls when small objects stop being sampled
        before = mean;
    }
    // A leak of large structures, such as figures, has many stacks too, but one line of the script makes most of it.
    bool has_line = part->lines.first.amount >= EXPLAINS * trend->slope;
    return fresh >= LEAST_NEW_STACKS && fresh * (has_line ? 1 : 4) * BYTES_PER_NEW_STACK >= 0.6 * trend->growth;
}

// Threads' stacks come from inside the C library, where no hook sees them.
static bool is_in_threads(const struct model *model, const struct leak_part *part) {
    double threads = host_part_rate(model, part, METRIC_THREADS) * part_seconds(part);
    bool has_line = part->lines.first.amount >= EXPLAINS * part->bytes_per_second && part->lines.first.site->row.stack;
    return threads >= LEAST_THREADS && part_bytes(part) <= threads * MOST_BYTES_PER_THREAD && !has_line;
}

// A large block takes several samples to fill, so a few of them make many rises.
static bool is_filling_few_blocks(const struct leak_part *part) {
    struct line_total line = part->lines.first;
    double most = part->growth.clock.kind == BY_STEPS ? LEAST_BLOCKS - 1 : LEAST_BLOCKS;
    return line.site->count && line.most_blocks < most && line.amount >= EXPLAINS * part->bytes_per_second &&
           !(series_last(line.site->created) >= most);
}

static double live_bytes(const struct model *model, const struct leak_part *part, int mark) {
    double time = part->growth.trend.marks[mark];
    return lines_by_size(model, part->process, PRIVATE_KINDS, time, time).total;
}

enum leak_cause host_cause_of_site(const struct site *site) {
    return site->row.kind == SITE_HEAP      ? LEAK_NATIVE_HEAP
           : site->row.kind == SITE_MAPPING ? LEAK_MAPPING
                                            : LEAK_PYTHON_OBJECTS;
}

// Readings are sparse, so they are compared with the whole at their own times.
static bool is_in_regions(const struct model *model, const struct leak_part *part) {
    const struct series *regions = host_series(model, part->process, METRIC_HOST_IN_REGIONS);
    size_t first = series_count_to(regions, part->growth.trend.from),
           end = series_count_to(regions, part->growth.until);
    if (end < first + 2) return false;
    struct point from = regions->points.items[first], to = regions->points.items[end - 1];
    double whole = series_increase(part->series, from.time, to.time);
    return whole >= part->growth.trend.growth / 8 && to.value - from.value >= whole / 2;
}

// The line that was seen most often writing to new pages, if it stands out.
static int writer_of_new_pages(const struct model *model, const struct leak_part *part) {
    const event_list *events = &part->process->events;
    int best = 0, most = 1, all = 0;
    for (size_t i = 0; i < events->count; i++) {
        if (!text_is(events->items[i]->kind, EVENT_NEW_PAGES) || events->items[i]->time < part->growth.trend.from)
            continue;
        int count = 0;
        for (size_t j = i; j < events->count; j++)
            count += text_is(events->items[j]->kind, EVENT_NEW_PAGES) &&
                     stack_line_key(model, events->items[j]->stack) == stack_line_key(model, events->items[i]->stack);
        if (count > most) most = count, best = events->items[i]->stack;
        all++;
    }
    return most >= EXPLAINS * all ? best : 0;
}

// No line's live blocks account for the growth.
static enum excuse explain_otherwise(const struct model *model, struct leak_part *part) {
    const struct trend *trend = &part->growth.trend;
    const struct series *writable = host_series(model, part->process, METRIC_HOST_WRITABLE);
    double mapped = series_high(writable, trend->marks[TREND_MARKS / 2], trend->to) -
                    series_high(writable, trend->from, trend->marks[TREND_MARKS / 4]);
    if (mapped < trend->growth / 4) return EXCUSE_FILLING;
    if (part->lines.first.amount < HINTS * trend->slope) part->lines = (struct top_lines){0};
    if (host_part_rate(model, part, METRIC_PYTHON_ARENAS) >= EXPLAINS * trend->slope && !part->lines.first.site) {
        part->cause = LEAK_PYTHON_OBJECTS;
        return EXCUSE_NONE;
    }
    double live = fmin(live_bytes(model, part, TREND_MARKS - 4), live_bytes(model, part, TREND_MARKS - 2)) -
                  live_bytes(model, part, 0);
    if (live > trend->growth / 2) return EXCUSE_FILLING; // live after all, but made at once and not step by step
    if (part->process->row.hooked) part->cause = LEAK_RETENTION;
    // A heap takes a long time to settle. That of a data loader's worker creeps up by megabytes a second at first.
    bool is_settling = trend->growth < trend->start_value / 3 && part->process->row.hooked &&
                       trend_seconds(trend) < LONGEST_SETTLING_SECONDS;
    return is_settling || trend->growth < LEAST_UNEXPLAINED_BYTES ? EXCUSE_SETTLING : EXCUSE_NONE;
}

// The kernel's figure can hide a leak whose own line rises cleanly. Large temporaries drown it, or a heap that is still
// settling makes the sum seem to slow.
static bool find_by_its_line(const struct clocks *clocks, const struct series *whole, struct leak_part *part) {
    for (size_t i = 0; i < clocks->list.count; i++) {
        const struct clock *clock = &clocks->list.items[i];
        if (i && clock->kind != BY_SECONDS) continue;
        struct trend span = clock->kind == BY_STEPS
                                ? trend_over(clock->stage.from, fmin(clock->stage.to, clocks->window.to))
                                : trend_over(clocks->window.from, clocks->window.to);
        struct top_lines lines = lines_by_growth(clocks->model, clocks->process, PRIVATE_KINDS, BY_BYTES, &span);
        if (!lines.first.site || lines.first.most_blocks < 4 * LEAST_BLOCKS ||
            !host_part_of(clocks, host_cause_of_site(lines.first.site), lines.first.site->bytes, LEAST_BYTES, part))
            continue;
        const struct trend *trend = &part->growth.trend;
        double middle = trend->marks[TREND_MARKS / 2];
        double noise = series_high(whole, middle, trend->to) - series_low(whole, middle, trend->to);
        double rise = series_mean(whole, middle, trend->to) - series_mean(whole, trend->from, middle);
        part->lines = lines_by_growth(clocks->model, clocks->process, PRIVATE_KINDS, BY_BYTES, trend);
        bool is_drowned = noise >= 1.5 * trend->growth && rise >= trend->growth / 8;
        bool is_outgrown = part->growth.clock.kind == BY_STEPS && clock->kind == BY_STEPS &&
                           trend_seconds(trend) >= trend_seconds(&span) * 3 / 4 && rise >= trend->growth / 2;
        if ((is_drowned || is_outgrown) && !is_running_new_code(clocks->model, part)) return true;
    }
    return false;
}

static enum excuse explain(const struct model *model, struct leak_part *part) {
    const struct trend *trend = &part->growth.trend;
    part->lines = lines_by_growth(model, part->process, PRIVATE_KINDS, BY_BYTES, trend);
    if (is_running_new_code(model, part)) return EXCUSE_NEW_CODE;
    if (is_in_threads(model, part)) {
        part->cause = LEAK_THREADS;
        part->lines = lines_by_growth(model, part->process, KIND_BIT(SITE_THREAD), BY_COUNT, trend);
        return EXCUSE_NONE;
    }
    // A new region is one large mapping now and then, which must not be taken for the leak.
    if (is_in_regions(model, part) &&
        lines_by_growth(model, part->process, PRIVATE_KINDS & ~KIND_BIT(SITE_MAPPING), BY_BYTES, trend).total <
            EXPLAINS * trend->slope) {
        part->cause = LEAK_IN_REGION;
        part->lines = (struct top_lines){0};
        part->stack = writer_of_new_pages(model, part);
        return EXCUSE_NONE;
    }
    if (part->lines.total < EXPLAINS * trend->slope) {
        struct top_lines resized = lines_by_growth(model, part->process, PRIVATE_KINDS, BY_RESIZING, trend);
        if (resized.first.amount < EXPLAINS * trend->slope) return explain_otherwise(model, part);
        part->lines = resized;
    }
    if (!part->lines.first.site) return EXCUSE_TINY;
    part->cause = host_cause_of_site(part->lines.first.site);
    if (part->cause == LEAK_NATIVE_HEAP && part->lines.first.most_blocks >= BLOCKS_TO_TRUST)
        part->overhead = fmax(trend->slope - part->lines.total, 0);
    return is_filling_few_blocks(part) ? EXCUSE_FILLING : EXCUSE_NONE;
}

bool find_private_part(const struct clocks *clocks, struct leak_part *part) {
    const struct series *series = host_series(clocks->model, clocks->process, METRIC_HOST_ANONYMOUS);
    struct clocks lenient = *clocks;
    lenient.window.may_slow = !clocks->has_calls;
    if (!host_part_of(&lenient, LEAK_UNKNOWN, series, LEAST_BYTES, part)) return find_by_its_line(clocks, series, part);
    part->excuse = explain(clocks->model, part);
    return true;
}

// Copying stops once every page has been copied, but the memory stays wasted. So unlike a cache, it counts though it
// has levelled off, provided that it went on bit by bit.
static bool has_copied_gradually(struct leak_part *part) {
    const struct series *series = part->series;
    if (part->growth.trend.shape != TREND_LEVELLED) return false;
    const struct point *first = series->points.items, *end = first;
    double growth = 0.8 * (series_high(series, first->time, INFINITY) - first->value);
    while (end + 1 < first + series->points.count && end->value < first->value + growth) end++;
    growth = end->value - first->value;
    struct trend *trend = &part->growth.trend;
    *trend = trend_over(first->time, end->time);
    trend->shape = TREND_GROWING;
    trend->start_value = first->value;
    trend->growth = growth;
    part->bytes_per_second = trend->slope = growth / trend_seconds(trend);
    part->growth.clock = (struct clock){.kind = BY_SECONDS};
    return end - first >= 4 && series_at(series, trend->marks[TREND_MARKS / 2]) - first->value > growth / 4 &&
           growth >= LEAST_COPIED_BYTES_ONCE_LEVEL;
}

// A forked worker's private pages grow while its resident size does not, and by no more than it inherited.
bool find_copied_part(const struct clocks *clocks, struct leak_part *part) {
    const struct model *model = clocks->model;
    const struct series *whole = host_series(model, clocks->process, METRIC_HOST_ANONYMOUS);
    if (model_fact_number(model, clocks->process->row.id, FACT_FORKED) != 1 || !whole || !whole->points.count)
        return false;
    const struct series *private = host_series(model, clocks->process, METRIC_HOST_PRIVATE);
    if (!host_part_of(clocks, LEAK_COPY_ON_WRITE, private, LEAST_COPIED_BYTES, part) && !has_copied_gradually(part))
        return false;
    const struct trend *trend = &part->growth.trend;
    double fresh = or_zero(host_part_rate(model, part, METRIC_HOST_ANONYMOUS)) +
                   or_zero(host_part_rate(model, part, METRIC_HOST_SHARED));
    // New memory that comes in a few jumps has no rate.
    fresh = fmax(fresh, (series_at(whole, trend->to) - series_at(whole, trend->from)) / trend_seconds(trend));
    return fresh <= trend->slope / 2 && trend->growth <= 1.25 * whole->points.items[0].value;
}
