// Takes in series and their samples, within the budget of points.
#include <stdlib.h>

#include "base/strings.h"
#include "model/index.h"
#include "schema/names.h"
#include "schema/names_heap.h"

static void attach_to_holder(struct series *series, struct holder *holder) {
    enum { MOST_SITES = 256 };
    static const char *const METRICS[RESOURCE_COUNT] = RESOURCE_METRICS;
    const char *metric = series->key.metric;
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        if (text_is(metric, METRICS[i])) holder->amounts[i] = series;
    if (text_is(metric, METRIC_HOLDER_ITEMS)) holder->items = series;
    if (text_is(metric, METRIC_HOLDER_LIMIT)) holder->limit = series;
    if (text_is(metric, METRIC_HOLDER_ALIASED)) holder->aliased = series;
    if (text_is(metric, METRIC_HOLDER_SITE) && series->key.site && holder->sites.count < MOST_SITES)
        *LIST_PUSH(&holder->sites) = series;
}

static void attach(struct model *model, struct series *series, struct process_entry *owner, struct site *site,
                   struct loop *loop, struct holder *holder) {
    if (!owner) {
        *LIST_PUSH(&model->series) = series;
    } else if (holder) {
        *LIST_PUSH(&owner->site_series) = series;
        attach_to_holder(series, holder);
    } else if (loop) {
        *LIST_PUSH(&owner->site_series) = series;
        if (text_is(series->key.metric, METRIC_LOOP_TURNS)) loop->turns = series;
    } else if (!site) {
        *LIST_PUSH(&owner->process.series) = series;
    } else {
        *LIST_PUSH(&owner->site_series) = series;
        if (text_is(series->key.metric, METRIC_SITE_BYTES)) site->bytes = series;
        if (text_is(series->key.metric, METRIC_SITE_COUNT)) site->count = series;
        if (text_is(series->key.metric, METRIC_SITE_CREATED)) site->created = series;
    }
}

void put_series(struct model *model, const struct row_series *row) {
    struct site_entry *site = entry_of(&model->index->sites, row->site);
    int process = site ? site->site.row.process : row->process;
    struct process_entry *owner = entry_of(&model->index->processes, process);
    if (row->id <= 0 || !row->metric || (row->site && !site) || (process && !owner)) return;
    struct loop *loop = entry_of(&model->index->loops, row->loop);
    if (row->loop && (!loop || loop->row.process != process)) return;
    struct holder *holder = entry_of(&model->index->holders, row->holder);
    if (row->holder && (!holder || holder->row.process != process)) return;
    if (row->device != known_device(row->device) || entry_of(&model->index->series, row->id)) return;

    size_t size = strlen(row->metric) + 1;
    struct series_entry *entry = xcalloc(1, sizeof *entry + size);
    entry->series.key =
        (struct row_series){row->id, process, row->site, row->device, entry->metric, row->loop, row->holder};
    memcpy(entry->metric, row->metric, size);
    set_entry(&model->index->series, row->id, entry);
    attach(model, &entry->series, owner, site ? &site->site : NULL, loop, holder);
}

// Thins to below the limit, so that the work is spread over many samples.
static void keep_to_limit(struct allowance *allowance, struct series *series) {
    point_list *points = &series->points;
    size_t limit = allowance_limit(allowance, series->key.site != 0), before = points->count;
    if (before <= limit) return;
    points_thin(points, limit - limit / 8);
    allowance->points -= before - points->count;
    if (points->capacity > limit + 1) {
        points->capacity = limit + 1;
        points->items = xrealloc(points->items, points->capacity, sizeof *points->items);
    }
}

void put_sample(struct model *model, const struct row_sample *sample) {
    struct model_index *index = model->index;
    struct series *series = entry_of(&index->series, sample->series);
    struct point point;
    if (!series || !point_of(sample, &point)) return;
    size_t before = series->points.count;
    points_add(&series->points, point);
    index->allowance.points += series->points.count - before;
    keep_to_limit(&index->allowance, series);

    while (allowance_tighten(&index->allowance))
        for (size_t i = 0; i < index->series.capacity; i++)
            if ((series = map_pointer_at(&index->series, i))) keep_to_limit(&index->allowance, series);
}
