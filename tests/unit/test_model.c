#include <limits.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include "support/run_builder.h"

#include <cmocka.h>

static struct run_builder run;

static int start_run(void **state) {
    (void)state;
    run = run_new();
    return add_process(&run, "job", 0) != 1;
}

static int end_run(void **state) {
    (void)state;
    model_free(run.model);
    return 0;
}

static void a_series_is_a_step_function(void **state) {
    (void)state;
    int id = process_series(&run, "metric", 1, NO_DEVICE);
    add_sample(&run, id, 2, 10);
    add_row(&run, (struct row){ROW_SAMPLE, .sample = {id, 4, 20, 5, 50}});
    add_sample(&run, id, 10, 40);
    const struct series *series = model_series(run.model, "metric", 1, NO_DEVICE);
    assert_true(isnan(series_at(series, 1)) && series_at(series, 2) == 10 && series_at(series, 9.9) == 20);
    assert_true(series_last(series) == 40);
    assert_true(series_low(series, 0, 3) == 10 && series_low(series, 3, 4) == 5 && series_low(series, 4, 99) == 20);
    assert_true(series_high(series, 0, 5) == 50 && series_high(series, 5, 9) == 20 && isnan(series_high(series, 0, 1)));
    assert_true(series_mean(series, 0, 6) == 15 && series_mean(series, 8, 12) == 30 && series_mean(series, 5, 5) == 20);
    assert_true(series_increase(series, 0, 4) == 20 && series_increase(series, 3, 10) == 30);
    assert_true(isnan(series_last(NULL)) && isnan(series_mean(NULL, 0, 1)) && isnan(series_increase(NULL, 0, 1)));
    assert_null(model_series(run.model, "metric", 1, 0));
}

static void samples_stay_finite_and_in_order(void **state) {
    (void)state;
    int id = process_series(&run, "metric", 0, NO_DEVICE);
    const struct row_sample samples[] = {{id, 5, 1, NAN, -INFINITY}, {id, 3, 2, 2, 2},     {id, NAN, 3, 3, 3},
                                         {id, 6, INFINITY, 0, 0},    {id, 1e300, 4, 4, 4}, {id + 1, 7, 5, 5, 5}};
    for (size_t i = 0; i < COUNT_OF(samples); i++) add_row(&run, (struct row){ROW_SAMPLE, .sample = samples[i]});
    const point_list *points = &run.model->series.items[0]->points;
    assert_int_equal(points->count, 1);
    assert_memory_equal(points->items, (&(struct point){5, 2, 1, 2}), sizeof(struct point));
}

static void references_to_nothing_are_dropped(void **state) {
    (void)state;
    add_row(&run, (struct row){ROW_PROCESS, .process = {.id = INT_MAX, .parent = INT_MAX, .started = NAN}});
    const struct row_process *odd = &model_process(run.model, INT_MAX)->row;
    assert_true(odd->parent == 0 && odd->started == 0 && odd->name != NULL);
    assert_null(model_site(run.model, add_site(&run, 77, SITE_HEAP, 0, 0)));
    assert_null(model_site(run.model, add_site(&run, 1, SITE_KIND_COUNT, 0, 0)));
    int site = add_site(&run, 1, SITE_HEAP, MAX_DEVICES, 77);
    assert_true(model_site(run.model, site)->row.stack == 0 && model_site(run.model, site)->row.device == NO_DEVICE);
    add_row(&run, (struct row){ROW_STACK, .stack = {1, 2, (int[]){-1, 77}}});
    assert_int_equal(model_stack(run.model, 1).count, 0);
    struct holding holdings[] = {{77, 1, 1}, {site, 2, 2}};
    add_event(&run, (struct row_event){.process = 1, .kind = "any", .holding_count = 2, .holdings = holdings});
    add_event(&run, (struct row_event){.process = 77, .kind = "any"});
    assert_true(run.model->events.count == 1 && run.model->events.items[0]->holding_count == 1);
    add_device(&run, MAX_DEVICES, 1);
    assert_int_equal(run.model->devices.count, 0);
}

static void a_row_sent_again_replaces_the_first(void **state) {
    (void)state;
    int moved = add_event(&run, (struct row_event){.process = 1, .time = 1, .kind = "first"});
    add_event(&run, (struct row_event){.process = 1, .time = 2, .kind = "second"});
    add_row(&run, (struct row){ROW_EVENT, .event = {.id = moved, .process = 1, .time = 3, .kind = "third"}});
    const struct process *process = model_process(run.model, 1);
    assert_true(process->events.count == 2 && run.model->events.count == 2);
    assert_string_equal(process->events.items[1]->kind, "third");

    int removed = add_activity(&run, (struct row_activity){.process = 1, .to = 1, .seconds = 1});
    int kept = add_activity(&run, (struct row_activity){.process = 1, .to = 2, .seconds = 2});
    add_row(&run, (struct row){ROW_ACTIVITY, .activity = {.id = removed}});
    add_row(&run, (struct row){ROW_ACTIVITY, .activity = {.id = kept, .process = 1, .to = 3, .seconds = 3}});
    assert_true(process->activities.count == 1 && process->activities.items[0]->seconds == 3);
}

static void a_reused_pid_is_told_apart_by_time(void **state) {
    (void)state;
    end_process(&run, 1, 10, 0, 0);
    add_row(&run, (struct row){ROW_PROCESS, .process = {.id = 2, .pid = 1001, .started = 50, .ended = NAN}});
    assert_int_equal(model_process_by_pid(run.model, 1001, 10.1)->row.id, 1);
    assert_int_equal(model_process_by_pid(run.model, 1001, 49.9)->row.id, 2);
    assert_int_equal(model_process_by_pid(run.model, 1001, 999)->row.id, 2);
    assert_null(model_process_by_pid(run.model, 7, 0));
}

static void where_is_the_frame_that_says_most(void **state) {
    (void)state;
    const struct frame frames[] = {{.function = "malloc", .module = "/lib/libc.so.6"},
                                   {.module = "/opt/libvendor.so"},
                                   {.function = "grow", .module = "/opt/libvendor.so"},
                                   {.function = "fit", .file = "site-packages/lib.py", .is_python = true},
                                   {.function = "step", .file = "train.py", .is_python = true, .is_user = true}};
    for (size_t depth = 1; depth <= COUNT_OF(frames); depth++) {
        struct stack stack = model_stack(run.model, add_stack(&run, frames, depth));
        assert_ptr_equal(stack_where(stack), stack.frames[depth - 1]);
    }
    assert_null(stack_where(model_stack(run.model, 0)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_series_is_a_step_function, start_run, end_run),
        cmocka_unit_test_setup_teardown(samples_stay_finite_and_in_order, start_run, end_run),
        cmocka_unit_test_setup_teardown(references_to_nothing_are_dropped, start_run, end_run),
        cmocka_unit_test_setup_teardown(a_row_sent_again_replaces_the_first, start_run, end_run),
        cmocka_unit_test_setup_teardown(a_reused_pid_is_told_apart_by_time, start_run, end_run),
        cmocka_unit_test_setup_teardown(where_is_the_frame_that_says_most, start_run, end_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
