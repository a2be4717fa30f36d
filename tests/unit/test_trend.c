// Each kind of series is drawn many times from a seeded generator, with its length, size and timing varied.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include "analysis/trend.h"
#include "support/run_builder.h"

#include <cmocka.h>

enum { TRIALS = 300 };

static uint64_t random_state;

static double between(double low, double high) {
    uint64_t bits = random_state += 0x9E3779B97F4A7C15U; // SplitMix64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return low + (high - low) * (double)((bits ^ bits >> 31) >> 11) / 0x1p53;
}

static double noise(void) {
    return between(-1, 1) + between(-1, 1) + between(-1, 1);
}

// A shape gives the value at x, from 0 to 1, in units such that a leak has a slope of 1. `a` and `b`, from 0 to 1, hold
// for one series, and `memory` is the shape's own.
struct draw {
    double a, b, memory;
};
typedef double shape(double x, struct draw *draw);

static double fraction(double x) {
    return x - floor(x);
}

static double steady(double x, struct draw *draw) {
    return x + draw->a;
}

static double after_warm_up(double x, struct draw *draw) {
    return x + (1 + 50 * draw->b) * fmin(x / (0.02 + 0.4 * draw->a), 1);
}

static double starting_late(double x, struct draw *draw) {
    return fmax(0, x - 0.2 - 0.5 * draw->a);
}

static double under_sawtooth(double x, struct draw *draw) {
    double teeth = 7 + 8 * draw->a;
    return x + (0.5 + 3 * draw->b) * fmax(0, fraction(x * teeth) - 0.3);
}

static double with_evaluations(double x, struct draw *draw) {
    double epochs = 4 + 6 * draw->a, training = 0.6 + 0.3 * draw->b, within = fraction(x * epochs);
    return (floor(x * epochs) + fmin(within / training, 1)) / epochs + (within > training ? 2 : 0);
}

static double staircase(double x, struct draw *draw) {
    double steps = 7 + 30 * draw->a;
    return floor(x * steps + draw->b) / steps;
}

static double noisy_leak(double x, struct draw *draw) {
    draw->memory = draw->a * 0.8 * draw->memory + 0.015 * noise();
    return x + draw->memory;
}

static double with_one_jump(double x, struct draw *draw) {
    return x + (x > 0.1 + 0.85 * draw->a ? 2 + 100 * draw->b : 0);
}

static double sawtooth(double x, struct draw *draw) {
    return fraction(x * (1.6 + 12 * draw->a));
}

static double many_teeth(double x, struct draw *draw) {
    return fraction(x * (14 + 200 * draw->a));
}

static double lengthening_teeth(double x, struct draw *draw) {
    double teeth = sqrt(x) * (3 + 5 * draw->a);
    return fraction(teeth) * (1 + floor(teeth));
}

static double filling_cache(double x, struct draw *draw) {
    return fmin(x, 0.1 + 0.62 * draw->a);
}

static double noisy_cache(double x, struct draw *draw) {
    draw->memory = 0.8 * draw->b * draw->memory + 0.01 * noise();
    return filling_cache(x, draw) + draw->memory;
}

static double saturating_cache(double x, struct draw *draw) {
    return floor(1000 * (1 - exp(-x * (1.5 + 6 * draw->a)))) / 1000;
}

static double few_steps(double x, struct draw *draw) {
    return (x > draw->a) + (x > draw->b) + (x > draw->a * draw->b) + (x > 0.9);
}

static double only_noise(double x, struct draw *draw) {
    (void)x;
    return draw->memory = 0.9 * draw->a * draw->memory + 0.1 * noise();
}

static double freed_halfway(double x, struct draw *draw) {
    return x < 0.3 + 0.3 * draw->a ? x : 0;
}

static double falling(double x, struct draw *draw) {
    return draw->a - x;
}

struct sampled {
    struct series series;
    struct trend_window window;
    double slope;
};

static void add_point(struct series *series, double time, double value) {
    double held = series->points.count ? series->points.items[series->points.count - 1].value : value;
    if (series->points.count && held == value) return;
    *LIST_PUSH(&series->points) = (struct point){time, value, fmin(held, value), fmax(held, value)};
}

// Half of the series end in a teardown.
static struct sampled sample(shape *value_at, double shortest, double longest) {
    double seconds = shortest * pow(longest / shortest, between(0, 1)), start = between(0, 5);
    double unit = pow(10, between(3, 10)), base = unit * between(3, 100), period = fmax(0.1, seconds / 5000);
    struct draw draw = {between(0, 1), between(0, 1), 0};
    struct sampled sampled = {.window.to = start + seconds, .slope = unit / seconds};
    double time = 0;
    while (time < seconds) {
        add_point(&sampled.series, start + time, base + unit * value_at(time / seconds, &draw));
        time += period * between(0.8, 1.2);
    }
    if (between(0, 1) < 0.5) {
        add_point(&sampled.series, start + seconds, base / 2);
        add_point(&sampled.series, start + seconds + 0.1, 0);
        sampled.window.to += between(0.1, 0.6);
    }
    return sampled;
}

struct kind {
    const char *name;
    shape *shape;
    double slope_tolerance; // 0 for a healthy series
    int misses_allowed;
    double shortest, longest;
};

static const struct kind KINDS[] = {
    {"a steady leak", steady, 0.03, 0, 4, 1e6},
    {"a leak of two seconds", steady, 0.08, 0, 1.8, 2.5},
    {"a leak after warm-up", after_warm_up, 0.1, 0, 6, 1e6},
    {"a leak that starts late", starting_late, 0.1, 0, 6, 1e6},
    {"a leak under a sawtooth", under_sawtooth, 0.15, 6, 8, 1e6},
    {"a leak with evaluations", with_evaluations, 0.15, 3, 8, 1e6},
    {"a staircase", staircase, 0.1, 0, 6, 1e6},
    {"a noisy leak", noisy_leak, 0.15, 3, 8, 1e6},
    {"a leak with one large jump", with_one_jump, 0.1, 0, 6, 1e6},
    {"a sawtooth", sawtooth, 0, 0, 6, 1e6},
    {"a fine sawtooth", many_teeth, 0, 0, 6, 3e6},
    {"teeth that lengthen", lengthening_teeth, 0, 0, 6, 1e6},
    {"a cache that fills", filling_cache, 0, 0, 4, 1e6},
    {"a noisy cache that fills", noisy_cache, 0, 1, 6, 1e6},
    {"a cache that saturates", saturating_cache, 0, 0, 6, 1e6},
    {"a few steps", few_steps, 0, 0, 2, 1e6},
    {"noise", only_noise, 0, 1, 6, 1e6},
    {"memory freed halfway", freed_halfway, 0, 0, 6, 1e6},
    {"a fall", falling, 0, 0, 2, 1e6},
};

// The model thins old samples, so the start of a long series is coarser than its end.
static struct trend fit_thinned(const struct sampled *sampled) {
    struct run_builder run = run_new();
    int id = process_series(&run, "metric", 0, NO_DEVICE);
    for (size_t i = 0; i < sampled->series.points.count; i++) {
        struct point point = sampled->series.points.items[i];
        add_row(&run, (struct row){ROW_SAMPLE, .sample = {id, point.time, point.value, point.low, point.high}});
    }
    struct trend trend = trend_fit(model_series(run.model, "metric", 0, NO_DEVICE), sampled->window);
    model_free(run.model);
    return trend;
}

static void judges_a_kind(void **state) {
    const struct kind *kind = *state;
    int misses = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        random_state = trial;
        struct sampled sampled = sample(kind->shape, kind->shortest, kind->longest);
        struct trend trend = fit_thinned(&sampled);
        bool growing = trend.shape == TREND_GROWING;
        bool right = kind->slope_tolerance > 0
                         ? growing && fabs(trend.slope / sampled.slope - 1) <= kind->slope_tolerance
                         : !growing;
        if (!right && ++misses > kind->misses_allowed)
            print_message("trial %d: shape %d, %.2f of the slope, from %.1f to %.1f of %.1f s\n", trial, trend.shape,
                          trend.slope / sampled.slope, trend.from, trend.to, sampled.window.to);
        free(sampled.series.points.items);
    }
    assert_in_range(misses, 0, kind->misses_allowed);
}

static struct series ramp(int flat_until, int rising_until) {
    struct series series = {0};
    add_point(&series, 0, 100);
    for (int time = flat_until; time <= rising_until; time++) add_point(&series, time, 100 + time - flat_until);
    return series;
}

static void finds_where_growth_began(void **state) {
    (void)state;
    struct series series = ramp(40, 100);
    struct trend trend = trend_fit(&series, (struct trend_window){.to = 100});
    assert_int_equal(trend.shape, TREND_GROWING);
    assert_float_equal(trend.from, 40, 2);
    assert_float_equal(trend.start_value, 100, 2);
    assert_float_equal(trend.growth, 60, 3);
    free(series.points.items);
}

static void finds_an_hour_of_growth_after_a_week(void **state) {
    (void)state;
    struct series series = ramp(600000, 603600);
    struct trend trend = trend_fit(&series, (struct trend_window){.to = 603600});
    assert_int_equal(trend.shape, TREND_GROWING);
    assert_float_equal(trend.slope, 1, 0.05);
    free(series.points.items);
}

static void obeys_the_window(void **state) {
    (void)state;
    struct series series = ramp(0, 50);
    struct trend whole = trend_fit(&series, (struct trend_window){.to = 100});
    assert_int_equal(whole.shape, TREND_LEVELLED);
    assert_float_equal(whole.warm_up, 50, 2);
    assert_int_equal(trend_fit(&series, (struct trend_window){10, 45, true, true, .clock = NULL}).shape, TREND_GROWING);
    assert_int_equal(trend_fit(&series, (struct trend_window){60, 100, true, true, .clock = NULL}).shape, TREND_FLAT);
    assert_int_equal(trend_fit(&series, (struct trend_window){10, 10.5, true, true, .clock = NULL}).shape,
                     TREND_TOO_SHORT);
    assert_int_equal(trend_fit(&series, (struct trend_window){50, 10, true, true, .clock = NULL}).shape,
                     TREND_TOO_SHORT);
    assert_int_equal(trend_fit(NULL, (struct trend_window){.to = 100}).shape, TREND_TOO_SHORT);
    free(series.points.items);
}

static void survives_absurd_values(void **state) {
    (void)state;
    const double values[] = {NAN, INFINITY, -INFINITY, 1.7e308, -1.7e308, 0, 1};
    for (int trial = 0; trial < TRIALS; trial++) {
        random_state = trial;
        struct series series = {0};
        for (int time = 0; time < 50; time++) add_point(&series, time, values[(int)between(0, 7)]);
        struct trend trend = trend_fit(&series, (struct trend_window){.to = trial % 2 ? 50 : 1e300});
        assert_true(trend.from <= trend.to);
        free(series.points.items);
    }
}

static void adds_series_up(void **state) {
    (void)state;
    struct point first[] = {{1, 10, 0, 10}, {3, 20, 5, 30}}, second[] = {{2, 1, 1, 1}, {3, 2, 1, 2}};
    struct series a = {.points = {first, 2, 2}}, b = {.points = {second, 2, 2}};
    struct series sum = series_sum((const struct series *[]){&a, NULL, &b}, 3);
    const struct point expected[] = {{1, 10, 0, 10}, {2, 11, 11, 11}, {3, 22, 6, 32}};
    assert_int_equal(sum.points.count, 3);
    assert_memory_equal(sum.points.items, expected, sizeof expected);
    free(sum.points.items);
}

int main(void) {
    struct CMUnitTest kinds[COUNT_OF(KINDS)];
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        kinds[i] = (struct CMUnitTest){KINDS[i].name, judges_a_kind, NULL, NULL, (void *)&KINDS[i]};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_where_growth_began), cmocka_unit_test(finds_an_hour_of_growth_after_a_week),
        cmocka_unit_test(obeys_the_window),         cmocka_unit_test(survives_absurd_values),
        cmocka_unit_test(adds_series_up),
    };
    return cmocka_run_group_tests(kinds, NULL, NULL) + cmocka_run_group_tests(tests, NULL, NULL);
}
