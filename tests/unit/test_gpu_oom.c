#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>

#include "base/strings.h"
#include "support/gpu_job.h"

#include <cmocka.h>

enum { REQUEST_LINE = 99, FAILURE_TIME = 10 };

static struct holding hold(struct gpu_job *job, enum site_kind kind, const char *pool, int line, double gibibytes) {
    return (struct holding){job_site(job, kind, pool, line, NULL), gibibytes * GIB, 1};
}

// A request that PyTorch or JAX gave up on, or with no pool, a direct one.
static struct row_event refusal(struct gpu_job *job, const char *pool, double gibibytes, double free_gibibytes) {
    return (struct row_event){.process = job->process,
                              .stack = add_user_stack(&job->run, "job.py", REQUEST_LINE),
                              .time = FAILURE_TIME,
                              .kind = pool ? EVENT_POOL_OOM : EVENT_GPU_OOM,
                              .name = pool ? pool : "cuMemAlloc",
                              .bytes = (uint64_t)(gibibytes * GIB),
                              .free_bytes = free_gibibytes * GIB,
                              .total_bytes = GPU_BYTES};
}

// The event happens while a pool has this much reserved, and this much of that in use at line 5.
static void happen(struct gpu_job *job, struct row_event event, const char *pool, double reserved, double in_use) {
    struct holding holdings[] = {hold(job, SITE_ALLOCATION, pool, 4, reserved),
                                 hold(job, text_is(pool, "jax") ? SITE_JAX_BUFFER : SITE_TENSOR, pool, 5, in_use)};
    event.holdings = holdings;
    event.holding_count = COUNT_OF(holdings);
    add_event(&job->run, event);
}

static void die(struct gpu_job *job) {
    end_process(&job->run, job->process, FAILURE_TIME + 1, 1, 0);
}

static double group_bytes(const struct ledger *ledger, const char *group) {
    double bytes = 0;
    for (size_t i = 0; i < ledger->rows.count; i++) {
        assert_true(ledger->rows.items[i].bytes >= 0);
        if (!group || text_is(ledger->rows.items[i].group, group)) bytes += ledger->rows.items[i].bytes;
    }
    return bytes;
}

static const struct finding *expect_oom(struct gpu_job *job, const char *cause, int line) {
    const struct finding *finding = job_alarm(job);
    assert_non_null(finding);
    assert_string_equal(finding->id, "gpu-oom");
    assert_string_equal(finding->cause, cause);
    assert_int_equal(finding->severity, SEVERITY_ERROR);
    assert_int_equal(finding->location.where->line, line);
    assert_true(group_bytes(finding->ledger, NULL) == GPU_BYTES);
    return finding;
}

static int add_other_process(struct gpu_job *job, bool in_job, double gibibytes) {
    int id = add_process(&job->run, "other", 0);
    struct row row = {.kind = ROW_PROCESS, .process = model_process(job->run.model, id)->row};
    row.process.in_job = row.process.hooked = in_job;
    add_row(&job->run, row);
    add_sample(&job->run, process_series(&job->run, METRIC_GPU_PROCESS_BYTES, id, 0), 0, gibibytes * GIB);
    return id;
}

static void an_idle_cache_starves_a_direct_request(void **state) {
    struct gpu_job *job = *state;
    add_sample(&job->run, job_series(job, METRIC_DRIVER_BYTES), 1, 70 * GIB);
    add_sample(&job->run, job_series(job, METRIC_GPU_PROCESS_BYTES), 1, 70.5 * GIB);
    add_other_process(job, false, 1);
    happen(job, refusal(job, NULL, 16, 8), "pytorch", 70, 4);
    die(job);
    const struct finding *finding = expect_oom(job, "cache-starved", REQUEST_LINE);
    assert_true(text_has(finding->fix, "empty_cache"));
    assert_true(finding_number(finding, "cached_bytes") == 66 * GIB);
    assert_true(group_bytes(finding->ledger, "tensors") == 4 * GIB);
    assert_true(group_bytes(finding->ledger, "driver") == 0.5 * GIB);
    assert_true(group_bytes(finding->ledger, "other-process") == GIB);
    assert_true(group_bytes(finding->ledger, "unattributed") == 0.5 * GIB);
}

static void jax_starves_pytorch(void **state) {
    struct gpu_job *job = *state;
    happen(job, refusal(job, "pytorch", 30, 19), "jax", 60, 8);
    die(job);
    assert_float_equal(finding_number(expect_oom(job, "cache-starved", REQUEST_LINE), "jax_memory_fraction"), 0.13,
                       0.011);
}

static void another_workers_pool_starves_this_one(void **state) {
    struct gpu_job *job = *state;
    int other = add_other_process(job, true, 61);
    add_sample(&job->run, process_series(&job->run, METRIC_JAX_RESERVED, other, 0), 0, 60 * GIB);
    add_sample(&job->run, process_series(&job->run, METRIC_JAX_IN_USE, other, 0), 0, GIB);
    happen(job, refusal(job, "pytorch", 10, 2), "pytorch", 16, 16);
    die(job);
    assert_true(text_has(expect_oom(job, "cache-starved", REQUEST_LINE)->summary, "another process"));
}

static void fragmentation_advises_only_a_setting_that_is_off(void **state) {
    struct gpu_job *job = *state;
    happen(job, refusal(job, "pytorch", 13, 6), "pytorch", 73, 21);
    die(job);
    assert_true(text_has(expect_oom(job, "fragmentation", REQUEST_LINE)->fix, "expandable_segments"));
    add_fact(&job->run, job->process, FACT_ALLOCATOR_SETTINGS, "PYTORCH_ALLOC_CONF=expandable_segments:True");
    assert_false(text_has(expect_oom(job, "fragmentation", REQUEST_LINE)->fix, "expandable_segments"));
}

static void advice_keeps_the_options_that_are_in_force(void **state) {
    struct gpu_job *job = *state;
    happen(job, refusal(job, "pytorch", 13, 6), "pytorch", 73, 21);
    die(job);
    add_fact(&job->run, job->process, FACT_ALLOCATOR_SETTINGS, "PYTORCH_ALLOC_CONF=max_split_size_mb:64\n");
    assert_true(text_has(expect_oom(job, "fragmentation", REQUEST_LINE)->fix, "True` to `PYTORCH_ALLOC_CONF`"));
    add_fact(&job->run, job->process, FACT_ALLOCATOR_SETTINGS,
             "PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:64\nPYTORCH_ALLOC_CONF=expandable_segments:True\n");
    assert_true(text_has(expect_oom(job, "fragmentation", REQUEST_LINE)->fix, "True` to `PYTORCH_CUDA_ALLOC_CONF`"));
}

static void advice_names_the_jax_variable_that_the_job_sets(void **state) {
    struct gpu_job *job = *state;
    happen(job, refusal(job, "pytorch", 30, 19), "jax", 60, 8);
    die(job);
    assert_true(text_has(expect_oom(job, "cache-starved", REQUEST_LINE)->fix, "`XLA_PYTHON_CLIENT_MEM_FRACTION=0."));
    add_fact(&job->run, job->process, FACT_ALLOCATOR_SETTINGS, "XLA_CLIENT_MEM_FRACTION=.75\n");
    assert_true(text_has(expect_oom(job, "cache-starved", REQUEST_LINE)->fix, "`XLA_CLIENT_MEM_FRACTION=0."));
}

static void slivers_are_not_fragmentation(void **state) {
    struct gpu_job *job = *state;
    add_other_process(job, false, 1);
    happen(job, refusal(job, "pytorch", 0.25, 0.125), "pytorch", 78, 77);
    die(job);
    assert_true(finding_number(expect_oom(job, "working-set", REQUEST_LINE), "over_bytes") == 0.125 * GIB);
}

static void a_closed_pool_may_or_may_not_be_idle(void **state) {
    struct gpu_job *job = *state;
    happen(job, refusal(job, "pytorch", 30, 9), "cupy", 70, 0);
    die(job);
    assert_true(text_has(expect_oom(job, "unknown", REQUEST_LINE)->fix, "free_all_blocks"));
}

static void a_negative_size_is_recognised(void **state) {
    struct gpu_job *job = *state;
    struct row_event event = refusal(job, NULL, 0, 79);
    event.bytes = (uint64_t)-4096;
    add_event(&job->run, event);
    die(job);
    assert_true(finding_number(expect_oom(job, "oversized-request", REQUEST_LINE), "signed_bytes") == -4096);
}

static void a_neighbour_is_named_and_a_stale_figure_gives_way(void **state) {
    struct gpu_job *job = *state;
    int other = add_other_process(job, false, 75);
    happen(job, refusal(job, "pytorch", 8, 4), "pytorch", 8, 8);
    die(job);
    const struct finding *finding = expect_oom(job, "other-process", REQUEST_LINE);
    assert_int_equal(finding_number(finding, "holder_pid"), model_process(job->run.model, other)->row.pid);
    assert_true(group_bytes(finding->ledger, "other-process") == 68 * GIB);
}

static void a_small_leak_in_what_a_neighbour_left_is_not_the_cause(void **state) {
    struct gpu_job *job = *state;
    add_other_process(job, false, 77);
    job_pile_up(job, job_site(job, SITE_TENSOR, "pytorch", 7, NULL), 2, FAILURE_TIME, 10, 20 * MIB);
    happen(job, refusal(job, "pytorch", 1, 0.5), "pytorch", 2, 2);
    die(job);
    judge_run(job->run.model, (struct judge_options){NAN, NAN, false}, &job->verdict);
    assert_string_equal(verdict_alarm(&job->verdict, "gpu-oom")->cause, "other-process");
    assert_int_equal(verdict_alarm(&job->verdict, "gpu-leak")->location.where->line, 7);
}

static void a_neighbour_out_of_sight_is_inferred(void **state) {
    struct gpu_job *job = *state;
    happen(job, refusal(job, "pytorch", 8, 4), "pytorch", 8, 8);
    die(job);
    assert_true(text_has(expect_oom(job, "other-process", REQUEST_LINE)->fix, "container"));
}

static void jaxs_limit_gets_a_fraction_that_fits(void **state) {
    struct gpu_job *job = *state;
    add_sample(&job->run, job_series(job, METRIC_JAX_LIMIT), 0, 60 * GIB);
    happen(job, refusal(job, "jax", 32, 19), "jax", 60, 32);
    die(job);
    assert_float_equal(finding_number(expect_oom(job, "working-set", REQUEST_LINE), "jax_memory_fraction"), 0.84,
                       0.011);
}

static void a_refusal_with_room_to_spare_is_unknown(void **state) {
    struct gpu_job *job = *state;
    add_event(&job->run, refusal(job, NULL, 1, 79));
    die(job);
    expect_oom(job, "unknown", REQUEST_LINE);
}

static void a_leak_and_its_failure_are_one_finding(void **state) {
    struct gpu_job *job = *state;
    job_pile_up(job, job_site(job, SITE_TENSOR, "pytorch", 7, NULL), 2, FAILURE_TIME, 9, GIB);
    happen(job, refusal(job, "pytorch", 8, 4), "pytorch", 75, 74);
    die(job);
    assert_int_equal(expect_oom(job, "leak", 7)->related.items[0].where->line, REQUEST_LINE);
}

static void the_leaking_process_is_blamed_not_the_victim(void **state) {
    struct gpu_job *job = *state;
    happen(job, refusal(job, "pytorch", 8, 4), "pytorch", 2, 2);
    die(job);
    job->process = add_other_process(job, true, 73);
    job_pile_up(job, job_site(job, SITE_ALLOCATION, NULL, 7, NULL), 2, FAILURE_TIME, 9, GIB);
    assert_int_equal(expect_oom(job, "leak", 7)->location.process, job->process);
}

static void a_model_that_does_not_fit_is_no_leak(void **state) {
    struct gpu_job *job = *state;
    job_pile_up(job, job_site(job, SITE_TENSOR, "pytorch", 7, "from_pretrained"), 2, FAILURE_TIME, 9, GIB);
    happen(job, refusal(job, "pytorch", 8, 4), "pytorch", 75, 74);
    die(job);
    expect_oom(job, "working-set", REQUEST_LINE);
}

static void a_leak_between_two_samples_shows_by_its_loop(void **state) {
    struct gpu_job *job = *state;
    struct holding kept = {job_site(job, SITE_ALLOCATION, NULL, 7, NULL), 75 * GIB, 75};
    add_sample(&job->run, site_series(&job->run, kept.site, METRIC_SITE_BYTES), FAILURE_TIME + 0.02, kept.bytes);
    struct row_event event = refusal(job, NULL, 8, 4);
    event.holdings = &kept;
    event.holding_count = 1;
    add_event(&job->run, event);
    die(job);
    expect_oom(job, "working-set", REQUEST_LINE);
    int scratch = job_site(job, SITE_ALLOCATION, NULL, 6, NULL);
    add_sample(&job->run, site_series(&job->run, scratch, METRIC_SITE_CREATED), FAILURE_TIME + 0.02, 75);
    expect_oom(job, "leak", 7);
}

// After long and healthy training, a forward pass at line 7 keeps 640 tensors in 8 s.
static void fill_in_forward_pass(struct gpu_job *job) {
    struct holding kept = {job_site(job, SITE_TENSOR, "pytorch", 7, "_call_impl"), 72 * GIB, 640};
    add_sample(&job->run, site_series(&job->run, kept.site, METRIC_SITE_BYTES), 0, 0);
    job_pile_up(job, kept.site, 92, 100, 80, kept.bytes / kept.count);
    job_launch(job, 0, 100, 100);
    struct row_event event = refusal(job, "pytorch", 8, 4);
    event.time = 100;
    event.launches = 10000;
    event.holdings = &kept;
    event.holding_count = 1;
    add_event(&job->run, event);
    end_process(&job->run, job->process, 101, 1, 0);
}

static void an_evaluation_that_keeps_its_outputs_is_a_leak(void **state) {
    fill_in_forward_pass(*state);
    expect_oom(*state, "leak", 7);
}

static void one_slow_pass_through_a_deep_model_is_not(void **state) {
    struct gpu_job *job = *state;
    add_sample(&job->run, site_series(&job->run, job_site(job, SITE_TENSOR, "pytorch", 3, "_apply"), METRIC_SITE_COUNT),
               0, 300);
    fill_in_forward_pass(job);
    expect_oom(job, "working-set", REQUEST_LINE);
}

static void a_server_that_stays_full_still_leaks(void **state) {
    struct gpu_job *job = *state;
    job_pile_up(job, job_site(job, SITE_TENSOR, "pytorch", 7, NULL), 2, FAILURE_TIME, 9, GIB);
    happen(job, refusal(job, "pytorch", 8, 4), "pytorch", 75, 74);
    run_until(&job->run, 100);
    assert_string_equal(job_live_alarm(job)->id, "gpu-leak");
}

static void a_failure_is_a_note_until_the_process_fails(void **state) {
    struct gpu_job *job = *state;
    happen(job, refusal(job, "pytorch", 8, 4), "pytorch", 75, 74);
    assert_null(job_live_alarm(job));
    end_process(&job->run, job->process, FAILURE_TIME + 1, 0, 0);
    assert_null(job_alarm(job));
    assert_string_equal(job_note(job)->cause, "working-set");
}

static void a_later_failure_is_unrelated(void **state) {
    struct gpu_job *job = *state;
    happen(job, refusal(job, "pytorch", 8, 4), "pytorch", 75, 74);
    job_launch(job, FAILURE_TIME, FAILURE_TIME + 1, 500);
    die(job);
    assert_null(job_alarm(job));
}

static void being_stopped_is_no_failure(void **state) {
    struct gpu_job *job = *state;
    happen(job, refusal(job, "pytorch", 8, 4), "pytorch", 75, 74);
    add_event(&job->run, (struct row_event){.kind = EVENT_SIGNAL, .code = SIGINT, .time = FAILURE_TIME + 0.5});
    die(job);
    assert_null(job_alarm(job));
}

static void pytorchs_retry_is_no_failure(void **state) {
    struct gpu_job *job = *state;
    struct row_event event = refusal(job, NULL, 8, 4);
    event.stack = add_stack(&job->run, &(struct frame){.module = "/lib/libc10_cuda.so"}, 1);
    happen(job, event, "pytorch", 75, 4);
    die(job);
    assert_non_null(job_alarm(job)); // this PyTorch reports nothing, so its giving up would not be seen
    add_sample(&job->run, job_series(job, METRIC_TORCH_RESERVED), 0, 75 * GIB);
    assert_null(job_alarm(job));
    assert_null(job_note(job));
}

static void a_worker_may_leave_the_failing_to_its_parent(void **state) {
    struct gpu_job *job = *state;
    die(job);
    job->process = add_process(&job->run, "worker", job->process);
    happen(job, refusal(job, "pytorch", 8, 4), "pytorch", 75, 74);
    end_process(&job->run, job->process, FAILURE_TIME + 0.5, 0, 0);
    expect_oom(job, "working-set", REQUEST_LINE);
    struct row next_stage = {.kind = ROW_PROCESS,
                             .process = model_process(job->run.model, add_process(&job->run, "train.py", 1))->row};
    next_stage.process.started = FAILURE_TIME + 0.6;
    add_row(&job->run, next_stage);
    assert_null(job_alarm(job));
}

static void an_ignored_failure_is_blamed_for_the_fault_after_it(void **state) {
    struct gpu_job *job = *state;
    happen(job, refusal(job, NULL, 8, 4), "pytorch", 75, 74);
    job_launch(job, FAILURE_TIME, FAILURE_TIME + 1, 500);
    add_event(&job->run, (struct row_event){
                             .process = job->process, .kind = EVENT_CUDA_ERROR, .code = 700, .time = FAILURE_TIME + 1});
    assert_true(text_has(expect_oom(job, "working-set", REQUEST_LINE)->related.items[0].label, "700"));
}

static void the_peak_has_a_ledger_that_balances(void **state) {
    struct gpu_job *job = *state;
    add_other_process(job, false, 10);
    happen(job,
           (struct row_event){
               .process = job->process, .kind = EVENT_GPU_PEAK, .time = 5, .free_bytes = NAN, .total_bytes = NAN},
           "jax", 60, 1);
    assert_null(job_alarm(job));
    assert_int_equal(job->verdict.peaks.count, 1);
    assert_true(group_bytes(job->verdict.peaks.items[0], NULL) == GPU_BYTES);
    assert_true(group_bytes(job->verdict.peaks.items[0], "free") == 10 * GIB);
    assert_true(text_has(job->verdict.cleared.items[0], "JAX reserved"));
}

static void the_peak_follows_growth_that_is_no_allocation(void **state) {
    struct gpu_job *job = *state;
    happen(job, (struct row_event){.process = job->process, .kind = EVENT_GPU_PEAK, .time = 1}, "pytorch", 1, 1);
    add_sample(&job->run, job_series(job, METRIC_GPU_PROCESS_BYTES), 1, GIB);
    add_sample(&job->run, job_series(job, METRIC_GPU_PROCESS_BYTES), 5, 9 * GIB);
    run_until(&job->run, 10);
    assert_null(job_alarm(job));
    assert_true(group_bytes(job->verdict.peaks.items[0], "free") == 71 * GIB);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, gpu_job_setup, gpu_job_teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_idle_cache_starves_a_direct_request),
        TEST(jax_starves_pytorch),
        TEST(another_workers_pool_starves_this_one),
        TEST(fragmentation_advises_only_a_setting_that_is_off),
        TEST(advice_keeps_the_options_that_are_in_force),
        TEST(advice_names_the_jax_variable_that_the_job_sets),
        TEST(slivers_are_not_fragmentation),
        TEST(a_closed_pool_may_or_may_not_be_idle),
        TEST(a_negative_size_is_recognised),
        TEST(a_neighbour_is_named_and_a_stale_figure_gives_way),
        TEST(a_small_leak_in_what_a_neighbour_left_is_not_the_cause),
        TEST(a_neighbour_out_of_sight_is_inferred),
        TEST(jaxs_limit_gets_a_fraction_that_fits),
        TEST(a_refusal_with_room_to_spare_is_unknown),
        TEST(a_leak_and_its_failure_are_one_finding),
        TEST(the_leaking_process_is_blamed_not_the_victim),
        TEST(a_model_that_does_not_fit_is_no_leak),
        TEST(a_leak_between_two_samples_shows_by_its_loop),
        TEST(an_evaluation_that_keeps_its_outputs_is_a_leak),
        TEST(one_slow_pass_through_a_deep_model_is_not),
        TEST(a_server_that_stays_full_still_leaks),
        TEST(a_failure_is_a_note_until_the_process_fails),
        TEST(a_later_failure_is_unrelated),
        TEST(being_stopped_is_no_failure),
        TEST(pytorchs_retry_is_no_failure),
        TEST(a_worker_may_leave_the_failing_to_its_parent),
        TEST(an_ignored_failure_is_blamed_for_the_fault_after_it),
        TEST(the_peak_has_a_ledger_that_balances),
        TEST(the_peak_follows_growth_that_is_no_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
