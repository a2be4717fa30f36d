#include "analysis/host/lines.h"

#include <math.h>
#include <stdlib.h>

#include "base/map.h"
#include "schema/names_host.h"

const struct series *host_series(const struct model *model, const struct process *process, const char *metric) {
    return model_series(model, metric, process ? process->row.id : 0, NO_DEVICE);
}

uint64_t holder_key(const struct model *model, const struct site *site) {
    return site ? stack_line_key(model, site->row.stack) : 0;
}

static double floor_between(const struct series *series, double from, double to) {
    return isnan(series_at(series, from)) ? 0 : series_low(series, from, to);
}

// Takes the floor at four times. The median of the three rises keeps one large allocation from passing for growth.
// The start is left out, as small objects and descriptors are only followed once they have been seen to grow; and so
// is the very end, where teardown frees before the kernel notices.
double floor_rate(const struct series *series, double from, double to) {
    static const double FIRST = 0.25, STRIDE = 0.18, WIDTH = 0.14;
    double span = to - from, floors[4];
    if (!series || !(span > 0)) return 0;
    for (int i = 0; i < 4; i++) {
        double start = from + (FIRST + STRIDE * i) * span;
        floors[i] = floor_between(series, start, start + WIDTH * span);
    }
    double a = floors[1] - floors[0], b = floors[2] - floors[1], c = floors[3] - floors[2];
    double median = fmax(fmin(a, b), fmin(fmax(a, b), c)), mean = (a + b + c) / 3;
    return (fabs(mean - median) <= fabs(median) / 2 ? mean : median) / (STRIDE * span);
}

static double resizing_rate(const struct series *series, double from, double to) {
    if (!series) return 0;
    double start = fmax(series_at(series, from), 0), record = start;
    int rises = 0;
    for (size_t i = series_count_to(series, from); i < series_count_to(series, to); i++) {
        if (series->points.items[i].value <= 1.05 * record) continue;
        record = series->points.items[i].value;
        rises++;
    }
    bool is_held = series_mean(series, (from + 3 * to) / 4, to) >= record / 3;
    return rises >= 3 && is_held ? (record - start) / (to - from) : 0;
}

static double rate_by(enum measure measure, const struct site *site, double from, double to) {
    if (measure == BY_RESIZING) return resizing_rate(site->bytes, from, to);
    return floor_rate(measure == BY_BYTES ? site->bytes : site->count, from, to);
}

// Small objects drop out of their sites when sampling stops, so what a site once held is believed as far as the arenas
// still bear it out.
static double size_of(const struct model *model, const struct site *site, double from, double to) {
    double size = series_high(site->bytes, from, to);
    if (site->row.kind != SITE_PYTHON_OBJECTS) return size;
    const struct series *arenas = model_series(model, METRIC_PYTHON_ARENAS, site->row.process, NO_DEVICE);
    double earlier = series_high(site->bytes, 0, to), room = series_at(arenas, from);
    return earlier <= 1.25 * room ? fmax(size, fmin(earlier, room)) : size;
}

struct ranking {
    LIST(struct holder) lines;
    struct map places; // line key to index + 1
};

static void rank(struct ranking *ranking, const struct model *model, const struct site *site, double amount) {
    if (!(fabs(amount) > 0)) return;
    uint64_t key = holder_key(model, site), place = map_get(&ranking->places, key);
    bool is_new = place - 1 >= ranking->lines.count;
    struct holder *line = is_new ? LIST_PUSH(&ranking->lines) : &ranking->lines.items[place - 1];
    if (is_new) map_set(&ranking->places, key, ranking->lines.count);
    line->amount += amount;
    line->most_blocks += fmax(series_high(site->count, 0, INFINITY), 0);
    if (amount > line->site_amount) line->site = site, line->site_amount = amount;
}

static struct holders finish(struct ranking *ranking) {
    struct holders holders = {0};
    for (size_t i = 0; i < ranking->lines.count; i++) {
        struct holder line = ranking->lines.items[i];
        holders.total += line.amount;
        if (line.amount > holders.first.amount) {
            holders.second = holders.first;
            holders.first = line;
        } else if (line.amount > holders.second.amount) {
            holders.second = line;
        }
    }
    free(ranking->lines.items);
    map_free(&ranking->places);
    return holders;
}

struct holders holders_by_growth(const struct model *model, const struct process *process, unsigned kinds,
                                 enum measure measure, double from, double to) {
    struct ranking ranking = {0};
    for (size_t i = 0; i < process->sites.count; i++) {
        const struct site *site = process->sites.items[i];
        if (kinds & KIND_BIT(site->row.kind)) rank(&ranking, model, site, rate_by(measure, site, from, to));
    }
    return finish(&ranking);
}

struct holders holders_by_size(const struct model *model, const struct process *process, unsigned kinds, double from,
                               double to) {
    struct ranking ranking = {0};
    for (size_t i = 0; i < process->sites.count; i++) {
        const struct site *site = process->sites.items[i];
        if (kinds & KIND_BIT(site->row.kind)) rank(&ranking, model, site, size_of(model, site, from, to));
    }
    return finish(&ranking);
}
