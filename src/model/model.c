// Takes rows in. They may come from a hostile file, so every id and figure is checked here, once.
#include "model/model.h"

#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "model/index.h"
#include "store/reader.h"

enum { MOST_FACTS = 2000, MOST_LOOPS = 256, MOST_HOLDERS = 1024 }; // of the run, and of each process

struct model *model_new(void) {
    struct model *model = xcalloc(1, sizeof *model);
    model->index = xcalloc(1, sizeof *model->index);
    return model;
}

static void put_in_model(void *model, const struct row *row) {
    model_put(model, row);
}

struct row_sink model_sink(struct model *model) {
    return (struct row_sink){put_in_model, model};
}

struct model *model_load(const char *path, struct error *error) {
    struct model *model = model_new();
    if (recording_read(path, model_sink(model), error)) return model;
    model_free(model);
    return NULL;
}

// The row may borrow its text from the source that it replaces.
static struct row *replace_source(struct row **source, const struct row *row) {
    struct row *clone = row_clone(row);
    free(*source);
    return *source = clone;
}

static void put_fact(struct model *model, const struct row_fact *fact) {
    struct process_entry *owner = entry_of(&model->index->processes, fact->process);
    if (!fact->key || (fact->process && !owner)) return;
    fact_list *facts = owner ? &owner->process.facts : &model->facts;
    size_t at = 0;
    while (at < facts->count && strcmp(facts->items[at].key, fact->key) != 0) at++;
    if (at == MOST_FACTS) return;
    if (at == facts->count) *LIST_PUSH(facts) = (struct row_fact){fact->process, xstrdup(fact->key), NULL};
    char *value = xstrdup(or_empty(fact->value));
    free((char *)facts->items[at].value);
    facts->items[at].value = value;
}

static void put_device(struct model *model, const struct row *row) {
    if (known_device(row->device.index) == NO_DEVICE) return;
    struct row_device device = replace_source(&model->index->devices[row->device.index], row)->device;
    if (!is_amount(device.total_bytes) || device.total_bytes < 0) device.total_bytes = NAN;
    size_t at = 0;
    while (at < model->devices.count && model->devices.items[at].index < device.index) at++;
    if (at < model->devices.count && model->devices.items[at].index == device.index)
        model->devices.items[at] = device;
    else
        *LIST_INSERT(&model->devices, at) = device;
}

static void put_process(struct model *model, const struct row *row) {
    int id = row->process.id;
    if (id <= 0) return;
    struct process_entry *entry = entry_of(&model->index->processes, id);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        set_entry(&model->index->processes, id, entry);
        size_t at = process_place(model, id);
        *LIST_INSERT(&model->processes, at) = &entry->process;
    }
    struct row_process *process = &entry->process.row;
    *process = replace_source(&entry->source, row)->process;
    if (process->parent >= id || !model_process(model, process->parent)) process->parent = 0; // so there is no cycle
    if (!is_time(process->started)) process->started = 0;
    process->ended = is_time(process->ended) ? fmax(process->ended, process->started) : NAN;
    process->name = or_empty(process->name);
    process->command = or_empty(process->command);
}

static void put_frame(struct model *model, const struct row *row) {
    if (row->frame.id <= 0) return;
    struct frame_entry *entry = entry_of(&model->index->frames, row->frame.id);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        set_entry(&model->index->frames, row->frame.id, entry);
    }
    entry->frame = replace_source(&entry->source, row)->frame.frame;
    if (entry->frame.line < 0) entry->frame.line = 0;
}

static void put_stack(struct model *model, const struct row_stack *stack) {
    if (stack->id <= 0) return;
    size_t count = stack->count < MAX_STACK_FRAMES ? stack->count : MAX_STACK_FRAMES;
    struct stack_entry *entry = xcalloc(1, sizeof *entry + count * sizeof(const struct frame *));
    for (size_t i = 0; i < count; i++) {
        const struct frame_entry *frame = entry_of(&model->index->frames, stack->frames[i]);
        if (frame) entry->frames[entry->count++] = &frame->frame;
    }
    free(entry_of(&model->index->stacks, stack->id));
    set_entry(&model->index->stacks, stack->id, entry);
}

static void put_site(struct model *model, const struct row *row) {
    struct process_entry *owner = entry_of(&model->index->processes, row->site.process);
    if (row->site.id <= 0 || !owner || (unsigned)row->site.kind >= SITE_KIND_COUNT) return;
    struct site_entry *entry = entry_of(&model->index->sites, row->site.id);
    if (entry && entry->site.row.process != row->site.process) return;
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        set_entry(&model->index->sites, row->site.id, entry);
        *LIST_PUSH(&owner->process.sites) = &entry->site;
    }
    struct row_site *site = &entry->site.row;
    *site = replace_source(&entry->source, row)->site;
    site->stack = known_stack(model, site->stack);
    site->device = known_device(site->device);
}

static void put_loop(struct model *model, const struct row_loop *row) {
    struct process_entry *owner = entry_of(&model->index->processes, row->process);
    struct loop *loop = entry_of(&model->index->loops, row->id);
    if (row->id <= 0 || !owner || (loop ? loop->row.process != row->process : owner->process.loops.count == MOST_LOOPS))
        return;
    if (!loop) {
        *LIST_PUSH(&owner->process.loops) = loop = xcalloc(1, sizeof *loop);
        set_entry(&model->index->loops, row->id, loop);
    }
    loop->row = *row;
    loop->row.stack = known_stack(model, row->stack);
    if (!is_amount(row->calls_per_turn) || row->calls_per_turn < 0) loop->row.calls_per_turn = 1;
    if (!is_amount(row->updates_per_turn)) loop->row.updates_per_turn = NAN;
}

static void put_holder(struct model *model, const struct row *row) {
    struct process_entry *owner = entry_of(&model->index->processes, row->holder.process);
    struct holder_entry *entry = entry_of(&model->index->holders, row->holder.id);
    if (row->holder.id <= 0 || !owner || !row->holder.path ||
        (entry ? entry->holder.row.process != row->holder.process : owner->process.holders.count == MOST_HOLDERS))
        return;
    if (!entry) {
        const struct holder *parent = entry_of(&model->index->holders, row->holder.parent);
        entry = xcalloc(1, sizeof *entry);
        if (parent && parent->row.process == row->holder.process) entry->holder.parent = parent;
        set_entry(&model->index->holders, row->holder.id, entry);
        *LIST_PUSH(&owner->process.holders) = &entry->holder;
    }
    struct row_holder *holder = &entry->holder.row;
    *holder = replace_source(&entry->source, row)->holder;
    holder->stack = known_stack(model, holder->stack);
    holder->classes = or_empty(holder->classes);
    if (!is_amount(holder->max_items) || holder->max_items < 0) holder->max_items = NAN;
}

static void put_alert(struct model *model, const struct row *row) {
    if (!row->alert.finding || !row->alert.cause || !is_time(row->alert.time)) return;
    size_t at = 0;
    while (at < model->alerts.count && model->alerts.items[at]->alert.id != row->alert.id) at++;
    if (at == model->alerts.count) *LIST_PUSH(&model->alerts) = NULL;
    struct row_alert *alert = &replace_source(&model->alerts.items[at], row)->alert;
    if (!is_time(alert->withdrawn)) alert->withdrawn = NAN;
}

void model_put(struct model *model, const struct row *row) {
    switch (row->kind) {
    case ROW_FACT:
        put_fact(model, &row->fact);
        break;
    case ROW_DEVICE:
        put_device(model, row);
        break;
    case ROW_PROCESS:
        put_process(model, row);
        break;
    case ROW_FRAME:
        put_frame(model, row);
        break;
    case ROW_STACK:
        put_stack(model, &row->stack);
        break;
    case ROW_SITE:
        put_site(model, row);
        break;
    case ROW_LOOP:
        put_loop(model, &row->loop);
        break;
    case ROW_HOLDER:
        put_holder(model, row);
        break;
    case ROW_ALERT:
        put_alert(model, row);
        break;
    case ROW_SERIES:
        put_series(model, &row->series);
        break;
    case ROW_SAMPLE:
        put_sample(model, &row->sample);
        break;
    case ROW_EVENT:
        put_event(model, row);
        break;
    case ROW_ACTIVITY:
        put_activity(model, row);
        break;
    case ROW_CLOCK:
        if (is_time(row->clock) && row->clock >= 0) model->duration = row->clock;
        break;
    case ROW_FORGET:
        forget_process(model, row->forgotten_process);
        break;
    }
}
