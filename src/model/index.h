// The model's inside: what it owns, by id. For src/model alone.
#pragma once
#include <string.h>

#include "model/model.h"
#include "store/pointer_map.h"

// An entry starts with what the model shows of it, so a pointer to one is a pointer to the other. Its `source` is the
// clone of its latest row, which owns its text.
struct frame_entry {
    struct frame frame;
    struct row *source;
};

struct stack_entry {
    size_t count;
    const struct frame *frames[];
};

struct site_entry {
    struct site site;
    struct row *source;
};

struct holder_entry {
    struct holder holder;
    struct row *source;
};

struct series_entry {
    struct series series;
    char metric[];
};

struct activity_entry {
    struct row_activity row;
    struct row *source;
    size_t place; // in its process's list
};

struct event_entry {
    struct row_event row;
    struct row *source;
};

struct process_entry {
    struct process process;
    struct row *source;
    LIST(struct series *) site_series; // and those of its loops and holders
};

struct model_index {
    struct map processes, frames, stacks, sites, loops, holders, series, events, activities; // ids to entries
    struct row *devices[MAX_DEVICES];
    struct allowance allowance;
};

static inline void *entry_of(const struct map *map, int id) {
    return map_get_pointer(map, (uint64_t)id);
}

static inline void set_entry(struct map *map, int id, void *entry) {
    map_set(map, (uint64_t)id, (uintptr_t)entry);
}

// Each gives what a reference may be kept as: itself, or none.
static inline int known_stack(const struct model *model, int stack) {
    return entry_of(&model->index->stacks, stack) ? stack : 0;
}

static inline int known_device(int device) {
    return device >= 0 && device < MAX_DEVICES ? device : NO_DEVICE;
}

size_t process_place(const struct model *model, int id); // where it is, or would be, in the list

void put_series(struct model *model, const struct row_series *row);
void put_sample(struct model *model, const struct row_sample *sample);
void put_event(struct model *model, const struct row *row);
void put_activity(struct model *model, const struct row *row);
void forget_process(struct model *model, int id);

// Each takes the thing out of the index and the model's lists, and releases it.
void drop_event(struct model *model, struct event_entry *event);
void drop_activity(struct model *model, struct activity_entry *activity);
