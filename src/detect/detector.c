#include "detect/detector.h"

#include <math.h>
#include <signal.h>

#include "base/strings.h"
#include "store/names.h"

struct location locate(const struct inquiry *inquiry, int process, int stack, int device) {
    struct verdict *verdict = inquiry->verdict;
    struct location location = {.device = device};
    const struct process *owner = model_process(inquiry->model, process);
    if (owner) {
        location.process = process;
        location.pid = owner->row.pid;
        location.process_name = arena_strdup(&verdict->arena, owner->row.name);
    }
    struct stack frames = model_stack(inquiry->model, stack);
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

struct trend_window growth_window(const struct inquiry *inquiry, const struct process *process) {
    double from = process ? fmax(process->row.started, 0) : 0;
    double to = process ? process_end(inquiry->model, process) : inquiry->model->duration;
    return (struct trend_window){.from = fmax(from, inquiry->options.from),
                                 .to = fmin(to, inquiry->options.to),
                                 .fixed_from = inquiry->options.from >= from,
                                 .fixed_to = inquiry->options.to <= to};
}

double told_to_stop_at(const struct model *model) {
    for (size_t i = 0; i < model->events.count; i++) {
        const struct row_event *event = model->events.items[i];
        bool stops = event->code == SIGINT || event->code == SIGTERM || event->code == SIGHUP || event->code == SIGQUIT;
        if (stops && text_is(event->kind, EVENT_SIGNAL)) return event->time;
    }
    return NAN;
}
