#include "rules/rule.h"

#include <math.h>
#include <signal.h>

#include "base/strings.h"
#include "schema/names.h"

struct location locate(const struct rule_context *context, int process, int stack, int device) {
    struct verdict *verdict = context->verdict;
    struct location location = {.device = device};
    const struct process *owner = model_process(context->model, process);
    if (owner) {
        location.process = process;
        location.pid = owner->row.pid;
        location.process_name = arena_strdup(&verdict->arena, owner->row.name);
    }
    struct stack frames = model_stack(context->model, stack);
    const struct frame *where = stack_where(frames);
    struct frame *copies = arena_alloc(&verdict->arena, frames.count, sizeof *copies);
    for (size_t i = 0; i < frames.count; i++) {
        copies[i] = verdict_copy_frame(verdict, frames.frames[i]);
        if (frames.frames[i] == where && !location.where) location.where = &copies[i];
    }
    location.stack = copies;
    location.depth = frames.count;
    return location;
}

struct trend_window growth_window(const struct rule_context *context, const struct process *process) {
    double from = process ? fmax(process->row.started, 0) : 0;
    double to = process ? process_end(context->model, process) : context->model->duration;
    return (struct trend_window){.from = fmax(from, context->options.from),
                                 .to = fmin(to, context->options.to),
                                 .fixed_from = context->options.from >= from,
                                 .fixed_to = context->options.to <= to};
}

double told_to_stop_at(const struct model *model) {
    for (size_t i = 0; i < model->events.count; i++) {
        const struct row_event *event = model->events.items[i];
        bool stops = event->code == SIGINT || event->code == SIGTERM || event->code == SIGHUP || event->code == SIGQUIT;
        if (stops && text_is(event->kind, EVENT_SIGNAL)) return event->time;
    }
    return NAN;
}
