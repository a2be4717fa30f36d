#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include "base/strings.h"
#include "support/gpu_job.h"

#include <cmocka.h>

#define assert_near(finding, key, value) assert_float_equal(finding_number(finding, key) / (value), 1, 0.03)

static const struct finding *expect_leak(struct gpu_job *job, const char *cause, int line) {
    const struct finding *finding = job_alarm(job);
    assert_non_null(finding);
    assert_string_equal(finding->id, "gpu-leak");
    assert_string_equal(finding->cause, cause);
    assert_int_equal(finding->location.where ? finding->location.where->line : 0, line);
    return finding;
}

static int tensors(struct gpu_job *job, int line, const char *inside) {
    return job_site(job, SITE_TENSOR, "pytorch", line, inside);
}

static bool says_not_checked(const struct gpu_job *job, const char *why) {
    for (size_t i = 0; i < job->verdict.not_checked.count; i++)
        if (text_has(job->verdict.not_checked.items[i].why, why)) return true;
    return false;
}

static double in_pages(double time) {
    return 520 * MIB + 2 * MIB * floor(100 * time * 573e3 / (2 * MIB));
}

static void ties_the_drivers_growth_to_streams(void **state) {
    struct gpu_job *job = *state;
    job_pile_up(job, job_site(job, SITE_EVENT, NULL, 4, NULL), 0, 10, 400, 0);
    job_pile_up(job, job_site(job, SITE_STREAM, NULL, 5, NULL), 0, 10, 100, 0);
    add_curve(&job->run, job_series(job, METRIC_GPU_PROCESS_BYTES), 0, 10, in_pages);
    add_curve(&job->run, process_series(&job->run, METRIC_GPU_USED, 0, 0), 0, 10, in_pages);
    job_launch(job, 0, 10, 200);
    const struct finding *finding = expect_leak(job, "stream", 5);
    assert_near(finding, "bytes_per_object", 573e3);
    assert_near(finding, "bytes_per_launch", 573e3 / 2);
    assert_near(finding, "seconds_to_full", (GPU_BYTES - in_pages(10)) / 573e5);
    assert_int_equal(finding->related.items[0].where->line, 4);
    assert_string_equal(finding->fit.metric, METRIC_GPU_PROCESS_BYTES);
}

static void uses_the_devices_total_in_a_container(void **state) {
    struct gpu_job *job = *state;
    add_fact(&job->run, 0, FACT_NVML_PER_PROCESS, "0");
    add_curve(&job->run, process_series(&job->run, METRIC_GPU_USED, 0, 0), 0, 10, in_pages);
    int site = job_site(job, SITE_STREAM, NULL, 5, NULL);
    assert_null(job_alarm(job)); // the growth may be anyone's
    job_pile_up(job, site, 0, 10, 100, 0);
    assert_near(expect_leak(job, "stream", 5), "bytes_per_object", 573e3);
    assert_true(text_has(job_alarm(job)->notes.items[0], "the whole device"));
}

static void counts_objects_without_nvml(void **state) {
    struct gpu_job *job = *state;
    job_pile_up(job, job_site(job, SITE_EVENT, NULL, 5, NULL), 0, 10, 100, 0);
    assert_true(isnan(finding_number(expect_leak(job, "event", 5), "bytes_per_second")));
}

static void reports_growth_with_nothing_behind_it(void **state) {
    struct gpu_job *job = *state;
    add_curve(&job->run, job_series(job, METRIC_GPU_PROCESS_BYTES), 0, 10, in_pages);
    assert_near(expect_leak(job, "unknown", 0), "bytes_per_second", 573e5);
}

static void makes_one_finding_of_a_retained_graph_and_its_pool(void **state) {
    struct gpu_job *job = *state;
    job_pile_up(job, tensors(job, 5, NULL), 0, 10, 50, MIB);
    job_pile_up(job, tensors(job, 6, "_call_impl"), 0, 10, 50, 3 * MIB);
    job_pile_up(job, job_site(job, SITE_ALLOCATION, "pytorch", 9, NULL), 0, 10, 10, 22 * MIB);
    const struct finding *finding = expect_leak(job, "tensor", 6);
    assert_near(finding, "bytes_per_second", 200 * MIB);
    assert_true(text_has(finding->fix, "graph"));
}

static void lets_an_open_pools_cache_grow(void **state) {
    struct gpu_job *job = *state;
    add_sample(&job->run, site_series(&job->run, tensors(job, 5, NULL), METRIC_SITE_BYTES), 0, GIB);
    job_pile_up(job, job_site(job, SITE_ALLOCATION, "pytorch", 9, NULL), 0, 10, 10, 22 * MIB);
    assert_null(job_alarm(job));
}

static void adds_up_the_lines_of_a_closed_pool(void **state) {
    struct gpu_job *job = *state;
    job_pile_up(job, job_site(job, SITE_ALLOCATION, "cupy", 5, NULL), 0, 10, 10, MIB);
    job_pile_up(job, job_site(job, SITE_ALLOCATION, "cupy", 6, NULL), 0, 10, 30, MIB);
    assert_near(expect_leak(job, "pool", 6), "bytes_per_second", 40 * MIB);
}

static void sees_growth_in_jaxs_own_count(void **state) {
    struct gpu_job *job = *state;
    add_sample(&job->run, job_series(job, METRIC_GPU_PROCESS_BYTES), 0, 60 * GIB);
    add_sample(&job->run, job_series(job, METRIC_JAX_LIMIT), 0, 20 * GIB);
    add_ramp(&job->run, job_series(job, METRIC_JAX_IN_USE), 0, 10, 0, GIB);
    assert_near(expect_leak(job, "pool", 0), "seconds_to_full", 10);
}

static void folds_like_ranks(void **state) {
    struct gpu_job *job = *state;
    for (job->device = 0; job->device < 2; job->device++) {
        job->process = add_process(&job->run, "rank", 1);
        job_pile_up(job, tensors(job, 5, NULL), 0, 10, 50, MIB);
    }
    assert_near(expect_leak(job, "tensor", 5), "occurrences", 2);
}

static void spares_workers_that_are_replaced(void **state) {
    struct gpu_job *job = *state;
    for (int turn = 0; turn < 3; turn++) {
        job->process = add_process(&job->run, "worker", 1);
        job_pile_up(job, tensors(job, 5, NULL), 11 * turn, 11 * turn + 10, 50, MIB);
        end_process(&job->run, job->process, 11 * turn + 10.1, 0, 0);
    }
    assert_null(job_alarm(job));
    assert_non_null(job_note(job));
}

static void work_and_end(struct gpu_job *job, int line, double from, double to, double size) {
    job->process = add_process(&job->run, "worker", 1);
    job_pile_up(job, tensors(job, line, NULL), from, to, 50, size);
    end_process(&job->run, job->process, to + 0.1, 0, 0);
}

static void spares_a_worker_whose_successor_is_cut_short(void **state) {
    struct gpu_job *job = *state;
    work_and_end(job, 5, 0, 10, MIB);
    work_and_end(job, 5, 11, 11.5, MIB);
    assert_null(job_alarm(job));
    assert_non_null(job_note(job));
}

static void spares_a_worker_whose_forerunner_was_just_too_brief_to_judge(void **state) {
    struct gpu_job *job = *state;
    work_and_end(job, 5, 0, 1.8, MIB);
    work_and_end(job, 5, 3, 6, MIB);
    assert_null(job_alarm(job));
    assert_non_null(job_note(job));
}

static void a_short_trial_run_hides_no_leak(void **state) {
    struct gpu_job *job = *state;
    work_and_end(job, 5, 0, 1, MIB);
    work_and_end(job, 5, 2, 30, MIB);
    expect_leak(job, "tensor", 5);
}

static void a_later_process_that_keeps_nothing_at_the_line_hides_no_leak(void **state) {
    struct gpu_job *job = *state;
    work_and_end(job, 5, 0, 10, MIB);
    work_and_end(job, 6, 11, 12, MIB);
    job->process = add_process(&job->run, "evaluation", 1);
    int site = tensors(job, 5, NULL);
    add_ramp(&job->run, site_series(&job->run, site, METRIC_SITE_CREATED), 13, 20, 0, 50);
    add_ramp(&job->run, site_series(&job->run, site, METRIC_SITE_COUNT), 13, 20, 12, 0);
    expect_leak(job, "tensor", 5);
}

static void a_brief_process_alongside_hides_no_leak(void **state) {
    struct gpu_job *job = *state;
    work_and_end(job, 5, 0, 10, MIB);
    work_and_end(job, 5, 4, 5, MIB);
    expect_leak(job, "tensor", 5);
}

static void replaced_workers_hide_no_worker_that_grows_large(void **state) {
    struct gpu_job *job = *state;
    work_and_end(job, 5, 0, 10, MIB);
    work_and_end(job, 5, 11, 21, MIB);
    work_and_end(job, 5, 22, 32, GPU_BYTES / 2000);
    expect_leak(job, "tensor", 5);
}

static void small_growth_is_a_note_until_there_is_enough(void **state) {
    struct gpu_job *job = *state;
    job_pile_up(job, tensors(job, 5, NULL), 0, 100, 90, 512);
    assert_null(job_alarm(job));
    assert_non_null(job_note(job));
    job_pile_up(job, tensors(job, 6, NULL), 0, 800, 90, 512);
    expect_leak(job, "tensor", 6);
}

static void a_live_alert_waits_a_minute_and_is_withdrawn(void **state) {
    struct gpu_job *job = *state;
    int bytes = site_series(&job->run, job_site(job, SITE_ALLOCATION, NULL, 5, NULL), METRIC_SITE_BYTES);
    add_ramp(&job->run, bytes, 0, 50, 0, 10 * MIB);
    assert_null(job_live_alarm(job));
    add_ramp(&job->run, bytes, 50, 65, 500 * MIB, 10 * MIB);
    assert_non_null(job_live_alarm(job));
    run_until(&job->run, 80);
    assert_null(job_live_alarm(job));
}

static void a_live_alert_comes_early_if_memory_will_not_last(void **state) {
    struct gpu_job *job = *state;
    job_pile_up(job, job_site(job, SITE_ALLOCATION, NULL, 5, NULL), 0, 20, 2, GIB);
    add_ramp(&job->run, job_series(job, METRIC_DRIVER_BYTES), 0, 20, 0, 2 * GIB);
    assert_non_null(job_live_alarm(job));
}

static void says_when_a_run_is_too_short(void **state) {
    struct gpu_job *job = *state;
    job_pile_up(job, tensors(job, 5, NULL), 0, 1.5, 100, MIB);
    assert_null(job_alarm(job));
    assert_true(says_not_checked(job, "too short"));
}

static void sees_past_a_slow_exit(void **state) {
    struct gpu_job *job = *state;
    job_pile_up(job, tensors(job, 5, NULL), 4, 7, 100, MIB);
    job_launch(job, 4, 7, 100);
    end_process(&job->run, job->process, 8.6, 0, 0);
    expect_leak(job, "tensor", 5);
}

static void spares_the_loading_of_a_model(void **state) {
    struct gpu_job *job = *state;
    job_pile_up(job, tensors(job, 5, "_apply"), 0, 20, 10, 100 * MIB);
    assert_null(job_alarm(job));
}

static void blames_a_model_that_is_loaded_for_each_request(void **state) {
    struct gpu_job *job = *state;
    job_pile_up(job, tensors(job, 5, "_apply"), 0, 20, 10, 100 * MIB);
    job_launch(job, 0, 20, 1000);
    expect_leak(job, "tensor", 5);
}

static void spares_an_upload_before_the_work(void **state) {
    struct gpu_job *job = *state;
    job_pile_up(job, tensors(job, 5, NULL), 0, 20, 10, 100 * MIB);
    add_sample(&job->run, process_series(&job->run, METRIC_LAUNCHES, job->process, NO_DEVICE), 20, 100);
    assert_null(job_alarm(job));
}

static void spares_a_last_evaluation(void **state) {
    struct gpu_job *job = *state;
    job_launch(job, 0, 100, 100);
    job_pile_up(job, tensors(job, 5, NULL), 85, 100, 100, MIB);
    assert_null(job_alarm(job));
}

static void spares_a_buffer_that_changes_hands(void **state) {
    struct gpu_job *job = *state;
    add_ramp(&job->run, site_series(&job->run, tensors(job, 4, NULL), METRIC_SITE_BYTES), 0, 10, 2 * GIB, -100 * MIB);
    job_pile_up(job, tensors(job, 5, NULL), 0, 10, 100, MIB);
    assert_null(job_alarm(job));
}

static void spares_a_queue_that_fills_just_before_the_end(void **state) {
    struct gpu_job *job = *state;
    int site = tensors(job, 5, NULL);
    job_pile_up(job, site, 0, 100, 4, MIB);
    run_until(&job->run, 104);
    expect_leak(job, "tensor", 5);
    add_ramp(&job->run, site_series(&job->run, site, METRIC_SITE_CREATED), 100.1, 104, 400, 10);
    assert_null(job_alarm(job));
}

static void one_release_hides_no_leak(void **state) {
    struct gpu_job *job = *state;
    int released = site_series(&job->run, tensors(job, 4, NULL), METRIC_SITE_BYTES);
    add_sample(&job->run, released, 0, 20 * GIB);
    add_sample(&job->run, released, 5, 0);
    job_pile_up(job, tensors(job, 5, NULL), 0, 10, 100, MIB);
    expect_leak(job, "tensor", 5);
}

static double activations(double time) {
    return fmod(round(time * 10), 2) * time * GIB;
}

static void tells_concatenation_from_longer_inputs(void **state) {
    struct gpu_job *job = *state;
    int site = tensors(job, 5, NULL);
    add_sample(&job->run, site_series(&job->run, site, METRIC_SITE_COUNT), 0, 1);
    add_ramp(&job->run, site_series(&job->run, site, METRIC_SITE_BYTES), 0, 10, MIB, 50 * MIB);
    expect_leak(job, "tensor", 5);
    add_curve(&job->run, site_series(&job->run, tensors(job, 6, NULL), METRIC_SITE_BYTES), 0, 10, activations);
    assert_null(job_alarm(job));
}

static double slowing_steps(double time) {
    return floor(100 * sqrt(time));
}

static double slowing_bytes(double time) {
    return MIB * slowing_steps(time);
}

static void tells_a_graph_that_slows_the_job_from_a_saturating_cache(void **state) {
    struct gpu_job *job = *state;
    int site = tensors(job, 5, NULL);
    add_curve(&job->run, site_series(&job->run, site, METRIC_SITE_BYTES), 0, 10, slowing_bytes);
    add_curve(&job->run, site_series(&job->run, site, METRIC_SITE_COUNT), 0, 10, slowing_steps);
    add_curve(&job->run, site_series(&job->run, site, METRIC_SITE_CREATED), 0, 10, slowing_steps);
    assert_null(job_alarm(job));
    add_curve(&job->run, site_series(&job->run, tensors(job, 6, NULL), METRIC_SITE_CREATED), 0, 10, slowing_steps);
    expect_leak(job, "tensor", 5);
}

static void leaves_recompiling_to_its_own_finding(void **state) {
    struct gpu_job *job = *state;
    job_pile_up(job, job_site(job, SITE_MODULE, NULL, 5, NULL), 0, 20, 20, 0);
    expect_leak(job, "module", 5);
    job_pile_up(job, job_site(job, SITE_COMPILATION, NULL, 6, NULL), 0, 20, 10, 0);
    assert_null(job_alarm(job));
}

static void intended_growth_hides_no_other(void **state) {
    struct gpu_job *job = *state;
    add_fact(&job->run, 0, FACT_SUPPRESS, "gpu-leak:job.py:5");
    job_pile_up(job, tensors(job, 5, NULL), 0, 10, 100, 10 * MIB);
    assert_null(job_alarm(job));
    job_pile_up(job, tensors(job, 6, NULL), 0, 10, 100, MIB);
    expect_leak(job, "tensor", 6);
}

static void notes_a_stray_context(void **state) {
    struct gpu_job *job = *state;
    add_sample(&job->run, site_series(&job->run, job_site(job, SITE_CONTEXT, NULL, 3, NULL), METRIC_SITE_COUNT), 1, 1);
    add_sample(&job->run, job_series(job, METRIC_GPU_PROCESS_BYTES), 1, 520 * MIB);
    run_until(&job->run, 10);
    assert_null(job_alarm(job));
    assert_null(job_note(job));
    job->device = 1;
    add_sample(&job->run, job_series(job, METRIC_DRIVER_BYTES), 2, GIB);
    assert_null(job_alarm(job));
    assert_int_equal(job_note(job)->location.where->line, 3);
    assert_near(job_note(job), "held_bytes", 520 * MIB);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, gpu_job_setup, gpu_job_teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(ties_the_drivers_growth_to_streams),
        TEST(uses_the_devices_total_in_a_container),
        TEST(counts_objects_without_nvml),
        TEST(reports_growth_with_nothing_behind_it),
        TEST(makes_one_finding_of_a_retained_graph_and_its_pool),
        TEST(lets_an_open_pools_cache_grow),
        TEST(adds_up_the_lines_of_a_closed_pool),
        TEST(sees_growth_in_jaxs_own_count),
        TEST(folds_like_ranks),
        TEST(spares_workers_that_are_replaced),
        TEST(spares_a_worker_whose_successor_is_cut_short),
        TEST(spares_a_worker_whose_forerunner_was_just_too_brief_to_judge),
        TEST(a_short_trial_run_hides_no_leak),
        TEST(a_later_process_that_keeps_nothing_at_the_line_hides_no_leak),
        TEST(a_brief_process_alongside_hides_no_leak),
        TEST(replaced_workers_hide_no_worker_that_grows_large),
        TEST(small_growth_is_a_note_until_there_is_enough),
        TEST(a_live_alert_waits_a_minute_and_is_withdrawn),
        TEST(a_live_alert_comes_early_if_memory_will_not_last),
        TEST(says_when_a_run_is_too_short),
        TEST(sees_past_a_slow_exit),
        TEST(spares_the_loading_of_a_model),
        TEST(blames_a_model_that_is_loaded_for_each_request),
        TEST(spares_an_upload_before_the_work),
        TEST(spares_a_last_evaluation),
        TEST(spares_a_buffer_that_changes_hands),
        TEST(spares_a_queue_that_fills_just_before_the_end),
        TEST(one_release_hides_no_leak),
        TEST(tells_concatenation_from_longer_inputs),
        TEST(tells_a_graph_that_slows_the_job_from_a_saturating_cache),
        TEST(leaves_recompiling_to_its_own_finding),
        TEST(intended_growth_hides_no_other),
        TEST(notes_a_stray_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
