#include "analysis/stacks.h"

#include <math.h>

bool stack_has_tag(struct stack stack, tag_set any_of) {
    for (size_t i = 0; i < stack.count; i++)
        if (frame_tags(stack.frames[i], any_of)) return true;
    return false;
}

bool stack_is_importing(struct stack stack) {
    return stack_has_tag(stack_below_user(stack), TAG(IMPORT));
}

const struct frame *stack_own_code(struct stack stack) {
    for (size_t i = 0; i < stack.count && !frame_tags(stack.frames[i], TAG(WORKER_START)); i++)
        if (stack.frames[i]->is_user) return stack.frames[i];
    return NULL;
}

struct stack stack_below_user(struct stack stack) {
    size_t count = 0;
    while (count < stack.count && !stack.frames[count]->is_user) count++;
    return (struct stack){count, stack.frames};
}

double activity_seconds_in(const struct row_activity *activity, struct span span) {
    double overlap = fmin(activity->to, span.to) - fmax(activity->from, span.from);
    return overlap > 0 ? overlap * fmin(activity->seconds / (activity->to - activity->from), 1) : 0;
}

double main_thread_share(const struct model *model, const struct process *process, struct span span, tag_set any_of) {
    double total = 0;
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        double seconds = activity->is_main ? activity_seconds_in(activity, span) : 0;
        if (!(seconds > 0)) continue;
        struct stack stack = model_stack(model, activity->stack);
        // A compiler calls the user's code to trace it, but a user's module may do all its work as it is imported.
        if (stack_has_tag(stack, any_of & ~TAG(IMPORT)) || (any_of & TAG(IMPORT) && stack_is_importing(stack)))
            total += seconds;
    }
    return total / (span.to - span.from);
}

static size_t length_before_number(const char *name) {
    size_t length = strlen(name);
    while (length && name[length - 1] >= '0' && name[length - 1] <= '9') length--;
    return length && name[length - 1] == ' ' ? length : 0;
}

bool processes_are_alike(const struct process *one, const struct process *other) {
    const struct row_process *a = &one->row, *b = &other->row;
    size_t length = length_before_number(a->name);
    if (!a->parent || a->parent != b->parent) return false;
    if (length) return length == length_before_number(b->name) && strncmp(a->name, b->name, length) == 0;
    return text_is(a->name, b->name);
}

bool process_descends_from(const struct model *model, const struct process *process, const struct process *ancestor) {
    enum { MOST_GENERATIONS = 64 };
    for (int i = 0; process && i < MOST_GENERATIONS; i++) {
        process = model_process(model, process->row.parent);
        if (process == ancestor) return true;
    }
    return false;
}

uint64_t sampled_line_key(const struct frame *frame) {
    return frame->line ? frame_line_key(frame) : hash_text(hash_text(0, frame->file), frame->function);
}
