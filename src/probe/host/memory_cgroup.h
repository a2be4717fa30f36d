// The cgroup, version 1 or 2, that accounts for a process's memory, and the tightest limit on it or above it.
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

struct memory_cgroup {
    int version;           // 0 when there is none that can be read
    char folder[PATH_MAX]; // the process's own
    size_t mount_length;   // of the part of `folder` that is the mount point
    size_t limit_length;   // of the part that is the cgroup with the limit
    double limit;          // INFINITY without one. It may be a memory.high, where the kernel throttles and never kills
    double hard_limit;     // the tightest at which it kills; INFINITY without one
};

// From the text of /proc/PID/cgroup and of /proc/self/mountinfo. Fills in all but the limit.
bool parse_memory_cgroup(const char *membership, const char *mounts, struct memory_cgroup *cgroup);

void memory_cgroup_read_limit(struct memory_cgroup *cgroup, struct buffer *text);
// Each gives NAN when unknown.
double memory_cgroup_used(const struct memory_cgroup *cgroup, struct buffer *text); // less reclaimable cache
double memory_cgroup_oom_kills(const struct memory_cgroup *cgroup, struct buffer *text);
// Whether a process of the cgroup `other` counts against this one's limit.
bool memory_cgroup_covers(const struct memory_cgroup *cgroup, const struct memory_cgroup *other);
