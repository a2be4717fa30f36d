// Copy-on-write: a forked worker's private pages grow while its resident size does not.
#include <math.h>

#include "analysis/host/leak.h"
#include "base/units.h"
#include "schema/names_host.h"

static const double LEAST_COPIED_BYTES = 24 * MIB, LEAST_COPIED_BYTES_ONCE_LEVEL = 96 * MIB;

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
    const struct model *model = search->context->model;
    if (model_fact_number(model, process->row.id, FACT_FORKED) != 1) return false;
    const struct series *series = host_series(model, process, METRIC_HOST_PRIVATE);
    struct trend trend = trend_of_copying(search, process, series);
    if (trend.shape != TREND_GROWING || trend.to - trend.from < search->least_seconds / 2) return false;
    *leak = leak_of_bytes(LEAK_COPY_ON_WRITE, process, series, trend);
    double fresh =
        fmax(leak_rate(model, leak, METRIC_HOST_ANONYMOUS), 0) + fmax(leak_rate(model, leak, METRIC_HOST_SHARED), 0);
    if (fresh > trend.slope / 2) return false;
    return trend.growth >= LEAST_COPIED_BYTES;
}
