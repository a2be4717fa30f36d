#include "store/batch.h"

#include <stdlib.h>

point_list *tracks_points(struct tracks *tracks, int series) {
    size_t place = map_get(&tracks->places, (uint64_t)series);
    if (!place) {
        LIST_PUSH(&tracks->list)->series = series;
        place = tracks->list.count;
        map_set(&tracks->places, (uint64_t)series, place);
    }
    return &tracks->list.items[place - 1].points;
}

void tracks_free(struct tracks *tracks) {
    for (size_t i = 0; i < tracks->list.count; i++) free(tracks->list.items[i].points.items);
    free(tracks->list.items);
    map_free(&tracks->places);
    *tracks = (struct tracks){0};
}

static void add_sample(struct tracks *samples, const struct row_sample *sample) {
    struct point point;
    if (!point_of(sample, &point)) return;
    point_list *points = tracks_points(samples, sample->series);
    points_add(points, point);
    // Only while the file system keeps the writer waiting do samples pile up this far.
    size_t share = POINT_BUDGET / 4 / samples->list.count + FEWEST_SERIES_POINTS;
    if (points->count > 2 * share) points_thin(points, share);
}

void batch_add(struct batch *batch, const struct row *row) {
    if (row->kind == ROW_SAMPLE)
        add_sample(&batch->samples, &row->sample);
    else if (row->kind != ROW_CLOCK)
        *LIST_PUSH(&batch->rows) = row_clone(row);
    else if (is_time(row->clock))
        batch->clock = row->clock;
}

void batch_free(struct batch *batch) {
    for (size_t i = 0; i < batch->rows.count; i++) free(batch->rows.items[i]);
    free((void *)batch->rows.items);
    tracks_free(&batch->samples);
    *batch = (struct batch){0};
}
