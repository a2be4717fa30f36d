// What rules share. They run in the order declared here. To keep to one finding per cause, a rule may read,
// change or remove the findings of those before it.
#pragma once
#include "analysis/trend.h"
#include "finding/finding.h"
#include "model/model.h"

struct judge_options {
    double from, to; // NAN unless the user chose the window in which growth is judged
    bool live;       // for an alert in mid-run, which interrupts the user and so needs more evidence
};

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

// "train.py:41", or the function or the address where there is no line; "an unknown place" for NULL.
const char *line_text(struct verdict *verdict, const struct frame *frame);
const char *place_text(struct verdict *verdict, const struct frame *frame); // with its function: "train.py:41 in step"
const char *process_label(struct verdict *verdict, const struct process *process); // "train.py (pid 4121)"
