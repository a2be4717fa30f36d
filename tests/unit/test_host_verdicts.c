// Verdicts on made-up runs that no test could wait for or cause: weeks of growth, a full machine, a GPU fault.
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/units.h"
#include "schema/names.h"
#include "schema/names_host.h"
#include "support/run_builder.h"
#include "verdict/verdict.h"

#include <cmocka.h>

struct scene {
    struct run_builder run;
    struct verdict verdict;
    int job;
};

static int set_up(void **state) {
    static struct scene scene;
    scene = (struct scene){.run = run_new()};
    scene.job = add_process(&scene.run, "train.py", 0);
    add_fact(&scene.run, 0, FACT_HOST_LIMIT, "68719476736");
    add_fact(&scene.run, 0, FACT_HOST_MEMORY, "68719476736");
    *state = &scene;
    return 0;
}

static int tear_down(void **state) {
    struct scene *scene = *state;
    verdict_free(&scene->verdict);
    model_free(scene->run.model);
    return 0;
}

static const struct finding *judge(struct scene *scene, const char *id, bool live) {
    verdict_free(&scene->verdict);
    scene->verdict = (struct verdict){0};
    judge_run(scene->run.model, (struct judge_options){NAN, NAN, live}, &scene->verdict);
    return verdict_alarm(&scene->verdict, id);
}

static void add_line(struct scene *scene, int series, double seconds, double start, double slope) {
    for (int i = 0; i <= 200; i++)
        add_sample(&scene->run, series, seconds * i / 200, start + slope * seconds * i / 200);
}

static void add_growth(struct scene *scene, enum site_kind kind, double seconds, double start, double slope) {
    struct run_builder *run = &scene->run;
    int site = add_site(run, scene->job, kind, NO_DEVICE, add_user_stack(run, "train.py", 7));
    add_line(scene, site_series(run, site, METRIC_SITE_BYTES), seconds, start, slope);
    add_line(scene, process_series(run, METRIC_HOST_ANONYMOUS, scene->job, NO_DEVICE), seconds, start, slope);
    add_line(scene, process_series(run, METRIC_HOST_FOOTPRINT, scene->job, NO_DEVICE), seconds, start, slope);
    add_line(scene, process_series(run, METRIC_HOST_USED, 0, NO_DEVICE), seconds, start, slope);
}

static void add_happening(struct scene *scene, const char *kind, int process, double time, int64_t code,
                          const char *name) {
    add_event(&scene->run, (struct row_event){.kind = kind,
                                              .process = process,
                                              .time = time,
                                              .code = code,
                                              .name = name,
                                              .device = NO_DEVICE,
                                              .stack = add_user_stack(&scene->run, "train.py", (int)time)});
}

static void a_leak_that_fills_the_machine_in_a_week_is_forecast(void **state) {
    add_growth(*state, SITE_HEAP, 86400, 0, 64 * GIB / (7 * 86400));
    const struct finding *leak = judge(*state, "host-leak", false);
    assert_non_null(leak);
    assert_float_equal(finding_number(leak, "seconds_to_full") / 86400, 6, 0.2);
}

static void one_that_would_take_years_is_a_note(void **state) {
    struct scene *scene = *state;
    add_growth(scene, SITE_HEAP, 86400, GIB, 100 * MIB / 86400);
    end_process(&scene->run, scene->job, 86400, 0, 0);
    assert_null(judge(scene, "host-leak", false));
    assert_string_equal(scene->verdict.findings.items[0]->cause, "native-heap");
}

static void a_leak_is_found_under_large_temporaries(void **state) {
    struct scene *scene = *state;
    struct run_builder *run = &scene->run;
    int site = add_site(run, scene->job, SITE_HEAP, NO_DEVICE, add_user_stack(run, "train.py", 7));
    add_line(scene, site_series(run, site, METRIC_SITE_BYTES), 20, 0, 2 * MIB);
    add_line(scene, site_series(run, site, METRIC_SITE_COUNT), 20, 0, 8);
    int whole = process_series(run, METRIC_HOST_ANONYMOUS, scene->job, NO_DEVICE);
    for (int i = 0; i <= 200; i++) add_sample(run, whole, i / 10.0, GIB + (i / 5.0 + i * 37 % 101 * 3) * MIB);
    assert_float_equal(finding_number(judge(scene, "host-leak", false), "bytes_per_second") / MIB, 2, 0.3);
}

static double slowing(double time) {
    return 200 * MIB * sqrt(time + 4);
}

static void growth_that_slows_without_steps_is_a_note(void **state) {
    struct scene *scene = *state;
    struct run_builder *run = &scene->run;
    int site = add_site(run, scene->job, SITE_HEAP, NO_DEVICE, add_user_stack(run, "train.py", 7));
    add_curve(run, site_series(run, site, METRIC_SITE_BYTES), 0, 30, slowing);
    add_curve(run, process_series(run, METRIC_HOST_ANONYMOUS, scene->job, NO_DEVICE), 0, 30, slowing);
    end_process(run, scene->job, 30, 0, 0);
    assert_null(judge(scene, "host-leak", false));
    assert_int_equal(scene->verdict.findings.count, 1);
    assert_int_equal(scene->verdict.findings.items[0]->location.where->line, 7);
}

static void a_live_alert_waits_for_a_minute(void **state) {
    add_growth(*state, SITE_HEAP, 30, GIB, 10 * MIB);
    assert_null(judge(*state, "host-leak", true));
    assert_non_null(judge(*state, "host-leak", false));
}

static void pinned_memory_is_one_finding_wherever_the_kernel_counts_it(void **state) {
    struct scene *scene = *state;
    add_growth(scene, SITE_PINNED, 30, GIB, 10 * MIB);
    add_line(scene, process_series(&scene->run, METRIC_HOST_WRITABLE, scene->job, NO_DEVICE), 30, GIB, 10 * MIB);
    end_process(&scene->run, scene->job, 30, 0, 0);
    const struct finding *leak = judge(scene, "host-leak", false);
    assert_string_equal(leak->cause, "pinned");
    assert_int_equal(leak->location.where->line, 7);
    assert_int_equal(scene->verdict.findings.count, 1);
}

static void a_leak_that_the_kernel_ends_is_one_finding_whose_books_balance(void **state) {
    struct scene *scene = *state;
    add_growth(scene, SITE_HEAP, 1000, 0, 63 * GIB / 1000);
    add_happening(scene, EVENT_OOM_KILL, 0, 1000, 1, "machine");
    end_process(&scene->run, scene->job, 1004, -1, SIGKILL);
    const struct finding *finding = judge(scene, "host-oom", false);
    assert_string_equal(finding->cause, "leak");
    assert_int_equal(scene->verdict.findings.count, 1);
    double sum = 0;
    for (size_t i = 0; i < finding->ledger->rows.count; i++) sum += finding->ledger->rows.items[i].bytes;
    assert_true(fabs(sum - 64 * GIB) < 1);
}

static void what_workers_took_while_they_were_read_is_not_a_neighbours(void **state) {
    struct scene *scene = *state;
    struct run_builder *run = &scene->run;
    int job = process_series(run, METRIC_HOST_JOB, 0, NO_DEVICE);
    int used = process_series(run, METRIC_HOST_USED, 0, NO_DEVICE), worker = 0;
    add_sample(run, job, 0, GIB);
    add_sample(run, used, 0, GIB);
    for (int i = 0; i < 5; i++) {
        worker = add_process(run, "worker", scene->job);
        int site = add_site(run, worker, SITE_HEAP, NO_DEVICE, add_user_stack(run, "train.py", 7));
        add_sample(run, site_series(run, site, METRIC_SITE_BYTES), 0.1, 18 * GIB);
        add_sample(run, process_series(run, METRIC_HOST_FOOTPRINT, worker, NO_DEVICE), 0.1, 8 * GIB);
    }
    add_sample(run, job, 0.1, 41 * GIB);
    add_sample(run, used, 0.1, 55 * GIB);
    add_happening(scene, EVENT_OOM_KILL, 0, 0.2, 1, "machine");
    end_process(run, worker, 0.2, -1, SIGKILL);
    assert_float_equal(finding_number(judge(scene, "host-oom", false), "workers_that_fit"), 3, 0);
}

static void a_scheduler_that_ends_a_full_job_is_no_shortage_and_no_crash(void **state) {
    struct scene *scene = *state;
    add_growth(scene, SITE_HEAP, 1000, 63 * GIB, 0);
    add_happening(scene, EVENT_SIGNAL, 0, 970, SIGTERM, NULL);
    end_process(&scene->run, scene->job, 1000, -1, SIGKILL);
    assert_null(judge(scene, NULL, false));
}

static void a_stranger_that_kills_a_full_job_is_a_shortage(void **state) {
    struct scene *scene = *state;
    add_growth(scene, SITE_HEAP, 1000, 63 * GIB, 0);
    end_process(&scene->run, scene->job, 1000, -1, SIGKILL);
    assert_string_equal(judge(scene, "host-oom", false)->cause, "working-set");
}

static void throttle_at_8_gib(struct scene *scene) {
    add_fact(&scene->run, 0, FACT_HOST_LIMIT, "8589934592");
    add_fact(&scene->run, 0, FACT_HOST_HARD_LIMIT, "68719476736");
    add_growth(scene, SITE_HEAP, 1000, 7.9 * GIB, 0);
    end_process(&scene->run, scene->job, 1000, -1, SIGKILL);
}

static void a_stranger_that_kills_a_throttled_job_is_a_shortage(void **state) {
    throttle_at_8_gib(*state);
    assert_true(finding_number(judge(*state, "host-oom", false), "limit_bytes") == 8 * GIB);
}

static void the_kernel_does_not_kill_where_it_throttles(void **state) {
    struct scene *scene = *state;
    throttle_at_8_gib(scene);
    add_line(scene, process_series(&scene->run, METRIC_HOST_MACHINE, 0, NO_DEVICE), 1000, 63 * GIB, 0);
    add_happening(scene, EVENT_OOM_KILL, 0, 1000, 1, "cgroup");
    const struct finding *finding = judge(scene, "host-oom", false);
    assert_string_equal(finding->cause, "other-process");
    assert_true(finding_number(finding, "limit_bytes") == 64 * GIB);
}

static void the_first_fatal_cuda_error_is_blamed_and_probes_are_not(void **state) {
    struct scene *scene = *state;
    add_happening(scene, EVENT_CUDA_ERROR, scene->job, 1, 1, "cuMemcpyAsync");
    assert_null(judge(scene, "crash", false));
    add_happening(scene, EVENT_CUDA_ERROR, scene->job, 20, 700, "cuStreamSynchronize");
    add_happening(scene, EVENT_CUDA_ERROR, scene->job, 21, 700, "cuMemFree");
    end_process(&scene->run, scene->job, 22, -1, SIGABRT);
    const struct finding *crash = judge(scene, "crash", false);
    assert_string_equal(crash->cause, "cuda-error");
    assert_int_equal(crash->location.where->line, 20);
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        SCENE(a_leak_that_fills_the_machine_in_a_week_is_forecast),
        SCENE(one_that_would_take_years_is_a_note),
        SCENE(a_leak_is_found_under_large_temporaries),
        SCENE(growth_that_slows_without_steps_is_a_note),
        SCENE(a_live_alert_waits_for_a_minute),
        SCENE(pinned_memory_is_one_finding_wherever_the_kernel_counts_it),
        SCENE(a_leak_that_the_kernel_ends_is_one_finding_whose_books_balance),
        SCENE(what_workers_took_while_they_were_read_is_not_a_neighbours),
        SCENE(a_scheduler_that_ends_a_full_job_is_no_shortage_and_no_crash),
        SCENE(a_stranger_that_kills_a_full_job_is_a_shortage),
        SCENE(a_stranger_that_kills_a_throttled_job_is_a_shortage),
        SCENE(the_kernel_does_not_kill_where_it_throttles),
        SCENE(the_first_fatal_cuda_error_is_blamed_and_probes_are_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
