// The tightest CPU quota among a process's cgroup and those above it, in either version of cgroups.
#pragma once
#include <stdbool.h>

struct cpu_quota {
    double cores;
    char *folder; // of the cgroup that sets it; the caller frees it
};

// `root` is "" but in tests. False when there is no quota.
bool cpu_quota_find(const char *root, int pid, struct cpu_quota *quota);
// So far: the periods in which the group ran, and those in which it was held back.
bool cpu_quota_periods(const struct cpu_quota *quota, double *periods, double *throttled);
