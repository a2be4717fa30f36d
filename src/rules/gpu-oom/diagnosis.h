// Why a request for GPU memory failed, and the finding that says so.
#pragma once
#include "analysis/gpu/failure.h"
#include "rules/gpu-oom/ledger.h"
#include "rules/shared/leak_text.h"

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
    struct leak leak;           // for OOM_LEAK; release it with free(leak.parts.items)
};

struct diagnosis diagnose(const struct rule_context *context, const struct failure *failure);
struct finding *oom_describe(const struct rule_context *context, const struct failure *failure,
                             const struct diagnosis *diagnosis);
