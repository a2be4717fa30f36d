// Finds things in a model.
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "knowledge/frames.h"
#include "model/index.h"

size_t process_place(const struct model *model, int id) {
    size_t low = 0, high = model->processes.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (model->processes.items[middle]->row.id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct process *model_process(const struct model *model, int id) {
    return entry_of(&model->index->processes, id);
}

// Pids are reused, and a process is seen a little after it starts or ends: the one nearest in time is meant.
const struct process *model_process_by_pid(const struct model *model, int pid, double time) {
    const struct process *nearest = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        if (process->row.pid != pid) continue;
        double distance = fmax(0, fmax(process->row.started - time, time - process->row.ended));
        if (distance > least) continue;
        nearest = process;
        least = distance;
    }
    return nearest;
}

const struct site *model_site(const struct model *model, int id) {
    return entry_of(&model->index->sites, id);
}

const struct row_device *model_device(const struct model *model, int index) {
    for (size_t i = 0; i < model->devices.count; i++)
        if (model->devices.items[i].index == index) return &model->devices.items[i];
    return NULL;
}

const struct series *model_series(const struct model *model, const char *metric, int process, int device) {
    const struct process *owner = model_process(model, process);
    if (process && !owner) return NULL;
    struct series *const *series = owner ? owner->series.items : model->series.items;
    size_t count = owner ? owner->series.count : model->series.count;
    for (size_t i = 0; i < count; i++)
        if (series[i]->key.device == device && text_is(series[i]->key.metric, metric)) return series[i];
    return NULL;
}

const char *model_fact(const struct model *model, int process, const char *key) {
    const struct process *owner = model_process(model, process);
    if (process && !owner) return NULL;
    const fact_list *facts = owner ? &owner->facts : &model->facts;
    for (size_t i = 0; i < facts->count; i++)
        if (text_is(facts->items[i].key, key)) return facts->items[i].value;
    return NULL;
}

double model_fact_number(const struct model *model, int process, const char *key) {
    const char *text = or_empty(model_fact(model, process, key));
    char *end;
    double number = strtod(text, &end);
    return end != text && is_amount(number) ? number : NAN;
}

struct stack model_stack(const struct model *model, int id) {
    const struct stack_entry *entry = entry_of(&model->index->stacks, id);
    return entry ? (struct stack){entry->count, entry->frames} : (struct stack){0};
}

double process_end(const struct model *model, const struct process *process) {
    return isnan(process->row.ended) ? model->duration : process->row.ended;
}

const struct frame *stack_where(struct stack stack) {
    for (size_t i = 0; i < stack.count; i++)
        if (stack.frames[i]->is_user) return stack.frames[i];
    for (size_t i = 0; i < stack.count; i++)
        if (stack.frames[i]->is_python) return stack.frames[i];
    const struct frame *best = NULL;
    int most = -1;
    for (size_t i = 0; i < stack.count; i++) {
        const struct frame *frame = stack.frames[i];
        int tells = (frame_tags(frame, TAG(PLUMBING)) ? 0 : 2) + (frame->function || frame->file);
        if (tells > most) best = frame, most = tells;
    }
    return best;
}

uint64_t stack_line_key(const struct model *model, int stack) {
    return frame_line_key(stack_where(model_stack(model, stack)));
}
