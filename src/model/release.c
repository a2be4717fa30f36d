// Lets go of a process, or of the whole model.
#include <stdlib.h>

#include "model/index.h"

static void free_facts(fact_list *facts) {
    for (size_t i = 0; i < facts->count; i++) {
        free((char *)facts->items[i].key);
        free((char *)facts->items[i].value);
    }
    free(facts->items);
}

static void free_series(struct model_index *index, struct series **series, size_t count) {
    for (size_t i = 0; i < count; i++) {
        allowance_release(&index->allowance, series[i]->points.count);
        set_entry(&index->series, series[i]->key.id, NULL);
        free(series[i]->points.items);
        free(series[i]);
    }
    free((void *)series);
}

static void free_events(struct model *model, event_list *events) {
    while (events->count) drop_event(model, (struct event_entry *)events->items[events->count - 1]);
    free((void *)events->items);
    *events = (event_list){0};
}

static void free_process(struct model *model, struct process_entry *entry) {
    struct process *process = &entry->process;
    free_events(model, &process->events);
    while (process->activities.count) drop_activity(model, (struct activity_entry *)process->activities.items[0]);
    free((void *)process->activities.items);
    free_series(model->index, process->series.items, process->series.count);
    free_series(model->index, entry->site_series.items, entry->site_series.count);
    for (size_t i = 0; i < process->sites.count; i++) {
        struct site_entry *site = (struct site_entry *)process->sites.items[i];
        set_entry(&model->index->sites, site->site.row.id, NULL);
        free(site->source);
        free(site);
    }
    free((void *)process->sites.items);
    for (size_t i = 0; i < process->loops.count; i++) {
        set_entry(&model->index->loops, process->loops.items[i]->row.id, NULL);
        free(process->loops.items[i]);
    }
    free((void *)process->loops.items);
    for (size_t i = 0; i < process->holders.count; i++) {
        struct holder_entry *holder = (struct holder_entry *)process->holders.items[i];
        set_entry(&model->index->holders, holder->holder.row.id, NULL);
        free((void *)holder->holder.sites.items);
        free(holder->source);
        free(holder);
    }
    free((void *)process->holders.items);
    free_facts(&process->facts);
    set_entry(&model->index->processes, process->row.id, NULL);
    free(entry->source);
    free(entry);
}

void forget_process(struct model *model, int id) {
    struct process_entry *entry = entry_of(&model->index->processes, id);
    if (!entry) return;
    size_t at = process_place(model, id);
    LIST_REMOVE(&model->processes, at);
    for (; at < model->processes.count; at++) {
        struct row_process *later = &model->processes.items[at]->row;
        if (later->parent == id) later->parent = entry->process.row.parent;
    }
    free_process(model, entry);
}

void model_free(struct model *model) {
    if (!model) return;
    struct model_index *index = model->index;
    free_events(model, &model->events);
    for (size_t i = 0; i < model->processes.count; i++)
        free_process(model, (struct process_entry *)model->processes.items[i]);
    free((void *)model->processes.items);
    free_series(index, model->series.items, model->series.count);
    free_facts(&model->facts);
    for (size_t i = 0; i < model->alerts.count; i++) free(model->alerts.items[i]);
    free((void *)model->alerts.items);
    free(model->devices.items);
    for (size_t i = 0; i < MAX_DEVICES; i++) free(index->devices[i]);
    for (size_t i = 0; i < index->stacks.capacity; i++) free(map_pointer_at(&index->stacks, i));
    for (size_t i = 0; i < index->frames.capacity; i++) {
        struct frame_entry *frame = map_pointer_at(&index->frames, i);
        if (frame) free(frame->source);
        free(frame);
    }
    struct map *maps[] = {&index->processes, &index->frames, &index->stacks, &index->sites,     &index->loops,
                          &index->holders,   &index->series, &index->events, &index->activities};
    for (size_t i = 0; i < COUNT_OF(maps); i++) map_free(maps[i]);
    free(index);
    free(model);
}
