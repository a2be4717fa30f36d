#include "rules/rule.h"

#include <math.h>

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

void relate_stack(const struct rule_context *context, struct finding *finding, int process, int stack,
                  const char *label) {
    struct location location = locate(context, process, stack, NO_DEVICE);
    location.label = label;
    *LIST_PUSH(&finding->related) = location;
}

void excuse(const struct rule_context *context, const char *id, const char *cause, struct location location,
            const char *what, const char *why) {
    *LIST_PUSH(&context->verdict->excused) = (struct excused){id, cause, what, why, location, false};
}

struct trend_window chosen_window(const struct rule_context *context) {
    double duration = context->model->duration;
    return (struct trend_window){.from = fmax(0, context->options.from),
                                 .to = fmin(duration, context->options.to),
                                 .fixed_from = context->options.from >= 0,
                                 .fixed_to = context->options.to <= duration};
}

bool is_seen_to_end(const struct rule_context *context, const struct process *process) {
    bool is_cut = chosen_window(context).fixed_to && !(process->row.ended <= context->options.to);
    return !context->options.live && !is_cut && model_fact(context->model, 0, FACT_FINISHED);
}

const char *line_text(struct verdict *verdict, const struct frame *frame) {
    if (!frame) return "an unknown place";
    if (frame->file && frame->line) return verdict_text(verdict, "%s:%d", path_name(frame->file), frame->line);
    if (frame->function) return verdict_text(verdict, "%s", frame->function);
    return verdict_text(verdict, "%s+0x%llx", path_name(frame->module), (unsigned long long)frame->offset);
}

const char *place_text(struct verdict *verdict, const struct frame *frame) {
    // The address of a sampled frame is only one of many.
    if (frame && !frame->line && !frame->function) return verdict_text(verdict, "%s", path_name(frame->module));
    const char *line = line_text(verdict, frame);
    bool adds_function = frame && frame->file && frame->line && frame->function && frame->function[0] != '<';
    return adds_function ? verdict_text(verdict, "%s in %s", line, frame->function) : line;
}

const char *process_label(struct verdict *verdict, const struct process *process) {
    return process ? verdict_text(verdict, "%s (pid %d)", process->row.name, process->row.pid) : "a process of the job";
}
