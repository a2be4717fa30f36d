// Each rank's verdict is made up here, so that these tests are of the merging alone.
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/strings.h"
#include "rules/rule.h"
#include "schema/names.h"
#include "support/run_builder.h"
#include "verdict/merge.h"

#include <cmocka.h>

static struct verdict merged, own;
static struct merge *merge;
static struct run_builder run;

static int start_job(void **state) {
    (void)state;
    merge = merge_new(&merged);
    return 0;
}

static int end_job(void **state) {
    (void)state;
    verdict_free(&merged);
    return 0;
}

static void set_number(int process, const char *key, const char *prefix, int number) {
    char text[32];
    snprintf(text, sizeof text, "%s%d", prefix, number);
    add_fact(&run, process, key, text);
}

// Two ranks to a host. Each starts a second after the one before, so its own times are no guide to what came first.
static void begin_rank(int rank, int world_size) {
    run = run_new();
    add_process(&run, "train.py", 0);
    set_number(0, FACT_RANK, "", rank);
    set_number(0, FACT_WORLD_SIZE, "", world_size);
    set_number(0, FACT_HOST, "node", rank / 2);
    set_number(0, FACT_STARTED, "", 1000 + rank);
    run_until(&run, 100 - rank);
}

static unsigned traits_of(const char *id, const char *cause) {
    if (text_is(id, "stalled")) return TRAIT_STALL | (text_is(cause, "collective") ? TRAIT_COLLECTIVE : 0);
    if (text_is(id, "crash")) return TRAIT_CRASH;
    return (text_starts(id, "gpu") ? TRAIT_GPU : TRAIT_HOST) |
           (text_ends(id, "oom") ? TRAIT_OUT_OF_MEMORY : TRAIT_LEAK);
}

static struct finding *find(const char *id, const char *cause, int process, int line, double from, double to) {
    struct finding *finding = verdict_add(&own, id, cause, text_is(id, "gpu-leak") ? SEVERITY_WARNING : SEVERITY_ERROR);
    struct rule_context context = {.model = run.model, .verdict = &own};
    finding->location = locate(&context, process, add_user_stack(&run, "train.py", line), 0);
    finding->traits = traits_of(id, cause);
    finding->from = from;
    finding->to = to;
    return finding;
}

static void end_rank(void) {
    merge_add(merge, "file", run.model, &own);
    verdict_free(&own);
    model_free(run.model);
}

static const struct finding *finish(size_t findings) {
    merge_finish(merge);
    assert_int_equal(merged.findings.count, findings);
    return merged.findings.items[0];
}

static bool says(const text_list *list, const char *part) {
    for (size_t i = 0; i < list->count; i++)
        if (text_has(list->items[i], part)) return true;
    return false;
}

static void like_findings_merge_and_the_odd_rank_is_named(void **state) {
    (void)state;
    for (int rank = 0; rank < 12; rank++) {
        if (rank == 4 || rank == 5) continue;
        begin_rank(rank, 13);
        evidence_number(find("gpu-leak", "tensor", 1, 10, 0, 50), "bytes_per_second", rank == 7 ? 4096 : 1024);
        if (rank == 9) find("gpu-leak", "tensor", 1, 20, 0, 50);
        if (rank < 2) verdict_not_checked(&own, "stacks", "not allowed");
        end_rank();
    }
    const struct finding *common = finish(2), *odd = merged.findings.items[1];
    assert_string_equal(common->ranks, "0-3,6-11");
    assert_string_equal(common->hosts, "node0, node1, node3, node4 and 1 more");
    assert_true(says(&common->details, "rank 7 on node3 grows fastest"));
    assert_true(text_is(odd->ranks, "9") && text_is(odd->hosts, "node4") && odd->location.where->line == 20);
    assert_true(says(&odd->details, "not seen in ranks 0-3,6-8,10-11"));
    assert_string_equal(merged.not_checked.items[0].what, "ranks 4-5,12");
    assert_string_equal(merged.not_checked.items[1].what, "stacks, in ranks 0-1");
}

static void ranks_inside_a_recording_are_found_through_their_children(void **state) {
    (void)state;
    for (int node = 0; node < 2; node++) {
        begin_rank(node, 2); // srun's, under which torchrun starts two workers
        for (int local = 0; local < 2; local++) {
            int worker = add_process(&run, "worker", 1), loader = add_process(&run, "loader", worker);
            set_number(worker, FACT_RANK, "", node * 2 + local);
            set_number(worker, FACT_WORLD_SIZE, "", 4);
            if (node && local) find("gpu-leak", "stream", loader, 10, 0, 50);
        }
        end_rank();
    }
    assert_string_equal(finish(1)->ranks, "3");
    assert_int_equal(merged.not_checked.count, 0);
}

static void the_first_failure_is_by_the_wall_clock(void **state) {
    (void)state;
    const double times[] = {50, 45.5, 45}; // at 1050, 1046.5 and 1047
    for (int rank = 0; rank < 3; rank++) {
        begin_rank(rank, 3);
        find(rank == 1 ? "gpu-oom" : "crash", "unknown", 1, 10, times[rank], times[rank]);
        end_rank();
    }
    const struct finding *first = finish(2);
    assert_string_equal(first->id, "gpu-oom");
    assert_true(says(&first->details, "rank 1 on node0 failed first"));
    assert_true(says(&merged.findings.items[1]->notes, "after rank 1 on node0 failed"));
}

static void failures_at_one_instant_name_no_rank(void **state) {
    (void)state;
    for (int rank = 0; rank < 2; rank++) {
        begin_rank(rank, 2);
        find("crash", "assert", 1, 10, 50 - rank * 0.99, 50 - rank * 0.99);
        end_rank();
    }
    assert_false(says(&finish(1)->details, "failed first"));
}

static void a_plain_exit_before_the_others_are_ended_is_a_note(void **state) {
    (void)state;
    for (int rank = 0; rank < 3; rank++) {
        begin_rank(rank, 3);
        end_process(&run, 1, rank == 2 ? 20 : 22.05 - rank, rank == 2 ? 1 : -1, rank == 2 ? 0 : SIGTERM);
        end_rank();
    }
    const struct finding *note = finish(1);
    assert_int_equal(note->severity, SEVERITY_NOTE);
    assert_string_equal(note->summary, "rank 2 on node1 exited with status 1");
    assert_true(says(&note->details, "failed first"));
}

static void ranks_that_exit_badly_together_are_one_note(void **state) {
    (void)state;
    for (int rank = 0; rank < 3; rank++) {
        begin_rank(rank, 3);
        end_process(&run, 1, 20 - rank, 1, 0);
        end_rank();
    }
    assert_string_equal(finish(1)->summary, "ranks 0-2 failed, none of them clearly first");
}

static void record_waiters(int waiters, int world_size) {
    for (int rank = 0; rank < waiters; rank++) {
        begin_rank(rank, world_size);
        find("stalled", "collective", 1, 10, 20, 90);
        end_rank();
    }
}

static void a_wait_folds_into_the_rank_that_is_stuck(void **state) {
    (void)state;
    record_waiters(3, 4);
    begin_rank(3, 4);
    find("stalled", "stdin", 1, 20, 17, 87);
    end_rank();
    const struct finding *cause = finish(1);
    assert_true(text_is(cause->cause, "stdin") && text_is(cause->ranks, "3"));
    assert_string_equal(cause->related.items[0].label, "waited for by ranks 0-2");
    assert_int_equal(cause->related.items[0].where->line, 10);
}

static void ranks_that_a_wait_does_not_list_are_not_blamed(void **state) {
    (void)state;
    for (int node = 0; node < 2; node++) {
        begin_rank(node, 2);
        for (int local = 0; local < 8; local++) {
            int worker = add_process(&run, "worker", 1);
            set_number(worker, FACT_RANK, "", node * 8 + local);
            set_number(worker, FACT_WORLD_SIZE, "", 16);
        }
        struct finding *finding = find("stalled", "collective", 2, 10, 20, 90);
        if (node) {
            struct rule_context context = {.model = run.model, .verdict = &own};
            *LIST_PUSH(&finding->related) = locate(&context, 5, add_user_stack(&run, "train.py", 20), 0);
            evidence_number(finding, "holdup_pid", 1005);
        }
        end_rank();
    }
    const struct finding *finding = finish(1);
    assert_string_equal(finding->ranks, "0-10,12-15");
    assert_true(says(&finding->details, "waits for rank 11 on"));
    assert_int_equal(finding->related.items[0].where->line, 20);
}

static void a_wait_names_the_rank_that_left(void **state) {
    (void)state;
    record_waiters(2, 3);
    begin_rank(2, 3);
    end_process(&run, 1, 15, 0, 0);
    end_rank();
    assert_true(says(&finish(1)->details, "waits for rank 2 on node1, which exited with status 0"));
}

static void a_wait_names_the_rank_with_no_recording(void **state) {
    (void)state;
    record_waiters(2, 3);
    assert_true(says(&finish(1)->details, "perhaps for rank 2"));
}

static void a_rank_in_another_collective_is_the_cause(void **state) {
    (void)state;
    record_waiters(3, 4);
    begin_rank(3, 4);
    find("stalled", "collective", 1, 20, 17, 87);
    end_rank();
    assert_string_equal(finish(1)->ranks, "3");
}

static void recordings_of_different_jobs_blame_no_rank(void **state) {
    (void)state;
    for (int rank = 0; rank < 2; rank++) {
        begin_rank(rank, 2);
        set_number(0, FACT_JOB_ID, "job", rank);
        find("crash", "assert", 1, 10, 50, 50);
        end_rank();
    }
    assert_false(says(&finish(1)->details, "failed first"));
    assert_true(text_has(merged.not_checked.items[0].why, "job0 and job1"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start_job, end_job)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(like_findings_merge_and_the_odd_rank_is_named),
        TEST(ranks_inside_a_recording_are_found_through_their_children),
        TEST(the_first_failure_is_by_the_wall_clock),
        TEST(failures_at_one_instant_name_no_rank),
        TEST(a_plain_exit_before_the_others_are_ended_is_a_note),
        TEST(ranks_that_exit_badly_together_are_one_note),
        TEST(a_wait_folds_into_the_rank_that_is_stuck),
        TEST(ranks_that_a_wait_does_not_list_are_not_blamed),
        TEST(a_wait_names_the_rank_that_left),
        TEST(a_wait_names_the_rank_with_no_recording),
        TEST(a_rank_in_another_collective_is_the_cause),
        TEST(recordings_of_different_jobs_blame_no_rank),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
