#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "probe/host/cpu_quota.h"

static int make_root(void **root) {
    *root = mkdtemp(xstrdup("/tmp/gpuwhy-quota-XXXXXX"));
    return *root == NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where) {
    (void)status, (void)kind, (void)where;
    return remove(path);
}

static int remove_root(void **root) {
    int result = nftw(*root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*root);
    return result;
}

static void put(const char *root, const char *name, const char *text) {
    char *path = xprintf("%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    free(path);
}

static void expect(const char *root, double cores, double throttled) {
    struct cpu_quota quota;
    double periods = 0, held = 0;
    assert_true(cpu_quota_find(root, 7, &quota));
    assert_true(cpu_quota_periods(&quota, &periods, &held));
    assert_true(quota.cores == cores && periods == 100 && held == throttled);
    free(quota.folder);
}

static void the_tightest_of_the_groups_above_counts(void **root) {
    put(*root, "proc/7/cgroup", "0::/pods/job/step\n");
    put(*root, "sys/fs/cgroup/pods/cpu.max", "800000 100000\n");
    put(*root, "sys/fs/cgroup/pods/job/cpu.max", "150000 100000\n");
    put(*root, "sys/fs/cgroup/pods/job/cpu.stat", "usage_usec 5\nnr_periods 100\nnr_throttled 80\n");
    put(*root, "sys/fs/cgroup/pods/job/step/cpu.max", "max 100000\n");
    expect(*root, 1.5, 80);
}

static void a_version_1_container_has_only_its_own_group_mounted(void **root) {
    put(*root, "proc/7/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/\n");
    put(*root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
    put(*root, "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    put(*root, "sys/fs/cgroup/cpu/cpu.stat", "nr_periods 100\nnr_throttled 3\n");
    expect(*root, 0.5, 3);
}

static void no_quota_is_not_a_quota_of_zero(void **root) {
    struct cpu_quota quota;
    assert_false(cpu_quota_find(*root, 7, &quota));
    put(*root, "proc/7/cgroup", "damaged\n1:cpu:/\n");
    put(*root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    put(*root, "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    assert_false(cpu_quota_find(*root, 7, &quota));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_tightest_of_the_groups_above_counts, make_root, remove_root),
        cmocka_unit_test_setup_teardown(a_version_1_container_has_only_its_own_group_mounted, make_root, remove_root),
        cmocka_unit_test_setup_teardown(no_quota_is_not_a_quota_of_zero, make_root, remove_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
