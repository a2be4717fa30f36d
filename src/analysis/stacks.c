#include "analysis/stacks.h"

#include <math.h>

#include "base/strings.h"

static bool is_named(const char *function, const char *pattern) {
    size_t length = strlen(pattern);
    return pattern[length - 1] == '*' ? strncmp(or_empty(function), pattern, length - 1) == 0
                                      : text_is(function, pattern);
}

static bool is_landmark(const struct frame *frame, const struct landmark *landmark) {
    if (frame->is_user || (landmark->function && !is_named(frame->function, landmark->function))) return false;
    return !landmark->path || text_has(frame->file, landmark->path) || text_has(frame->module, landmark->path);
}

bool stack_has_landmark(struct stack stack, const struct landmark *landmarks, size_t count) {
    for (size_t i = 0; i < stack.count; i++)
        for (size_t j = 0; j < count; j++)
            if (is_landmark(stack.frames[i], &landmarks[j])) return true;
    return false;
}

const struct frame *stack_own_code(struct stack stack) {
    static const struct landmark WORKER_START = {"/multiprocessing/process.py", "_bootstrap"};
    for (size_t i = 0; i < stack.count && !is_landmark(stack.frames[i], &WORKER_START); i++)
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

bool process_descends_from(const struct model *model, const struct process *process, const struct process *ancestor) {
    enum { MOST_GENERATIONS = 64 };
    for (int i = 0; process && i < MOST_GENERATIONS; i++) {
        process = model_process(model, process->row.parent);
        if (process == ancestor) return true;
    }
    return false;
}

const char *place_text(struct verdict *verdict, const struct frame *frame) {
    if (!frame) return "an unknown place";
    if (!frame->file || !frame->line)
        return verdict_text(verdict, "%s", frame->function ? frame->function : path_name(frame->module));
    bool is_named_function = frame->function && frame->function[0] != '<';
    return verdict_text(verdict, "%s:%d%s%s", path_name(frame->file), frame->line, is_named_function ? " in " : "",
                        is_named_function ? frame->function : "");
}
