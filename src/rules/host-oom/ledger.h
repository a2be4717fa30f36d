// Who held the host's memory at the moment of a shortage.
#pragma once
#include "analysis/host/shortage.h"
#include "rules/rule.h"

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
void name_host_peak(const struct rule_context *context); // sets the verdict's host_parts
