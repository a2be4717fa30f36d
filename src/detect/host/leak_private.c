// Growth in a process's own memory. The kernel's figure says whether it grows; the samples only say why and where.
#include <math.h>

#include "base/units.h"
#include "detect/host/leak.h"
#include "store/names.h"
#include "store/names_host.h"

static const double LEAST_BYTES = 4 * MIB, LEAST_UNEXPLAINED_BYTES = 32 * MIB, LEAST_THREADS = 16, LEAST_BLOCKS = 6;
static const double EXPLAINS = 0.4, HINTS = 0.02; // shares of the growth
static const double LONGEST_WARM_UP_SECONDS = 600, WARM_UP_BYTES_PER_STACK = 0.75 * MIB, LEAST_NEW_STACKS = 10;
static const double LEAST_COPIED_BYTES = 24 * MIB, LEAST_COPIED_BYTES_ONCE_LEVEL = 96 * MIB;

static double rate_of(const struct model *model, const struct leak *leak, const char *metric) {
    return floor_rate(host_series(model, leak->process, metric), leak->trend.from, leak->trend.to);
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
    return trend->to - trend->from < LONGEST_WARM_UP_SECONDS && fresh >= LEAST_NEW_STACKS &&
           fresh * WARM_UP_BYTES_PER_STACK >= trend->slope * part * (PARTS - FIRST_PART - 1);
}

// Threads' stacks come from inside the C library, where no hook sees them.
static bool is_in_threads(const struct model *model, const struct leak *leak) {
    double threads = rate_of(model, leak, METRIC_THREADS) * (leak->trend.to - leak->trend.from);
    bool has_line =
        leak->holders.first.amount >= EXPLAINS * leak->trend.slope && holder_key(model, leak->holders.first.site);
    return threads >= LEAST_THREADS && !has_line;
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
    struct verdict *verdict = search->inquiry->verdict;
    if (leak->bytes < 16 * LEAST_BYTES || !isnan(search->until)) return;
    verdict_say(verdict, &verdict->cleared,
                "%s grows only by writing to memory that it allocated earlier, so the growth will stop",
                leak->process->row.name);
}

// No line's live blocks account for the growth.
static bool explain_otherwise(const struct leak_search *search, struct leak *leak) {
    const struct model *model = search->inquiry->model;
    const struct trend *trend = &leak->trend;
    const struct series *writable = host_series(model, leak->process, METRIC_HOST_WRITABLE);
    double mapped = series_high(writable, (trend->from + trend->to) / 2, trend->to) -
                    series_high(writable, trend->from, trend->from + (trend->to - trend->from) / 4);
    if (mapped < trend->growth / 4) {
        say_filling(search, leak);
        return false;
    }

    bool in_arenas = rate_of(model, leak, METRIC_PYTHON_ARENAS) >= EXPLAINS * trend->slope;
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

bool find_private_leak(const struct leak_search *search, const struct process *process, struct leak *leak) {
    const struct model *model = search->inquiry->model;
    const struct series *series = host_series(model, process, METRIC_HOST_ANONYMOUS);
    struct trend trend = leak_trend(search, process, series);
    if (!leak_has_grown(search, &trend, LEAST_BYTES)) return false;
    *leak = leak_of_bytes(LEAK_UNKNOWN, process, series, trend);
    if (is_running_new_code(model, leak)) return false;
    leak->holders = holders_by_growth(model, process, PRIVATE_KINDS, BY_BYTES, trend.from, trend.to);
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
    return !is_few_blocks(leak);
}

// The last time at which the series was still below nearly all of its rise.
static double end_of_rise(const struct series *series) {
    const struct point *points = series->points.items;
    double first = points[0].value, top = series_high(series, points[0].time, INFINITY);
    size_t at = 0;
    while (at + 1 < series->points.count && points[at].value < first + 0.8 * (top - first)) at++;
    return points[at].time;
}

// Copying stops once every page has been copied, but the memory stays wasted. So unlike a cache, it counts though it
// has levelled off, provided that it went on step by step.
static struct trend trend_of_copying(const struct leak_search *search, const struct process *process,
                                     const struct series *series) {
    struct trend trend = leak_trend(search, process, series);
    if (trend.shape != TREND_LEVELLED) return trend;
    double from = series->points.items[0].time, to = end_of_rise(series);
    double start = series_at(series, from), growth = series_at(series, to) - start;
    int steps = (int)series_count_to(series, to) - 1;
    bool is_gradual = steps >= 4 && series_at(series, (from + to) / 2) - start > growth / 4;
    if (!is_gradual || growth < LEAST_COPIED_BYTES_ONCE_LEVEL) return trend;
    return (struct trend){TREND_GROWING,    from,          to, start, .slope = growth / (to - from),
                          .growth = growth, .steps = steps};
}

bool find_copy_on_write(const struct leak_search *search, const struct process *process, struct leak *leak) {
    const struct model *model = search->inquiry->model;
    if (model_fact_number(model, process->row.id, FACT_FORKED) != 1) return false;
    const struct series *series = host_series(model, process, METRIC_HOST_PRIVATE);
    struct trend trend = trend_of_copying(search, process, series);
    if (trend.shape != TREND_GROWING || trend.to - trend.from < search->least_seconds / 2) return false;
    *leak = leak_of_bytes(LEAK_COPY_ON_WRITE, process, series, trend);
    double fresh =
        fmax(rate_of(model, leak, METRIC_HOST_ANONYMOUS), 0) + fmax(rate_of(model, leak, METRIC_HOST_SHARED), 0);
    if (fresh > trend.slope / 2) return false;
    return trend.growth >= LEAST_COPIED_BYTES;
}
