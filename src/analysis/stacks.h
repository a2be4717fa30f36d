// Questions about what a stack shows a thread to be doing.
#pragma once
#include "knowledge/frames.h"
#include "model/model.h"

struct span {
    double from, to;
};

bool stack_has_tag(struct stack stack, tag_set any_of);
// The top level of a module of the user's does not count, as their work may be there.
bool stack_is_importing(struct stack stack);
// The innermost user's frame, but not one that a forked worker merely inherited from its parent. NULL if none.
const struct frame *stack_own_code(struct stack stack);

// What the innermost user's frame called. Frames outside it say only how the thread or the worker was started.
struct stack stack_below_user(struct stack stack);

// Its seconds within the span, taking them as spread evenly over the row.
double activity_seconds_in(const struct row_activity *activity, struct span span);
// The share of the span for which its main thread was in library code with one of the tags.
double main_thread_share(const struct model *model, const struct process *process, struct span span, tag_set any_of);
// Children of one parent whose names differ at most in a number at the end.
bool processes_are_alike(const struct process *one, const struct process *other);
bool process_descends_from(const struct model *model, const struct process *process, const struct process *ancestor);
// Like frame_line_key, for a sampled frame: its address moves as the thread runs, so without a line its function
// counts.
uint64_t sampled_line_key(const struct frame *frame);
