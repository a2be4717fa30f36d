#include "store/samples.h"

#include <math.h>
#include <stdlib.h>

#include "store/tables.h"

enum {
    MOST_RECENT = 100000,   // rows in new_sample
    ROWS_PER_SECOND = 1500, // a busier job's samples are merged before they are written, which bounds the CPU used
};

struct stored_series {
    int id;
    bool of_site;
    size_t old_count;
    bool has_last;
    struct point last; // the latest that was written
};

void samples_add_series(struct samples *samples, const struct row_series *series) {
    if (map_get(&samples->series, (uint64_t)series->id)) return;
    struct stored_series *stored = xcalloc(1, sizeof *stored);
    *stored = (struct stored_series){.id = series->id, .of_site = series->site != 0};
    map_set(&samples->series, (uint64_t)series->id, (uintptr_t)stored);
}

static void insert(struct database *database, sqlite3_stmt *statement, int series, const struct point *point) {
    sqlite3_bind_int(statement, 1, series);
    sqlite3_bind_double(statement, 2, point->time);
    sqlite3_bind_double(statement, 3, point->value);
    sqlite3_bind_double(statement, 4, point->low < point->value ? point->low : NAN); // NULL takes no room
    sqlite3_bind_double(statement, 5, point->high > point->value ? point->high : NAN);
    database_step(database, statement);
}

static void load_old(struct database *database, int series, point_list *points) {
    sqlite3_stmt *select = database_statement(database, "SELECT * FROM old_sample WHERE series = ? ORDER BY time");
    sqlite3_bind_int(select, 1, series);
    while (database_step(database, select)) {
        struct row_sample sample = column_sample(select);
        struct point point;
        if (point_of(&sample, &point)) points_add(points, point);
    }
}

static bool same_point(const struct point *a, const struct point *b) {
    return a->time == b->time && a->value == b->value && a->low == b->low && a->high == b->high;
}

// Thinning leaves most points as they were, so only the difference is written.
static void store_old(struct database *database, int series, const point_list *before, const point_list *after) {
    sqlite3_stmt *replace = database_statement(database, "REPLACE INTO old_sample VALUES (?, ?, ?, ?, ?)");
    sqlite3_stmt *drop = database_statement(database, "DELETE FROM old_sample WHERE series = ? AND time = ?");
    size_t old = 0;
    for (size_t i = 0; i < after->count; i++) {
        const struct point *point = &after->items[i];
        for (; old < before->count && before->items[old].time < point->time; old++) {
            sqlite3_bind_int(drop, 1, series);
            sqlite3_bind_double(drop, 2, before->items[old].time);
            database_step(database, drop);
        }
        if (old == before->count || !same_point(&before->items[old++], point)) insert(database, replace, series, point);
    }
}

static void settle(struct samples *samples, struct database *database, struct stored_series *series,
                   const point_list *recent) {
    point_list before = {0}, after = {0};
    load_old(database, series->id, &before);
    for (size_t i = 0; i < before.count; i++) points_add(&after, before.items[i]);
    for (size_t i = 0; i < recent->count; i++) points_add(&after, recent->items[i]);
    points_thin(&after, allowance_limit(&samples->allowance, series->of_site));
    store_old(database, series->id, &before, &after);
    samples->allowance.points += after.count - series->old_count;
    series->old_count = after.count;
    free(before.items);
    free(after.items);
}

static int by_series(const void *a, const void *b) {
    int first = ((const struct track *)a)->series, second = ((const struct track *)b)->series;
    return (first > second) - (first < second);
}

static void settle_all(struct samples *samples, struct database *database) {
    database_run(database, "DELETE FROM new_sample", 0);
    struct track *tracks = samples->recent.list.items;
    qsort(tracks, samples->recent.list.count, sizeof *tracks, by_series); // each page is then visited once
    for (size_t i = 0; i < samples->recent.list.count; i++) {
        struct stored_series *series = map_get_pointer(&samples->series, (uint64_t)tracks[i].series);
        if (series) settle(samples, database, series, &tracks[i].points);
    }
    tracks_free(&samples->recent);
    samples->recent_count = 0;

    while (allowance_tighten(&samples->allowance)) {
        for (size_t i = 0; i < samples->series.capacity; i++) {
            struct stored_series *series = map_pointer_at(&samples->series, i);
            if (series && series->old_count > allowance_limit(&samples->allowance, series->of_site))
                settle(samples, database, series, &(point_list){0});
        }
    }
}

static size_t rows_for_each(const struct tracks *tracks) {
    double seconds = 1;
    for (size_t i = 0; i < tracks->list.count; i++) {
        const point_list *points = &tracks->list.items[i].points;
        seconds = fmax(seconds, points->items[points->count - 1].time - points->items[0].time);
    }
    return (size_t)fmax(1, seconds * ROWS_PER_SECOND / (double)tracks->list.count);
}

static void append(struct samples *samples, struct database *database, struct stored_series *series,
                   const point_list *points, size_t limit) {
    // Thinning starts from the last point written, as that value held until the first of these.
    point_list *rows = &samples->scratch;
    rows->count = 0;
    if (series->has_last) points_add(rows, series->last);
    size_t first = series->has_last && points->items[0].time > series->last.time;
    for (size_t i = 0; i < points->count; i++) points_add(rows, points->items[i]);
    points_thin(rows, limit + 1);
    series->last = rows->items[rows->count - 1];
    series->has_last = true;

    sqlite3_stmt *statement = database_statement(database, "INSERT INTO new_sample VALUES (?, ?, ?, ?, ?)");
    point_list *copy = tracks_points(&samples->recent, series->id);
    for (size_t i = first; i < rows->count; i++) {
        insert(database, statement, series->id, &rows->items[i]);
        points_add(copy, rows->items[i]);
    }
    samples->recent_count += rows->count - first;
}

void samples_append(struct samples *samples, struct database *database, const struct tracks *tracks) {
    size_t limit = tracks->list.count ? rows_for_each(tracks) : 0;
    for (size_t i = 0; i < tracks->list.count; i++) {
        const struct track *track = &tracks->list.items[i];
        struct stored_series *series = map_get_pointer(&samples->series, (uint64_t)track->series);
        if (series) append(samples, database, series, &track->points, limit);
        if (samples->recent_count >= MOST_RECENT) settle_all(samples, database);
    }
}

void samples_forget_process(struct samples *samples, struct database *database, int process) {
    sqlite3_stmt *select = database_statement(database, "SELECT id FROM series WHERE process = ?");
    sqlite3_bind_int(select, 1, process);
    while (database_step(database, select)) {
        int id = sqlite3_column_int(select, 0);
        struct stored_series *series = map_get_pointer(&samples->series, (uint64_t)id);
        if (!series) continue;
        if (series->old_count) database_run(database, "DELETE FROM old_sample WHERE series = ?", id);
        allowance_release(&samples->allowance, series->old_count);
        map_set(&samples->series, (uint64_t)id, 0);
        free(series);
    }
}

void samples_free(struct samples *samples) {
    for (size_t i = 0; i < samples->series.capacity; i++) free(map_pointer_at(&samples->series, i));
    map_free(&samples->series);
    tracks_free(&samples->recent);
    free(samples->scratch.items);
}
