// A request for GPU memory that failed: whether the job got over it, why it failed, and what to do.
#pragma once
#include "rules/gpu-oom/ledger.h"
#include "rules/shared/gpu_leak_text.h"

struct failure {
    struct gpu_user user;
    const struct row_event *event;         // the process's last, or NULL if it had none
    const struct pool *pool;               // the pool that was asked; NULL for a direct request
    const struct row_event *earlier_error; // another CUDA error that the process went on from
    const struct row_event *later_error;   // the fault that came of going on without the memory
    int count, retries;                    // failures that reached the program, and those that PyTorch dealt with
    double first_time;                     // of the first of those that reached it
    bool is_fatal;
};

struct failure failure_of(const struct model *model, const struct process *process);

// The largest; it has no piles if there is none. Release it with free(leak.piles.items).
struct leak leak_before(const struct rule_context *context, const struct failure *failure);

enum oom_cause {
    OOM_OVERSIZED,
    OOM_LEAK,
    OOM_CACHE_STARVED,
    OOM_FRAGMENTATION,
    OOM_OTHER_PROCESS,
    OOM_CLOSED_POOL,
    OOM_WORKING_SET,
    OOM_UNKNOWN,
};

struct diagnosis {
    enum oom_cause cause;
    struct gpu_totals totals;
    double requested;           // 0 if the call names no size
    double shortfall;           // what the request needed beyond what was free to it
    bool is_capped;             // the pool's own limit refused it
    const struct pool *starver; // for OOM_CACHE_STARVED and OOM_CLOSED_POOL
    struct leak leak;           // for OOM_LEAK; release it with free(leak.piles.items)
};

struct diagnosis diagnose(const struct rule_context *context, const struct failure *failure);
struct finding *oom_describe(const struct rule_context *context, const struct failure *failure,
                             const struct diagnosis *diagnosis);
