// The moment at which the host's memory ran out.
#pragma once
#include "model/model.h"

enum shortage_kind {
    KILLED_BY_KERNEL,
    KILLED_BY_CGROUP,
    KILLED_BY_RAY,
    KILLED_BY_JOB,
    KILLED_FROM_OUTSIDE,
    ALLOCATION_FAILED,
    SHARED_MEMORY_FULL,
};

struct shortage {
    enum shortage_kind kind;
    const struct process *victim, *killer; // the killer may be NULL
    const struct row_event *request;       // the failed call; may be NULL
    double time, limit;
    bool is_per_process; // the limit is the victim's own, on its address space
    bool is_doubtful;    // the kernel killed something just then, but this one may have died otherwise
    int victims;
};

// The first in the run. A SIGKILL counts only with proof that memory was short, and a failed call only if it was fatal.
bool shortage_find(const struct model *model, struct shortage *shortage);
