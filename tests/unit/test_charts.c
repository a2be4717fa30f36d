#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "base/strings.h"
#include "report/figures/panel.h"
#include "schema/names.h"
#include "schema/names_nvml.h"
#include "support/run_builder.h"

#include <cmocka.h>

static double *curve_of(struct arena *arena, struct axis axis, const struct point *points, size_t count, double until,
                        enum reading reading) {
    struct series series = {.points = {(struct point *)points, count, count}};
    double *curve = curve_new(arena, axis);
    curve_add(curve, axis, &series, until, reading);
    return curve;
}

static void a_curve_is_unknown_before_its_first_sample_and_zero_after_its_process(void **state) {
    (void)state;
    struct arena arena = {0};
    struct axis axis = axis_even(&arena, 0, 40, 4);
    const struct point points[] = {{15, 8, 8, 8}, {25, 4, 4, 99}};
    double *means = curve_of(&arena, axis, points, 2, 30, READ_MEAN),
           *highs = curve_of(&arena, axis, points, 2, 30, READ_HIGH);
    assert_true(isnan(means[0]) && means[2] == 6 && means[3] == 0);
    assert_true(highs[1] == 8 && highs[2] == 99);
    arena_free(&arena);
}

static void a_pause_in_a_counter_is_not_smeared_over(void **state) {
    (void)state;
    struct arena arena = {0};
    struct axis axis = axis_even(&arena, 0, 100, 10);
    const struct point points[] = {{1, 10, 0, 0}, {2, 20, 0, 0}, {95, 30, 0, 0}, {96, 40, 0, 0}};
    double *rates = curve_of(&arena, axis, points, COUNT_OF(points), INFINITY, READ_RATE);
    for (size_t i = 0; i < axis.count; i++) assert_float_equal(rates[i], (i == 0 || i == 9 ? 2 : 0), 1e-6);
    arena_free(&arena);
}

static void an_axis_of_any_length_is_bounded_and_fine_at_its_end(void **state) {
    (void)state;
    static const double DURATIONS[] = {0.01, 3, 59.9, 61, 3600, 30 * 86400, 1e12};
    for (size_t i = 0; i < COUNT_OF(DURATIONS); i++) {
        struct arena arena = {0};
        double duration = DURATIONS[i];
        struct axis axis = axis_finer_at_end(&arena, duration, 600);
        assert_in_range(axis.count, 50, 1200);
        assert_true(axis.edges[0] == 0 && fabs(axis.edges[axis.count] / duration - 1) < 1e-9);
        assert_true(duration - axis.edges[axis.count - 1] < fmax(0.11, duration * 1e-6));
        for (size_t at = 0; at < axis.count; at++) {
            double step = axis.edges[at + 1] - axis.edges[at];
            assert_true(step > 0 && step < duration / 49);
        }
        arena_free(&arena);
    }
}

static void gpu_layers_count_nothing_twice_and_add_up_to_the_device(void **state) {
    (void)state;
    struct run_builder run = run_new();
    add_device(&run, 0, 1000);
    int job = add_process(&run, "train.py", 0);
    int tensors = add_site(&run, job, SITE_TENSOR, 0, add_user_stack(&run, "train.py", 7));
    add_sample(&run, site_series(&run, tensors, METRIC_SITE_BYTES), 0, 100);
    add_sample(&run, process_series(&run, METRIC_TORCH_ALLOCATED, job, 0), 0, 150);
    add_sample(&run, process_series(&run, METRIC_TORCH_RESERVED, job, 0), 0, 350);
    add_sample(&run, process_series(&run, METRIC_DRIVER_BYTES, job, 0), 0, 380);
    add_sample(&run, process_series(&run, METRIC_GPU_PROCESS_BYTES, job, 0), 0, 500);
    add_sample(&run, process_series(&run, METRIC_GPU_USED, 0, 0), 0, 510);
    run_until(&run, 10);
    struct phrases phrases = phrases_for(run.model);
    static const struct verdict CLEAN;
    struct charting charting = {run.model, &CLEAN, &phrases, axis_even(&phrases.arena, 0, 10, 1)};
    struct panel panel = panel_gpu_memory(&charting, 0);
    static const double WANTED[] = {100, 50, 200, 30, 120, 10};
    assert_int_equal(panel.layer_count, COUNT_OF(WANTED));
    for (size_t i = 0; i < COUNT_OF(WANTED); i++) assert_float_equal(panel.layers[i].values[0], WANTED[i], 1e-6);
    assert_true(text_ends(panel.layers[0].name, "train.py:7") && text_is(panel.layers[5].name, "unattributed"));
    phrases_free(&phrases);
    model_free(run.model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_curve_is_unknown_before_its_first_sample_and_zero_after_its_process),
        cmocka_unit_test(a_pause_in_a_counter_is_not_smeared_over),
        cmocka_unit_test(an_axis_of_any_length_is_bounded_and_fine_at_its_end),
        cmocka_unit_test(gpu_layers_count_nothing_twice_and_add_up_to_the_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
