#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail // base/error.h has its own
#include <math.h>

#include "base/units.h"
#include "knowledge/cuda.h"
#include "knowledge/gpu_code.h"
#include "rules/rule.h"
#include "schema/names.h"
#include "schema/names_env.h"
#include "schema/names_nvml.h"
#include "schema/names_threads.h"
#include "support/run_builder.h"

enum { JOB = 1 };

static void add_time_in(struct run_builder *run, int process, const char *file, const char *object, double seconds) {
    struct frame frames[] = {{.file = file, .function = "f", .line = 1, .is_python = true},
                             {.file = "/train.py", .function = "main", .line = 7, .is_python = true, .is_user = true}};
    int stack = file ? add_stack(run, frames, 2) : add_stack(run, &frames[1], 1);
    add_activity(run, (struct row_activity){.process = process,
                                            .thread = 1,
                                            .stack = stack,
                                            .is_main = true,
                                            .state = object ? STATE_SLEEPING : STATE_RUNNING,
                                            .object = object,
                                            .to = seconds,
                                            .seconds = seconds});
}

// A job that has loaded a CUDA build of this framework, and has kept a CPU busy.
static struct run_builder busy_job(const char *build_key, bool has_gpu, double seconds) {
    struct run_builder run = run_new();
    add_process(&run, "train.py", 0);
    add_fact(&run, JOB, build_key, BUILD_CUDA);
    add_fact(&run, 0, FACT_NVML_STATE, has_gpu ? "ok" : "no NVIDIA driver was found");
    if (has_gpu) add_device(&run, 0, 16 * GIB);
    add_ramp(&run, process_series(&run, METRIC_CPU_SECONDS, JOB, NO_DEVICE), 0, seconds, 0, 1);
    return run;
}

static struct run_builder training_on_cpu(bool has_gpu, double seconds) {
    struct run_builder run = busy_job(FACT_BUILD "pytorch", has_gpu, seconds);
    add_time_in(&run, JOB, "/site-packages/torch/nn/modules/linear.py", NULL, seconds);
    return run;
}

// Frees the run. `expected` is as in "warning never-launched", or "" for no finding.
static void check(struct run_builder run, bool live, const char *expected) {
    struct verdict verdict = {0};
    GPU_UNUSED_RULE.check(&(struct rule_context){run.model, {NAN, NAN, live}, &verdict, NULL});
    const struct finding *finding = verdict.findings.count ? verdict.findings.items[0] : NULL;
    assert_true(verdict.findings.count <= 1);
    assert_string_equal(
        finding ? verdict_text(&verdict, "%s %s", severity_name(finding->severity), finding->cause) : "", expected);
    verdict_free(&verdict);
    model_free(run.model);
}

static void needs_work_in_the_framework(void **state) {
    (void)state;
    check(training_on_cpu(true, 5), false, "warning never-launched");
    check(training_on_cpu(true, 1), false, "");
    static const char *const NOT_COMPUTING[] = {
        NULL, "/site-packages/numpy/linalg.py", "/site-packages/torch/serialization.py",
        "/site-packages/torch/utils/data/dataloader.py", "<frozen importlib._bootstrap>"};
    for (size_t i = 0; i < COUNT_OF(NOT_COMPUTING); i++) {
        struct run_builder run = busy_job(FACT_BUILD "pytorch", true, 20);
        add_time_in(&run, JOB, NOT_COMPUTING[i], NULL, 20);
        check(run, false, "");
    }
}

static void does_not_blame_a_sleep_that_queues_for_a_cpu(void **state) {
    (void)state;
    struct run_builder run = training_on_cpu(true, 5);
    struct frame nap = {.file = "/train.py", .line = 9, .source = "time.sleep(1)", .is_python = true, .is_user = true};
    add_activity(&run, (struct row_activity){.process = JOB,
                                             .thread = 2,
                                             .stack = add_stack(&run, &nap, 1),
                                             .state = STATE_RUNNING,
                                             .to = 8,
                                             .seconds = 8});
    struct verdict verdict = {0};
    GPU_UNUSED_RULE.check(&(struct rule_context){run.model, {NAN, NAN, false}, &verdict, NULL});
    assert_int_equal(verdict.findings.count, 1);
    assert_int_equal(verdict.findings.items[0]->location.where->line, 7);
    verdict_free(&verdict);
    model_free(run.model);
}

static void waits_in_mid_run_for_a_job_that_can_still_reach_the_gpu(void **state) {
    (void)state;
    check(training_on_cpu(true, 30), true, "note never-launched");
    check(training_on_cpu(true, 200), true, "warning never-launched");
    check(training_on_cpu(false, 15), true, "warning no-driver");
}

static void is_a_warning_only_where_a_gpu_was_meant(void **state) {
    (void)state;
    static const char *const CASES[][3] = {
        {BUILD_CUDA, NULL, "warning no-driver"},    {BUILD_CUDA, "", "note no-driver"},
        {BUILD_CPU, NULL, "note cpu-only-build"},   {BUILD_CPU, "-1", "note cpu-only-build"},
        {BUILD_CPU, "0", "warning cpu-only-build"}, {BUILD_OTHER, "0", ""},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct run_builder run = training_on_cpu(false, 5);
        add_fact(&run, JOB, FACT_BUILD "pytorch", CASES[i][0]);
        if (CASES[i][1]) add_fact(&run, 0, FACT_VARIABLE "CUDA_VISIBLE_DEVICES", CASES[i][1]);
        check(run, false, CASES[i][2]);
    }
    struct run_builder run = training_on_cpu(false, 5);
    add_fact(&run, JOB, FACT_BUILD "pytorch", BUILD_CPU);
    add_fact(&run, 0, FACT_VARIABLE "SLURM_JOB_GPUS", "0");
    check(run, false, "warning cpu-only-build");
}

static void leaves_gpu_work_alone(void **state) {
    (void)state;
    struct run_builder run = training_on_cpu(true, 5);
    add_sample(&run, process_series(&run, METRIC_LAUNCHES, JOB, NO_DEVICE), 4, 500);
    check(run, false, "");

    run = training_on_cpu(true, 5);
    add_fact(&run, JOB, FACT_NVML_GRAPHICS, "1");
    check(run, false, "");

    run = training_on_cpu(true, 5);
    add_sample(&run, process_series(&run, METRIC_LAUNCHES, add_process(&run, "learner", JOB), NO_DEVICE), 4, 500);
    check(run, false, "note never-launched");
}

static void a_test_launch_is_not_use(void **state) {
    (void)state;
    for (int is_tiny = 0; is_tiny <= 1; is_tiny++) {
        struct run_builder run = training_on_cpu(true, 5);
        add_sample(&run, process_series(&run, METRIC_LAUNCHES, JOB, NO_DEVICE), 0.1, 1);
        add_sample(&run, process_series(&run, METRIC_DRIVER_BYTES, JOB, 0), 0.1, is_tiny ? 2 * MIB : GIB);
        check(run, false, is_tiny ? "warning never-launched" : "note never-launched");
    }
}

static void judges_by_nvml_without_hooks(void **state) {
    (void)state;
    static const struct {
        double bytes, utilization;
        const char *expected;
    } CASES[] = {{0, 0.9, "warning never-launched"}, {GIB, 0.9, ""}, {GIB, 0, "note never-launched"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct run_builder run = training_on_cpu(true, 5);
        struct row_process row = model_process(run.model, JOB)->row;
        row.hooked = false;
        row.name = row.command = "train.py";
        row.user = NULL;
        add_row(&run, (struct row){ROW_PROCESS, .process = row});
        add_fact(&run, JOB, FACT_LIBRARIES, "libcuda.so.580.95.05");
        add_sample(&run, process_series(&run, METRIC_GPU_UTILIZATION, 0, 0), 0, CASES[i].utilization);
        if (CASES[i].bytes > 0)
            add_sample(&run, process_series(&run, METRIC_GPU_PROCESS_BYTES, JOB, 0), 0, CASES[i].bytes);
        check(run, false, CASES[i].expected);
    }
}

static void sees_jax_in_a_line_that_waits_for_its_threads(void **state) {
    (void)state;
    struct run_builder run = busy_job(FACT_BUILD "jax", true, 5);
    add_time_in(&run, JOB, NULL, OBJECT_LOCK, 5);
    add_fact(&run, JOB, FACT_VARIABLE "JAX_PLATFORMS", "cpu");
    check(run, false, "warning devices-hidden");

    run = busy_job(FACT_BUILD "jax", true, 5);
    add_time_in(&run, JOB, "/usr/lib/python3.12/threading.py", OBJECT_LOCK, 5);
    check(run, false, "");
}

static void walks_the_chain_in_order(void **state) {
    (void)state;
    struct row_event failure = {.process = JOB,
                                .device = NO_DEVICE,
                                .kind = EVENT_LOAD_FAILED,
                                .name = "libcudnn.so.8",
                                .text = "libcudnn.so.8: cannot open shared object file: No such file or directory"};
    static const char *const CASES[][3] = {{"12.2", "", "warning driver-too-old"},
                                           {"13.0", "", "warning missing-library"},
                                           {"13.0", "libcudnn.so.9", "warning never-launched"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct run_builder run = training_on_cpu(true, 5);
        add_fact(&run, JOB, FACT_BUILD_CUDA "pytorch", "13.0");
        add_fact(&run, 0, FACT_NVML_CUDA, CASES[i][0]);
        add_fact(&run, JOB, FACT_LIBRARIES, CASES[i][1]);
        add_event(&run, failure);
        check(run, false, CASES[i][2]);
    }
}

static struct run_builder failure_after(const char *kind, int code, struct frame inner, const char *source) {
    struct run_builder run = busy_job(FACT_BUILD "pytorch", true, 1);
    struct frame frames[] = {inner, {.file = "/a.py", .line = 3, .source = source, .is_python = true, .is_user = true}};
    add_event(&run, (struct row_event){.process = JOB,
                                       .device = NO_DEVICE,
                                       .kind = kind,
                                       .code = code,
                                       .time = 0.5,
                                       .text = "CUDA_VISIBLE_DEVICES=",
                                       .stack = add_stack(&run, frames, 2)});
    end_process(&run, JOB, 1, 1, 0);
    return run;
}

static void does_not_take_any_early_failure_for_a_refused_gpu(void **state) {
    (void)state;
    struct frame asking = {.function = "is_available", .is_python = true},
                 using = {.function = "_lazy_init", .is_python = true};
    check(failure_after(EVENT_DRIVER_SOUGHT, 0, (struct frame){.module = "/libcublasLt.so.13"}, "import torch"), false,
          "");
    check(failure_after(EVENT_CUDA_INIT, 0, asking, "print(is_available())"), false, "");
    check(failure_after(EVENT_CUDA_INIT, 100, asking, "print(is_available())"), false, "note devices-hidden");
    check(failure_after(EVENT_CUDA_INIT, 100, asking, "assert is_available()"), false, "error devices-hidden");
    check(failure_after(EVENT_CUDA_INIT, 100, using, "model.cuda()"), false, "error devices-hidden");
}

static void knows_which_code_runs_on_which_gpu(void **state) {
    (void)state;
    static const struct {
        const char *built;
        int cuda, gpu;
        bool runs;
    } CASES[] = {
        {"sm_75 sm_80", 0, 86, true},       {"sm_75 sm_86", 0, 80, false}, {"sm_80 sm_90", 0, 120, false},
        {"sm_80 compute_80", 0, 120, true}, {"compute_90", 0, 89, false},  {"sm_80 sm_86", 1300, 87, false},
        {"sm_80", 1302, 87, true},          {"sm_80", 0, 87, true},        {"compute_80", 1206, 87, true},
        {"sm_87", 1302, 89, false},         {"sm_60", 1002, 62, false},    {"sm_100", 1208, 101, false},
        {"sm_101", 1208, 110, true},        {"sm_90a", 0, 90, true},       {"sm_90a compute_90a", 0, 100, false},
        {"sm_100a", 0, 103, false},         {"sm_100f", 0, 103, true},     {"compute_100f", 0, 120, false},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_int_equal(architectures_cover(CASES[i].built, CASES[i].cuda, CASES[i].gpu), CASES[i].runs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(needs_work_in_the_framework),
        cmocka_unit_test(does_not_blame_a_sleep_that_queues_for_a_cpu),
        cmocka_unit_test(waits_in_mid_run_for_a_job_that_can_still_reach_the_gpu),
        cmocka_unit_test(is_a_warning_only_where_a_gpu_was_meant),
        cmocka_unit_test(leaves_gpu_work_alone),
        cmocka_unit_test(a_test_launch_is_not_use),
        cmocka_unit_test(judges_by_nvml_without_hooks),
        cmocka_unit_test(sees_jax_in_a_line_that_waits_for_its_threads),
        cmocka_unit_test(walks_the_chain_in_order),
        cmocka_unit_test(does_not_take_any_early_failure_for_a_refused_gpu),
        cmocka_unit_test(knows_which_code_runs_on_which_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
