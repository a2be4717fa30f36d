// Who held a device's memory at one instant: a ledger for the report, and its totals for judging a failure.
#pragma once
#include "analysis/gpu/usage.h"
#include "rules/rule.h"

struct pool_totals {
    double reserved, in_use; // in the process; in_use equals reserved where the inside cannot be seen
    double for_graphs;       // the part of in_use that holds no buffer, but is set aside for CUDA graphs
    double idle_elsewhere;   // in the job's other processes
};

struct gpu_totals {
    struct ledger *ledger; // NULL if the device's size is unknown
    double total, free;
    double own;          // all that the process holds
    double siblings;     // the job's other processes, without their idle pools
    double neighbours;   // processes outside the job
    double unattributed; // with the process's own overhead, if NVML does not give that
    const struct process *largest_sibling, *largest_neighbour;
    struct pool_totals pools[POOL_COUNT];
};

// The event is one with holdings: a failure or a peak.
struct gpu_totals gpu_totals_at(const struct rule_context *context, const struct row_event *event);

static inline double pool_idle(const struct pool_totals *pool) {
    return pool->reserved - pool->in_use;
}

// Adds a ledger for each device at its peak to the verdict.
void add_peak_ledgers(const struct rule_context *context);
