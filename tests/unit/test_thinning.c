#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/map.h"
#include "schema/names.h"
#include "support/run_builder.h"

#include <cmocka.h>

enum { SAMPLES = 5000 };

// Bursts and long silences, with values of either sign.
static point_list random_points(uint64_t seed) {
    point_list points = {0};
    double time = 0;
    for (uint64_t i = 0; i < SAMPLES; i++) {
        uint64_t chance = hash_number(seed, i);
        double value = (double)(chance >> 40) - 1e6;
        time += chance % 500 ? 0.1 : 300;
        points_add(&points, (struct point){time, value, value - (double)(chance % 7), value + (double)(chance % 5)});
    }
    return points;
}

static void merged_points_cover_their_intervals_exactly(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 50; seed++) {
        point_list all = random_points(seed), thin = {0};
        size_t limit = 2 + seed * seed / 4;
        for (size_t i = 0; i < all.count; i++) {
            points_add(&thin, all.items[i]);
            if (thin.count > limit + seed) points_thin(&thin, limit);
        }
        points_thin(&thin, limit);
        assert_int_equal(thin.count, limit);
        assert_memory_equal(thin.items, all.items, sizeof(struct point));

        struct series whole = {.points = all};
        for (size_t i = 1; i < thin.count; i++) {
            struct point point = thin.items[i];
            double since = thin.items[i - 1].time;
            size_t place = series_count_to(&whole, point.time);
            assert_true(point.value == series_at(&whole, point.time));
            if (place - series_count_to(&whole, since) == 1)
                assert_memory_equal(&point, &all.items[place - 1], sizeof point);
            else
                assert_true(point.low == series_low(&whole, since, point.time) &&
                            point.high == series_high(&whole, since, point.time));
        }
        free(all.items);
        free(thin.items);
    }
}

static void old_points_are_spread_evenly_and_the_latest_are_whole(void **state) {
    (void)state;
    struct run_builder run = run_new();
    add_ramp(&run, process_series(&run, "metric", 0, NO_DEVICE), 0, 36000, 0, 1);
    const point_list *points = &run.model->series.items[0]->points;
    assert_in_range(points->count, MOST_SERIES_POINTS * 3 / 4, MOST_SERIES_POINTS);
    for (size_t i = 1; i < points->count; i++) {
        double gap = points->items[i].time - points->items[i - 1].time;
        assert_true(gap < (i > points->count - 100 ? 0.11 : 70));
    }
    model_free(run.model);
}

static void many_series_share_one_budget(void **state) {
    (void)state;
    enum { SITES = 2000, TICKS = 400 };
    struct run_builder run = run_new();
    int process = add_process(&run, "job", 0);
    for (int i = 0; i < SITES; i++) site_series(&run, add_site(&run, process, SITE_TENSOR, 0, 0), METRIC_SITE_BYTES);
    for (int tick = 0; tick < TICKS; tick++)
        for (int series = 1; series <= SITES; series++) add_sample(&run, series, tick, tick == 77 ? 9 : 1);
    size_t total = 0;
    for (int site = 1; site <= SITES; site++) {
        total += model_site(run.model, site)->bytes->points.count;
        assert_true(series_high(model_site(run.model, site)->bytes, 0, TICKS) == 9);
    }
    assert_in_range(total, POINT_BUDGET / 2, POINT_BUDGET);
    model_free(run.model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merged_points_cover_their_intervals_exactly),
        cmocka_unit_test(old_points_are_spread_evenly_and_the_latest_are_whole),
        cmocka_unit_test(many_series_share_one_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
