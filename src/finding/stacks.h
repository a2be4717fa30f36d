// Where a job's threads and tasks were. Those with the same stack and the same wait are one entry.
#pragma once
#include "base/map.h"
#include "finding/finding.h"

struct stack_owner {
    int pid, thread, rank; // the thread is 0 for a task, and the rank -1 when unknown
    const char *process_name, *name;
};

struct folded_stack {
    const char *moment; // "at the last stall"; NULL for a process that runs now
    const char *doing;
    struct location location;
    bool is_main, is_task;
    LIST(struct stack_owner) owners;
};

// All zeros is an empty one.
struct stack_listing {
    struct verdict words; // owns the text, and lists what could not be read
    LIST(struct folded_stack) stacks;
    struct map places;
};

void stack_listing_free(struct stack_listing *listing);
