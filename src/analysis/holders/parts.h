// What a process's memory is at one time: a model, its gradients, a variable.
#pragma once
#include "model/model.h"

enum part_kind {
    PART_VARIABLE,
    PART_MODEL,
    PART_OPTIMIZER,
    PART_GRADIENTS,
    PART_SAVED,
    PART_ACTIVATIONS,
    PART_UNNAMED
};

struct memory_part {
    enum part_kind kind;
    const struct holder *holder; // NULL for what no variable keeps
    int stack;                   // where an unnamed part was made
    double bytes;
};

// The largest first, and empty if the process's variables were never read. Release it with free(parts.items).
typedef LIST(struct memory_part) memory_parts;

// For an event with holdings. Its figures are exact, and the nearest read says whose they are.
memory_parts gpu_memory_parts(const struct model *model, const struct row_event *event);
memory_parts host_memory_parts(const struct model *model, const struct process *process); // at its fullest read
// At the read nearest to a time, and `most` bytes in all at most.
memory_parts host_memory_parts_at(const struct model *model, const struct process *process, double time, double most);

// The largest variable that no step uses, with the bytes on GPUs that only it keeps. Its holder is NULL for none.
struct memory_part largest_unused_variable(const struct model *model, const struct process *process, double time);
