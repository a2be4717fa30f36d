// Where the time of a process goes while its GPU is idle.
#pragma once
#include "analysis/stacks.h"

enum { STEADY_PARTS = 3 };

enum use {
    USE_OTHER,
    USE_INPUT,
    USE_COMPILER,
    USE_GPU_WAIT,
    USE_HOST,
    USE_BACKWARD,
    USE_COLLECTOR,
    USE_EMPTYING,
    USE_COUNT
};

struct hot_line {
    const struct frame *frame;
    uint64_t key;
    int process, stack; // the stack that was seen most at it
    double seconds, stack_seconds;
};

typedef LIST(struct hot_line) line_list;

struct starvation {
    const struct process *process;
    int device, thread; // the thread that feeds the GPU
    struct span steady;
    const struct loop *loop; // its main one; may be NULL
    double steps;            // meanwhile; NAN without one
    double idle_share;
    double launches_per_second, copies_per_second, waits_per_second, wait_share;
    double shares[USE_COUNT];       // of the steady span
    double least_shares[USE_COUNT]; // in any part of it
    line_list lines[USE_COUNT];     // the most time first
};

static inline double span_length(struct span span) {
    return span.to - span.from;
}

static inline struct span steady_part(struct span steady, int part) {
    double length = span_length(steady) / STEADY_PARTS;
    return (struct span){steady.from + part * length, steady.from + (part + 1) * length};
}

void profile_feeder(const struct model *model, struct starvation *starvation);
// The lines of the processes and threads that make its input. Gives how many are at work, on average.
int profile_producers(const struct model *model, const struct starvation *starvation, line_list *lines);
bool stack_awaits_queue(struct stack stack); // a plain queue, and not a data loader
void starvation_free(struct starvation *starvation);
