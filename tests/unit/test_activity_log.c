#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "analysis/stacks.h"
#include "record/threads/activity_log.h"
#include "schema/names_threads.h"
#include "support/run_builder.h"

#include <cmocka.h> // last: it takes the name `fail`

enum { LIMIT = 256, STACKS = 600, DAY = 86400 };

struct fixture {
    struct run_builder run;
    struct activity_book book;
    struct activity_log log;
    int process;
    double now;
};

static int set_up(void **state) {
    struct fixture *fixture = *state = xcalloc(1, sizeof *fixture);
    fixture->run = run_new();
    fixture->process = add_process(&fixture->run, "train.py", 0);
    fixture->book = (struct activity_book){.sink = model_sink(fixture->run.model), .stall_after = 60};
    for (int line = 1; line <= STACKS; line++) add_user_stack(&fixture->run, "train.py", line);
    return 0;
}

static int tear_down(void **state) {
    struct fixture *fixture = *state;
    activity_log_free(&fixture->log);
    free(fixture->book.free_ids.items);
    model_free(fixture->run.model);
    free(fixture);
    return 0;
}

static void see(struct fixture *fixture, int thread, int stack, double seconds) {
    struct row_activity seen = {.process = fixture->process,
                                .thread = thread,
                                .is_main = thread == 1,
                                .stack = stack,
                                .state = STATE_RUNNING,
                                .from = fixture->now,
                                .to = fixture->now + seconds};
    fixture->now = seen.to;
    activity_log_add(&fixture->log, &fixture->book, &seen, 0);
    activity_log_shrink(&fixture->log, &fixture->book, LIMIT, fixture->now);
}

static const struct process *recorded(struct fixture *fixture) {
    activity_log_send(&fixture->log, &fixture->book, true);
    return model_process(fixture->run.model, fixture->process);
}

// A stack of -1 is any.
static double seconds_at(struct fixture *fixture, int stack, double from, double to) {
    const struct process *process = recorded(fixture);
    double seconds = 0;
    for (size_t i = 0; i < process->activities.count; i++)
        if (stack < 0 || process->activities.items[i]->stack == stack)
            seconds += activity_seconds_in(process->activities.items[i], (struct span){from, to});
    return seconds;
}

// Half the time at stack 1, and the rest all over the others.
static void work(struct fixture *fixture, double seconds, double step) {
    for (unsigned i = 0; i < (unsigned)(seconds / step); i++) {
        see(fixture, 1, i % 2 ? 1 : (int)(3 + i / 2 * 7919U % (STACKS - 2)), step);
        if (i % 64 == 0) recorded(fixture);
    }
}

static void one_long_wait_is_one_row(void **state) {
    for (int i = 0; i < 10000; i++) see(*state, 1, 2, 0.1);
    assert_int_equal(recorded(*state)->activities.count, 1);
    assert_true(fabs(seconds_at(*state, 2, 0, INFINITY) - 1000) < 1e-6);
}

static void a_month_stays_within_the_limit_and_keeps_its_shares(void **state) {
    struct fixture *fixture = *state;
    work(fixture, 30.0 * DAY, 10);
    assert_true(recorded(fixture)->activities.count <= LIMIT);
    assert_true(fixture->book.last_id <= LIMIT + 1);
    assert_true(fabs(seconds_at(fixture, -1, 0, INFINITY) / fixture->now - 1) < 1e-6);
    assert_true(fabs(seconds_at(fixture, 1, 0, INFINITY) / fixture->now - 0.5) < 0.02);
}

static void a_stall_keeps_its_place_through_hours_of_work(void **state) {
    struct fixture *fixture = *state;
    work(fixture, 100, 0.1);
    double start = fixture->now;
    see(fixture, 1, 2, 90);
    work(fixture, 7200, 0.1);
    assert_true(fabs(seconds_at(fixture, 2, start, start + 90) - 90) < 1e-6);
}

static void threads_that_come_and_go_do_not_add_up(void **state) {
    for (int thread = 2; thread < 20000; thread++) see(*state, thread, 1, 0.5);
    assert_true(recorded(*state)->activities.count <= LIMIT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(one_long_wait_is_one_row, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_month_stays_within_the_limit_and_keeps_its_shares, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_stall_keeps_its_place_through_hours_of_work, set_up, tear_down),
        cmocka_unit_test_setup_teardown(threads_that_come_and_go_do_not_add_up, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
