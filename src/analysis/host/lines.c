#include "analysis/host/lines.h"

#include <math.h>
#include <stdlib.h>

#include "base/map.h"
#include "schema/names_host.h"

const struct series *host_series(const struct model *model, const struct process *process, const char *metric) {
    return model_series(model, metric, process ? process->row.id : 0, NO_DEVICE);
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

static double rate_by(enum measure measure, const struct site *site, const struct trend *trend) {
    if (measure == BY_RESIZING) return resizing_rate(site->bytes, trend->from, trend->to);
    return trend_rate_of(trend, measure == BY_BYTES ? site->bytes : site->count);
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
    LIST(struct line_total) lines;
    struct map places; // line key to index + 1
};

static void rank(struct ranking *ranking, const struct model *model, const struct site *site, double amount) {
    if (!(fabs(amount) > 0)) return;
    uint64_t key = stack_line_key(model, site->row.stack), place = map_get(&ranking->places, key);
    bool is_new = place - 1 >= ranking->lines.count;
    struct line_total *line = is_new ? LIST_PUSH(&ranking->lines) : &ranking->lines.items[place - 1];
    if (is_new) map_set(&ranking->places, key, ranking->lines.count);
    line->amount += amount;
    line->most_blocks += fmax(series_high(site->count, 0, INFINITY), 0);
    if (amount > line->site_amount) line->site = site, line->site_amount = amount;
}

static struct top_lines finish(struct ranking *ranking) {
    struct top_lines holders = {0};
    for (size_t i = 0; i < ranking->lines.count; i++) {
        struct line_total line = ranking->lines.items[i];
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

struct top_lines lines_by_growth(const struct model *model, const struct process *process, unsigned kinds,
                                 enum measure measure, const struct trend *trend) {
    struct ranking ranking = {0};
    for (size_t i = 0; i < process->sites.count; i++) {
        const struct site *site = process->sites.items[i];
        if (kinds & KIND_BIT(site->row.kind)) rank(&ranking, model, site, rate_by(measure, site, trend));
    }
    return finish(&ranking);
}

struct top_lines lines_by_size(const struct model *model, const struct process *process, unsigned kinds, double from,
                               double to) {
    struct ranking ranking = {0};
    for (size_t i = 0; i < process->sites.count; i++) {
        const struct site *site = process->sites.items[i];
        if (kinds & KIND_BIT(site->row.kind)) rank(&ranking, model, site, size_of(model, site, from, to));
    }
    return finish(&ranking);
}
