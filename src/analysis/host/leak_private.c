// Growth in a process's own memory. The kernel's figure says whether it grows; the samples say why and where.
#include <math.h>

#include "analysis/host/leak.h"
#include "base/strings.h"
#include "base/units.h"
#include "schema/names.h"
#include "schema/names_host.h"

static const double LEAST_BYTES = 4 * MIB, LEAST_UNEXPLAINED_BYTES = 32 * MIB, LEAST_THREADS = 16, LEAST_BLOCKS = 6;
static const double MOST_BYTES_PER_THREAD = 2 * MIB;
static const double EXPLAINS = 0.4, HINTS = 0.02; // shares of the growth
static const double LONGEST_WARM_UP_SECONDS = 600, WARM_UP_BYTES_PER_STACK = 0.75 * MIB, LEAST_NEW_STACKS = 10;

static bool is_import(const struct model *model, const struct site *site) {
    struct stack stack = model_stack(model, site ? site->row.stack : 0);
    for (size_t i = 0; i < stack.count && !stack.frames[i]->is_user; i++)
        if (text_has(stack.frames[i]->file, "importlib._bootstrap")) return true;
    return false;
}

// A leak comes from the same few stacks again and again. Importing and compiling keep a little at ever new ones.
static bool is_running_new_code(const struct model *model, const struct leak *leak) {
    const struct series *stacks = host_series(model, leak->process, METRIC_HOST_STACKS);
    const struct trend *trend = &leak->trend;
    enum { PARTS = 8, FIRST_PART = 2 }; // a leak's own stacks are new at first too
    double part = (trend->to - trend->from) / PARTS, fresh = 0, before = NAN;
    for (int i = FIRST_PART; i < PARTS; i++) {
        double mean = series_mean(stacks, trend->from + i * part, trend->from + (i + 1) * part);
        fresh += fmax(mean - before, 0); // it falls when small objects stop being sampled
        before = mean;
    }
    if (trend->to - trend->from >= LONGEST_WARM_UP_SECONDS) return false;
    if (is_import(model, leak->holders.first.site)) return true;
    // A leak of large structures, such as figures, has many stacks too, but one line of the script makes most of it.
    bool has_line = leak->holders.first.amount >= EXPLAINS * trend->slope;
    double explained = fresh * (has_line ? WARM_UP_BYTES_PER_STACK : 4 * WARM_UP_BYTES_PER_STACK);
    return fresh >= LEAST_NEW_STACKS && explained >= trend->slope * part * (PARTS - FIRST_PART - 1);
}

// Threads' stacks come from inside the C library, where no hook sees them.
static bool is_in_threads(const struct model *model, const struct leak *leak) {
    double threads = leak_rate(model, leak, METRIC_THREADS) * (leak->trend.to - leak->trend.from);
    bool has_line =
        leak->holders.first.amount >= EXPLAINS * leak->trend.slope && holder_key(model, leak->holders.first.site);
    return threads >= LEAST_THREADS && leak->trend.growth <= threads * MOST_BYTES_PER_THREAD && !has_line;
}

// A large block takes several samples to fill, so a few of them make many steps.
static bool is_few_blocks(const struct leak *leak) {
    struct holder line = leak->holders.first;
    if (!line.site->count || line.most_blocks >= LEAST_BLOCKS || line.amount < EXPLAINS * leak->trend.slope)
        return false;
    bool is_resized = series_last(line.site->created) >= LEAST_BLOCKS;
    return !is_resized;
}

static double live_bytes(const struct model *model, const struct leak *leak, double share_of_span) {
    double time = leak->trend.from + share_of_span * (leak->trend.to - leak->trend.from);
    return holders_by_size(model, leak->process, PRIVATE_KINDS, time, time).total;
}

static enum leak_cause cause_of_site(const struct site *site) {
    return site->row.kind == SITE_HEAP      ? LEAK_NATIVE_HEAP
           : site->row.kind == SITE_MAPPING ? LEAK_MAPPING
                                            : LEAK_PYTHON_OBJECTS;
}

static void say_filling(const struct leak_search *search, const struct leak *leak) {
    struct verdict *verdict = search->context->verdict;
    if (leak->bytes < 16 * LEAST_BYTES || !isnan(search->until)) return;
    verdict_say(verdict, &verdict->cleared,
                "%s grows only by writing to memory that it allocated earlier, so the growth will stop",
                leak->process->row.name);
}

// No line's live blocks account for the growth.
static bool explain_otherwise(const struct leak_search *search, struct leak *leak) {
    const struct model *model = search->context->model;
    const struct trend *trend = &leak->trend;
    const struct series *writable = host_series(model, leak->process, METRIC_HOST_WRITABLE);
    double mapped = series_high(writable, (trend->from + trend->to) / 2, trend->to) -
                    series_high(writable, trend->from, trend->from + (trend->to - trend->from) / 4);
    if (mapped < trend->growth / 4) {
        say_filling(search, leak);
        return false;
    }

    bool in_arenas = leak_rate(model, leak, METRIC_PYTHON_ARENAS) >= EXPLAINS * trend->slope;
    if (leak->holders.first.amount < HINTS * trend->slope) leak->holders = (struct holders){0};
    if (in_arenas && !leak->holders.first.site) {
        leak->cause = LEAK_PYTHON_OBJECTS;
        return true;
    }
    double live = fmin(live_bytes(model, leak, 0.85), live_bytes(model, leak, 0.95)) - live_bytes(model, leak, 0);
    if (live > trend->growth / 2) return false; // live after all, but made at once and not step by step
    if (leak->process->row.hooked) leak->cause = LEAK_RETENTION;
    // A heap takes a long time to settle. That of a DataLoader's worker creeps up by megabytes a second at first.
    bool is_settling = trend->to - trend->from < LONGEST_WARM_UP_SECONDS && trend->growth < trend->start_value / 3;
    return !is_settling && trend->growth >= LEAST_UNEXPLAINED_BYTES;
}

// Large temporaries can drown a leak in the kernel's figure, though its own line rises cleanly.
static bool find_leak_in_noise(const struct leak_search *search, const struct process *process,
                               const struct series *whole, struct leak *leak) {
    const struct model *model = search->context->model;
    struct trend_window life = growth_window(search->context, process);
    struct holders holders =
        holders_by_growth(model, process, PRIVATE_KINDS, BY_BYTES, life.from, fmin(life.to, search->end));
    if (!holders.first.site || holders.first.most_blocks < 4 * LEAST_BLOCKS) return false;
    struct trend trend = leak_trend(search, process, holders.first.site->bytes);
    if (!leak_has_grown(search, &trend, LEAST_BYTES)) return false;
    double half = (trend.to - trend.from) / 2, middle = trend.from + half;
    double late = series_mean(whole, middle, trend.to),
           noise = series_high(whole, middle, trend.to) - series_low(whole, middle, trend.to);
    bool whole_rises = late - series_mean(whole, trend.from, middle) >= trend.slope * half / 4;
    *leak = leak_of_bytes(cause_of_site(holders.first.site), process, holders.first.site->bytes, trend);
    leak->holders = holders;
    return noise >= 1.5 * trend.growth && whole_rises && !is_running_new_code(model, leak);
}

// Start-up can happen to lie on one line with the leak that follows it.
static void leave_out_start_up(const struct leak_search *search, struct leak *leak) {
    const struct series *own = leak->holders.first.site->bytes;
    struct trend_window window = {own->points.items[0].time, leak->trend.to, true, true};
    if (window.from < leak->trend.from + (leak->trend.to - leak->trend.from) / 6) return;
    struct trend trend = trend_fit(leak->series, window);
    if (!leak_has_grown(search, &trend, LEAST_BYTES) || fabs(trend.slope / leak->trend.slope - 1) < 0.1) return;
    struct holders holders = leak->holders;
    *leak = leak_of_bytes(leak->cause, leak->process, leak->series, trend);
    leak->holders = holders;
}

// The script used to move on from this line, and has not since the growth began: one long pass, as of a model over a
// larger batch, and not step after step.
static bool is_one_pass(const struct model *model, const struct leak *leak) {
    const struct site *site = leak->holders.first.site;
    const struct frame *line = stack_where(model_stack(model, site->row.stack));
    double left_at = -INFINITY, seconds_there = 0, span = leak->trend.to - leak->trend.from;
    if (!line || !line->is_user || !line->is_python || span > LONGEST_WARM_UP_SECONDS) return false;
    for (size_t i = 0; i < leak->process->activities.count; i++) {
        const struct row_activity *activity = leak->process->activities.items[i];
        const struct frame *where = stack_where(model_stack(model, activity->stack));
        if (!activity->is_main || !where || !where->is_user || activity->from > leak->trend.to) continue;
        if (frames_share_line(where, line))
            seconds_there += activity->seconds;
        else
            left_at = fmax(left_at, activity->to);
    }
    bool was_freed = series_at(site->bytes, left_at) < leak->trend.growth / 20;
    return was_freed && leak->trend.to - left_at > span / 2 && seconds_there > span / 2;
}

bool find_private_leak(const struct leak_search *search, const struct process *process, struct leak *leak) {
    const struct model *model = search->context->model;
    const struct series *series = host_series(model, process, METRIC_HOST_ANONYMOUS);
    struct trend trend = leak_trend(search, process, series);
    if (!leak_has_grown(search, &trend, LEAST_BYTES)) return find_leak_in_noise(search, process, series, leak);
    *leak = leak_of_bytes(LEAK_UNKNOWN, process, series, trend);
    leak->holders = holders_by_growth(model, process, PRIVATE_KINDS, BY_BYTES, trend.from, trend.to);
    if (is_running_new_code(model, leak)) return false;
    if (is_in_threads(model, leak)) {
        leak->cause = LEAK_THREADS;
        leak->holders = holders_by_growth(model, process, KIND_BIT(SITE_THREAD), BY_COUNT, trend.from, trend.to);
        return true;
    }
    if (leak->holders.total < EXPLAINS * trend.slope) {
        struct holders resized = holders_by_growth(model, process, PRIVATE_KINDS, BY_RESIZING, trend.from, trend.to);
        if (resized.first.amount < EXPLAINS * trend.slope) return explain_otherwise(search, leak);
        leak->holders = resized;
    }
    leak->cause = cause_of_site(leak->holders.first.site);
    leave_out_start_up(search, leak);
    return !is_few_blocks(leak) && !is_one_pass(model, leak);
}
