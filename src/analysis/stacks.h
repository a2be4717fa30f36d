// Questions about what threads were doing, for `stalled` and `gpu-starved`.
#pragma once
#include "rules/rule.h"

struct span {
    double from, to;
};

// A frame that gives away what a thread is doing. Either part may be NULL, for any.
struct landmark {
    const char *path;     // a part of its file's or its module's path
    const char *function; // the whole name, or its start if this ends in *
};

#define STACK_HAS(stack, landmarks) stack_has_landmark(stack, landmarks, COUNT_OF(landmarks))

// The user's own frames are never landmarks, whatever they are called.
bool stack_has_landmark(struct stack stack, const struct landmark *landmarks, size_t count);
// The innermost user's frame, but not one that a forked worker merely inherited from its parent. NULL if none.
const struct frame *stack_own_code(struct stack stack);

// What the innermost user's frame called. Frames outside it say only how the thread or the worker was started.
struct stack stack_below_user(struct stack stack);

// Its seconds within the span, taking them as spread evenly over the row.
double activity_seconds_in(const struct row_activity *activity, struct span span);
bool process_descends_from(const struct model *model, const struct process *process, const struct process *ancestor);
// "train.py:41 in step", or the function or the library where there is no line; "an unknown place" for NULL.
const char *place_text(struct verdict *verdict, const struct frame *frame);
