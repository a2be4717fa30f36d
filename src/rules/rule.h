// What rules share. A rule sees the recording and its own findings; src/verdict relates those of different rules.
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
    // Whether --suppress covers a finding at this place. NULL if nothing is suppressed.
    bool (*is_suppressed)(const struct rule_context *context, const char *id, const char *cause, struct location at);
};

struct rule {
    const char *id, *causes; // the causes are parted by spaces, and every rule also has "unknown"
    void (*check)(const struct rule_context *context);
};

// Findings of one severity are shown in this order.
#define EACH_RULE(X) \
    X(GPU_LEAK) X(GPU_OOM) X(HOST_LEAK) X(HOST_OOM) X(STALLED) X(GPU_UNUSED) X(SLOW) X(GPU_STARVED) X(CRASH)
#define X(name) extern const struct rule name##_RULE;
EACH_RULE(X)
#undef X

// Keeps what a rule considered and found harmless, for --why-not. The text must be constant or the verdict's own.
void excuse(const struct rule_context *context, const char *id, const char *cause, struct location location,
            const char *what, const char *why);

// Copies a stack out of the model. The process and the stack may be 0.
struct location locate(const struct rule_context *context, int process, int stack, int device);
// Adds a further location to a finding. The label must be constant or the verdict's own.
void relate_stack(const struct rule_context *context, struct finding *finding, int process, int stack,
                  const char *label);
// The whole run, narrowed by --from and --to.
struct trend_window chosen_window(const struct rule_context *context);
bool is_seen_to_end(const struct rule_context *context, const struct process *process);

// "train.py:41", or the function or the address where there is no line; "an unknown place" for NULL.
const char *line_text(struct verdict *verdict, const struct frame *frame);
const char *place_text(struct verdict *verdict, const struct frame *frame); // with its function: "train.py:41 in step"
const char *process_label(struct verdict *verdict, const struct process *process); // "train.py (pid 4121)"
