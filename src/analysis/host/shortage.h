// The moment at which the host's memory ran out, and who held it then.
#pragma once
#include "rules/rule.h"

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

struct process_usage {
    const struct process *process;
    double bytes;
};

struct host_usage {
    double time;                          // of the fullest sample just before the shortage
    double used, job;                     // by anyone, and by the job's processes
    LIST(struct process_usage) processes; // the job's, largest first; release it with free(processes.items)
    struct process_usage neighbour;       // the largest outside the job
    struct ledger *ledger;
};

struct host_usage host_usage_at(const struct rule_context *context, const struct shortage *shortage);
