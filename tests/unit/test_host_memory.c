// The host's probes on made-up files, and the rule by which costly hooks are turned on.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "probe/host/memory.h"
#include "probe/host/memory_cgroup.h"
#include "record/host/climb.h"

static void a_field_is_a_whole_name_at_the_start_of_a_line(void **state) {
    (void)state;
    const char *text = "Name:\tPss: 7 kB\nPss_Anon: 5 kB\nPss:   3 kB\nSwapPss: 9 kB\noom_kill_disable 1\noom_kill 2\n";
    assert_true(memory_field(text, "Pss") == 3072);
    assert_true(memory_field(text, "oom_kill") == 2);
    assert_true(isnan(memory_field(text, "Anon")));
}

static void an_old_kernels_smaps_is_added_up(void **state) {
    (void)state;
    struct page_shares shares;
    assert_true(parse_page_shares("Pss: 4 kB\nPrivate_Dirty: 1 kB\nAnonymous: 8 kB\n"
                                  "Pss: 2 kB\nPrivate_Dirty: 2 kB\nAnonymous: 2 kB\n",
                                  &shares));
    assert_true(shares.private_dirty == 3072 && shares.anonymous == 10240 && shares.anonymous_share == 6144);
    assert_true(isnan(shares.shared_share));
}

static void a_zombie_has_no_memory_figures(void **state) {
    (void)state;
    assert_false(parse_process_memory("Name:\tworker\nState:\tZ (zombie)\n", &(struct process_memory){0}));
}

static void version_1_wins_where_it_has_the_controller(void **state) {
    (void)state;
    const char *mounts = "30 24 0:26 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
                         "31 24 0:27 /box /sys/fs/cgroup/memory rw shared:3 - cgroup cgroup rw,memory\n";
    struct memory_cgroup cgroup;
    assert_true(parse_memory_cgroup("0::/other\n4:memory:/box/job\n", mounts, &cgroup));
    assert_int_equal(cgroup.version, 1);
    assert_string_equal(cgroup.folder, "/sys/fs/cgroup/memory/job");
    assert_false(parse_memory_cgroup("4:memory:/boxed\n", mounts, &cgroup));
    assert_false(parse_memory_cgroup("0::/../outside\n", mounts, &cgroup));
}

static const char *const FOLDERS[] = {"job", "job/step", "job/slow"};
static const char *const FILES[][2] = {
    {"job/memory.max", "1000\n"},
    {"job/memory.current", "900\n"},
    {"job/memory.stat", "anon 500\ninactive_file 300\nactive_file 50\nslab_reclaimable 20\n"},
    {"job/memory.events", "max 9\noom 3\noom_kill 2\n"},
    {"job/step/memory.max", "max\n"},
    {"job/memory.high", "max\n"},
    {"job/slow/memory.max", "max\n"},
    {"job/slow/memory.high", "600\n"},
    {"job/slow/memory.current", "590\n"},
};

static void the_limit_may_be_an_ancestors(void **state) {
    (void)state;
    char root[] = "/tmp/gpuwhy-cgroup-XXXXXX";
    assert_non_null(mkdtemp(root));
    assert_int_equal(chdir(root), 0);
    for (size_t i = 0; i < COUNT_OF(FOLDERS); i++) assert_int_equal(mkdir(FOLDERS[i], 0700), 0);
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        FILE *file = fopen(FILES[i][0], "w");
        fputs(FILES[i][1], file);
        fclose(file);
    }
    char *mounts = xprintf("30 24 0:26 / %s rw - cgroup2 cgroup2 rw\n", root);
    struct memory_cgroup cgroup, sibling, stranger;
    struct buffer text = {0};
    assert_true(parse_memory_cgroup("0::/job/step\n", mounts, &cgroup));
    memory_cgroup_read_limit(&cgroup, &text);
    assert_true(cgroup.limit == 1000 && cgroup.hard_limit == 1000);
    assert_true(memory_cgroup_used(&cgroup, &text) == 530);
    assert_true(memory_cgroup_oom_kills(&cgroup, &text) == 2);
    assert_true(parse_memory_cgroup("0::/job/other\n", mounts, &sibling) && memory_cgroup_covers(&cgroup, &sibling));
    assert_true(parse_memory_cgroup("0::/job2\n", mounts, &stranger) && !memory_cgroup_covers(&cgroup, &stranger));

    assert_true(parse_memory_cgroup("0::/job/slow\n", mounts, &cgroup));
    memory_cgroup_read_limit(&cgroup, &text);
    assert_true(cgroup.limit == 600 && cgroup.hard_limit == 1000);
    assert_true(memory_cgroup_used(&cgroup, &text) == 590);

    for (size_t i = 0; i < COUNT_OF(FILES); i++) unlink(FILES[i][0]);
    for (size_t i = COUNT_OF(FOLDERS); i-- > 0;) rmdir(FOLDERS[i]);
    rmdir(root);
    free(mounts);
    buffer_free(&text);
}

static int rises_after(double seconds, double (*value_at)(double)) {
    struct climb climb = {0};
    int rises = 0;
    for (int tick = 0; tick < 10 * seconds; tick++) rises = climb_update(&climb, tick / 10.0, value_at(tick / 10.0), 1);
    return rises;
}

static double sawtooth(double time) {
    return 100 * fmod(time, 3);
}

static double leak_below_an_early_peak(double time) {
    return time < 1 ? 1e6 : time;
}

static void a_sawtooth_stops_climbing_and_an_early_peak_fades(void **state) {
    (void)state;
    assert_true(rises_after(2, sawtooth) > 5);
    assert_int_equal(rises_after(60, sawtooth), 0);
    assert_true(rises_after(20, leak_below_an_early_peak) > 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_field_is_a_whole_name_at_the_start_of_a_line),
        cmocka_unit_test(an_old_kernels_smaps_is_added_up),
        cmocka_unit_test(a_zombie_has_no_memory_figures),
        cmocka_unit_test(version_1_wins_where_it_has_the_controller),
        cmocka_unit_test(the_limit_may_be_an_ancestors),
        cmocka_unit_test(a_sawtooth_stops_climbing_and_an_early_peak_fades),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
