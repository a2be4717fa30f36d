// What takes a cgroup, a long run or several GPUs, and so cannot be had from a real program in a test.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/strings.h"
#include "rules/rule.h"
#include "schema/names.h"
#include "schema/names_nvml.h"
#include "schema/names_threads.h"
#include "support/run_builder.h"

#include <cmocka.h> // last: it takes the name `fail`

struct job {
    double seconds, utilization, launches_per_second;
    int devices;
    double throttled, cores;
    const char *library_file; // where its main thread runs, below the user's line
    bool loads_modules, live;
    double at_queue,
        at_gil; // shares of the main thread's time; with either, it is another thread that runs at the line
};

static void add_counter(struct run_builder *run, const char *metric, int process, double seconds, double rate) {
    add_ramp(run, process_series(run, metric, process, NO_DEVICE), 0, seconds, 0, rate);
}

static void add_wait(struct run_builder *run, int process, double seconds, double share, struct frame innermost) {
    const struct frame frames[] = {
        innermost,
        {.file = "/work/train.py", .function = "main", .line = 70, .is_python = true, .is_user = true},
    };
    add_activity(run, (struct row_activity){.process = process,
                                            .thread = 1000 + process,
                                            .is_main = true,
                                            .stack = add_stack(run, frames, 2),
                                            .state = STATE_SLEEPING,
                                            .object = OBJECT_LOCK,
                                            .to = seconds,
                                            .seconds = share * seconds});
}

static struct run_builder run_of(struct job job) {
    struct run_builder run = run_new();
    int process = add_process(&run, "train.py", 0);
    for (int device = 0; device < (job.devices ? job.devices : 1); device++) {
        add_device(&run, device, 80e9);
        add_sample(&run, process_series(&run, METRIC_GPU_PROCESS_BYTES, process, device), 0, 1e9);
        add_sample(&run, process_series(&run, METRIC_GPU_UTILIZATION, 0, device), 0, job.utilization);
    }
    add_counter(&run, METRIC_LAUNCHES, process, job.seconds, job.launches_per_second ? job.launches_per_second : 100);
    add_counter(&run, METRIC_CPU_SECONDS, process, job.seconds, job.cores);
    add_fact(&run, 0, FACT_CPU_QUOTA, "0.5");
    add_counter(&run, METRIC_CPU_PERIODS, 0, job.seconds, 10);
    add_counter(&run, METRIC_CPU_THROTTLED_PERIODS, 0, job.seconds, 10 * job.throttled);
    if (job.loads_modules)
        add_ramp(&run, site_series(&run, add_site(&run, process, SITE_MODULE, 0, 0), METRIC_SITE_CREATED), 0,
                 job.seconds, 0, 5);
    const struct frame frames[] = {
        {.file = job.library_file, .function = "call", .line = 1, .is_python = true},
        {.file = "/work/train.py", .function = "step", .line = 41, .is_python = true, .is_user = true},
    };
    bool main_waits = job.at_queue + job.at_gil > 0;
    if (main_waits) {
        add_wait(&run, process, job.seconds, job.at_queue,
                 (struct frame){.file = "/lib/queue.py", .function = "get", .line = 1, .is_python = true});
        add_wait(&run, process, job.seconds, job.at_gil,
                 (struct frame){.file = "/lib/torch/optim.py", .function = "step", .line = 1, .is_python = true});
    }
    add_activity(&run, (struct row_activity){.process = process,
                                             .thread = (main_waits ? 2000 : 1000) + process,
                                             .is_main = !main_waits,
                                             .stack = add_stack(&run, frames, 2),
                                             .state = STATE_RUNNING,
                                             .to = job.seconds,
                                             .seconds = job.seconds});
    return run;
}

// A cause of NULL is no finding.
static void expect(struct job job, const char *cause, enum severity severity) {
    struct run_builder run = run_of(job);
    struct verdict verdict = {0};
    GPU_STARVED_RULE.check(
        &(struct rule_context){run.model, {.from = NAN, .to = NAN, .live = job.live}, &verdict, NULL});
    assert_int_equal(verdict.findings.count, cause != NULL);
    for (size_t i = 0; i < verdict.findings.count; i++) {
        assert_string_equal(verdict.findings.items[i]->cause, or_empty(cause));
        assert_int_equal(verdict.findings.items[i]->severity, severity);
        assert_int_equal(verdict.findings.items[i]->location.where->line, text_is(cause, "unknown") ? 70 : 41);
    }
    verdict_free(&verdict);
    model_free(run.model);
}

static void throttling_is_the_cause_only_if_the_job_uses_the_quota(void **state) {
    (void)state;
    expect((struct job){.seconds = 20, .utilization = 0.1, .throttled = 0.9, .cores = 0.5}, "cpu-quota",
           SEVERITY_WARNING);
    expect((struct job){.seconds = 20, .utilization = 0.1, .throttled = 0.9, .cores = 0.1}, "host-code",
           SEVERITY_WARNING);
    expect((struct job){.seconds = 20, .utilization = 0.1, .throttled = 0.1, .cores = 0.5}, "host-code",
           SEVERITY_WARNING);
}

static void a_busy_gpu_is_not_starved_whatever_the_host_does(void **state) {
    (void)state;
    expect((struct job){.seconds = 20, .utilization = 0.6, .throttled = 0.9, .cores = 0.5}, NULL, SEVERITY_NOTE);
}

static void a_model_split_over_gpus_keeps_one_busy_at_a_time(void **state) {
    (void)state;
    expect((struct job){.seconds = 20, .utilization = 0.24, .devices = 4}, NULL, SEVERITY_NOTE);
}

static void launching_flat_out_is_no_lines_fault(void **state) {
    (void)state;
    expect((struct job){.seconds = 20, .utilization = 0.2, .launches_per_second = 40000}, "launch-bound",
           SEVERITY_NOTE);
}

static void loading_kernels_is_start_up(void **state) {
    (void)state;
    expect((struct job){.seconds = 8, .loads_modules = true}, "host-code", SEVERITY_NOTE);
}

static void a_live_alert_waits_for_a_minute_of_evidence(void **state) {
    (void)state;
    expect((struct job){.seconds = 50, .utilization = 0.1, .live = true}, NULL, SEVERITY_NOTE);
    expect((struct job){.seconds = 100, .utilization = 0.1, .live = true}, "host-code", SEVERITY_WARNING);
}

static void one_long_compilation_is_a_note_until_it_outlasts_any_warm_up(void **state) {
    (void)state;
    const char *dynamo = "/env/torch/_dynamo/convert_frame.py";
    expect((struct job){.seconds = 200, .library_file = dynamo}, "recompiling", SEVERITY_NOTE);
    expect((struct job){.seconds = 1500, .library_file = dynamo}, "recompiling", SEVERITY_WARNING);
}

static void waiting_for_the_gil_of_a_producer_is_waiting_for_input(void **state) {
    (void)state;
    expect((struct job){.seconds = 20, .at_queue = 0.25, .at_gil = 0.7}, "input-pipeline", SEVERITY_WARNING);
    expect((struct job){.seconds = 20, .at_queue = 0.25}, "unknown", SEVERITY_NOTE);
    expect((struct job){.seconds = 20, .at_gil = 0.9}, "unknown", SEVERITY_NOTE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(throttling_is_the_cause_only_if_the_job_uses_the_quota),
        cmocka_unit_test(a_busy_gpu_is_not_starved_whatever_the_host_does),
        cmocka_unit_test(a_model_split_over_gpus_keeps_one_busy_at_a_time),
        cmocka_unit_test(launching_flat_out_is_no_lines_fault),
        cmocka_unit_test(loading_kernels_is_start_up),
        cmocka_unit_test(a_live_alert_waits_for_a_minute_of_evidence),
        cmocka_unit_test(one_long_compilation_is_a_note_until_it_outlasts_any_warm_up),
        cmocka_unit_test(waiting_for_the_gil_of_a_producer_is_waiting_for_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
