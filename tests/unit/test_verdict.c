// How findings bear on each other, and what becomes of a live alert.
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "analysis/stacks.h"
#include "base/strings.h"
#include "live/alerts.h"
#include "schema/names_host.h"
#include "schema/names_threads.h"
#include "support/gpu_job.h"

#include <cmocka.h>

static const struct finding *judge(struct gpu_job *job, const char *id, bool live) {
    verdict_free(&job->verdict);
    job->verdict = (struct verdict){0};
    judge_run(job->run.model, (struct judge_options){NAN, NAN, live}, &job->verdict);
    return verdict_alarm(&job->verdict, id);
}

static void grow_host(struct gpu_job *job, int process, int stack, double from, double to, double slope) {
    struct run_builder *run = &job->run;
    add_fact(run, 0, FACT_HOST_LIMIT, "1099511627776");
    add_ramp(run, process_series(run, METRIC_HOST_ANONYMOUS, process, NO_DEVICE), from, to, 100 * MIB, slope);
    add_ramp(run, process_series(run, METRIC_HOST_WRITABLE, process, NO_DEVICE), from, to, 100 * MIB, slope);
    int site = stack ? add_site(run, process, SITE_HEAP, NO_DEVICE, stack) : 0;
    if (site) add_ramp(run, site_series(run, site, METRIC_SITE_BYTES), from, to, 0, slope);
}

static void leak_on_gpu(struct gpu_job *job) {
    job_pile_up(job, job_site(job, SITE_ALLOCATION, NULL, 12, NULL), 0, 30, 10, MIB);
    job_launch(job, 0, 30, 100);
}

static void a_gpu_leak_hides_no_host_leak_of_another_process(void **state) {
    struct gpu_job *job = *state;
    leak_on_gpu(job);
    grow_host(job, add_process(&job->run, "server", job->process), 0, 0, 30, 1000 * MIB);
    assert_non_null(judge(job, "gpu-leak", false));
    assert_non_null(judge(job, "host-leak", false));
}

static void a_suppressed_finding_gives_up_what_it_absorbed(void **state) {
    struct gpu_job *job = *state;
    leak_on_gpu(job);
    grow_host(job, job->process, add_user_stack(&job->run, "job.py", 12), 0, 30, 10 * MIB);
    assert_null(judge(job, "host-leak", false));
    add_fact(&job->run, 0, FACT_SUPPRESS, "gpu-leak");
    assert_null(judge(job, "gpu-leak", false));
    assert_non_null(judge(job, "host-leak", false));
}

static void a_later_shortage_hides_no_crash_of_another_process(void **state) {
    struct gpu_job *job = *state;
    struct run_builder *run = &job->run;
    end_process(run, add_process(run, "reader", job->process), 5, -1, SIGSEGV);
    add_event(run, (struct row_event){.kind = EVENT_GPU_OOM,
                                      .process = job->process,
                                      .time = 20,
                                      .bytes = (uint64_t)(2 * GPU_BYTES),
                                      .stack = add_user_stack(run, "job.py", 30)});
    end_process(run, job->process, 21, 1, 0);
    assert_non_null(judge(job, "gpu-oom", false));
    assert_non_null(judge(job, "crash", false));
}

static void a_kill_elsewhere_on_the_machine_proves_no_shortage(void **state) {
    struct gpu_job *job = *state;
    struct run_builder *run = &job->run;
    add_fact(run, 0, FACT_HOST_LIMIT, "68719476736");
    add_fact(run, 0, FACT_HOST_MEMORY, "68719476736");
    add_ramp(run, process_series(run, METRIC_HOST_USED, 0, NO_DEVICE), 0, 30, 2 * GIB, 0);
    add_ramp(run, process_series(run, METRIC_HOST_FOOTPRINT, job->process, NO_DEVICE), 0, 30, GIB, 0);
    add_event(run, (struct row_event){.kind = EVENT_OOM_KILL, .time = 30, .code = 1, .name = "machine", .device = -1});
    end_process(run, job->process, 30, -1, SIGKILL);
    assert_null(judge(job, "host-oom", false));
}

static void names_that_start_with_a_digit_are_not_all_alike(void **state) {
    struct gpu_job *job = *state;
    const char *names[] = {"3d_render", "loader", "worker 1", "worker 12"};
    const struct process *children[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        children[i] = model_process(job->run.model, add_process(&job->run, names[i], job->process));
    assert_false(processes_are_alike(children[0], children[1]));
    assert_true(processes_are_alike(children[2], children[3]));
}

static const struct finding *judge_forked_worker(struct gpu_job *job, double (*resident_at)(double),
                                                 double (*private_at)(double)) {
    struct run_builder *run = &job->run;
    int worker = add_process(run, "worker", job->process);
    add_fact(run, worker, FACT_FORKED, "1");
    add_curve(run, process_series(run, METRIC_HOST_ANONYMOUS, worker, NO_DEVICE), 0, 30, resident_at);
    add_curve(run, process_series(run, METRIC_HOST_PRIVATE, worker, NO_DEVICE), 0, 30, private_at);
    const struct finding *leak = judge(job, "host-leak", false);
    return leak && text_is(leak->cause, "copy-on-write") ? leak : NULL;
}

static double tiny(double time) {
    (void)time;
    return 13 * MIB;
}

static double large(double time) {
    (void)time;
    return GIB;
}

static double steadily(double time) {
    return 20 * MIB * time;
}

static double in_jumps(double time) {
    return 100 * MIB * floor(fmin(time, 12) / 3);
}

static double large_and_in_jumps(double time) {
    return GIB + in_jumps(time);
}

static void a_worker_copies_what_it_inherited(void **state) {
    assert_non_null(judge_forked_worker(*state, large, steadily));
}

static void a_worker_copies_no_more_than_it_inherited(void **state) {
    assert_null(judge_forked_worker(*state, tiny, steadily));
}

static void new_memory_that_comes_in_jumps_is_not_copied(void **state) {
    assert_null(judge_forked_worker(*state, large_and_in_jumps, in_jumps));
}

static void workers_that_follow_a_stop_signal_get_no_note(void **state) {
    struct gpu_job *job = *state;
    struct run_builder *run = &job->run;
    int worker = add_process(run, "worker", job->process);
    add_ramp(run, process_series(run, METRIC_HOST_FOOTPRINT, worker, NO_DEVICE), 0, 30, GIB, 0);
    end_process(run, job->process, 30, -1, SIGTERM);
    judge(job, NULL, false);
    size_t unasked = job->verdict.findings.count;
    add_event(run, (struct row_event){.kind = EVENT_SIGNAL, .time = 29.9, .code = SIGTERM, .device = NO_DEVICE});
    judge(job, NULL, false);
    assert_true(unasked > 0);
    assert_int_equal(job->verdict.findings.count, 0);
}

static void spend_in(struct gpu_job *job, const char *file, double seconds) {
    struct frame frames[] = {{.file = file, .function = "run", .line = 1, .is_python = true},
                             {.file = "job.py", .function = "main", .line = 3, .is_python = true, .is_user = true}};
    add_activity(&job->run, (struct row_activity){.process = job->process,
                                                  .stack = add_stack(&job->run, frames, COUNT_OF(frames)),
                                                  .is_main = true,
                                                  .state = STATE_RUNNING,
                                                  .to = seconds,
                                                  .seconds = seconds});
}

static void a_slow_import_is_no_leak(void **state) {
    struct gpu_job *job = *state;
    grow_host(job, job->process, 0, 0, 90, 4 * MIB);
    assert_non_null(judge(job, "host-leak", false));
    spend_in(job, "<frozen importlib._bootstrap>", 90);
    assert_null(judge(job, "host-leak", false));
}

static void a_long_compilation_raises_no_alert(void **state) {
    struct gpu_job *job = *state;
    grow_host(job, job->process, add_user_stack(&job->run, "job.py", 3), 0, 120, MIB);
    assert_non_null(judge(job, "host-leak", true));
    spend_in(job, "/site-packages/jax/_src/compiler.py", 120);
    assert_null(judge(job, "host-leak", true));
}

static void announce_a_leak(struct gpu_job *job, struct alerts *alerts) {
    *alerts = (struct alerts){.sink = model_sink(job->run.model)};
    grow_host(job, job->process, add_user_stack(&job->run, "job.py", 3), 0, 80, 10 * MIB);
    assert_non_null(judge(job, "host-leak", true));
    alerts_update(alerts, &job->verdict, 80);
}

static void an_alert_that_still_holds_is_confirmed(void **state) {
    struct gpu_job *job = *state;
    struct alerts alerts;
    announce_a_leak(job, &alerts);
    end_process(&job->run, job->process, 81, 0, 0);
    judge(job, NULL, false);
    assert_int_equal(job->verdict.alerts.count, 1);
    assert_null(job->verdict.alerts.items[0].withdrawn);
    alerts_free(&alerts);
}

static void an_alert_is_withdrawn_live_and_in_the_verdict(void **state) {
    struct gpu_job *job = *state;
    struct alerts alerts;
    announce_a_leak(job, &alerts);
    add_ramp(&job->run, process_series(&job->run, METRIC_HOST_ANONYMOUS, job->process, NO_DEVICE), 81, 200, MIB, 0);
    assert_null(judge(job, "host-leak", true));
    alerts_update(&alerts, &job->verdict, 200);
    assert_true(job->run.model->alerts.items[0]->alert.withdrawn == 200);
    judge(job, NULL, false);
    assert_non_null(job->verdict.alerts.items[0].withdrawn);
    alerts_free(&alerts);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, gpu_job_setup, gpu_job_teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_gpu_leak_hides_no_host_leak_of_another_process),
        TEST(a_suppressed_finding_gives_up_what_it_absorbed),
        TEST(a_later_shortage_hides_no_crash_of_another_process),
        TEST(a_kill_elsewhere_on_the_machine_proves_no_shortage),
        TEST(names_that_start_with_a_digit_are_not_all_alike),
        TEST(a_worker_copies_what_it_inherited),
        TEST(a_worker_copies_no_more_than_it_inherited),
        TEST(new_memory_that_comes_in_jumps_is_not_copied),
        TEST(workers_that_follow_a_stop_signal_get_no_note),
        TEST(a_slow_import_is_no_leak),
        TEST(a_long_compilation_raises_no_alert),
        TEST(an_alert_that_still_holds_is_confirmed),
        TEST(an_alert_is_withdrawn_live_and_in_the_verdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
