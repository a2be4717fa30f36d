// What detectors share. They run in the order declared here. To keep to one finding per cause, a detector may read,
// change or remove the findings of those before it.
#pragma once
#include "analysis/trend.h"
#include "verdict/verdict.h"

struct rule_context {
    const struct model *model;
    struct judge_options options;
    struct verdict *verdict;
};

void check_gpu_leak(const struct rule_context *context);
void check_gpu_oom(const struct rule_context *context);
void check_host_leak(const struct rule_context *context);
void check_host_oom(const struct rule_context *context);
void check_stalled(const struct rule_context *context);
void check_gpu_unused(const struct rule_context *context);
void check_gpu_starved(const struct rule_context *context);
void check_crash(const struct rule_context *context);

// Copies a stack out of the model. The process and the stack may be 0.
struct location locate(const struct rule_context *context, int process, int stack, int device);
// The life of a process (NULL: the run), narrowed by --from and --to.
struct trend_window growth_window(const struct rule_context *context, const struct process *process);
// The time at which the job was first told to stop (Ctrl-C, a scheduler's SIGTERM); NAN if it never was.
double told_to_stop_at(const struct model *model);
