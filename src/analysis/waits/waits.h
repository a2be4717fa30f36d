// The steps from a period without progress to the wait that holds the job up.
#pragma once
#include "analysis/stacks.h"

// What a wait means. Where a thread waits for others, the later meaning among theirs is the likelier holdup.
enum meaning {
    MEANS_UNKNOWN,
    MEANS_IDLE,    // a server without clients, a prompt, a notebook between cells
    MEANS_STOPPED, // by a signal
    MEANS_SLEEP,   // one sleep, not a loop
    MEANS_PACING,  // a loop that may be doing light work
    MEANS_POLLING,
    MEANS_LOCK,
    MEANS_CHILD,
    MEANS_FILE,
    MEANS_NETWORK,
    MEANS_WINDOW,
    MEANS_STDIN,
    MEANS_GPU_WAIT,
    MEANS_COLLECTIVE,
    MEANS_DEBUGGER,
    MEANING_COUNT
};

// What one thread was mostly doing as the period ended.
struct waiter {
    const struct process *process;
    const struct row_activity *activity;
    struct stack stack;
    const struct frame *own_code; // may be NULL
    enum meaning meaning;
    bool is_for_thread; // for another thread of its process to finish or to hand over work
    bool is_join;       // the first of those
};

struct wait_snapshot {
    const struct model *model;
    struct span period;
    double stall_after;
    LIST(struct waiter) waits; // of the processes that lived to the period's end
};

struct stall {
    enum meaning meaning;
    const struct waiter *waiter; // NULL if no thread was seen
    const struct waiter *holdup; // the child, rank or lock holder that it waits for; may be NULL
};

// snapshot.c
struct wait_snapshot wait_snapshot_of(const struct model *model, struct span period,
                                      double stall_after);               // free waits.items
double job_gpu_bytes(const struct model *model, double time);            // NAN if it uses no GPU
double job_gpu_utilization(const struct model *model, struct span span); // of the busiest that it uses

// meaning.c
void interpret_wait(const struct wait_snapshot *snapshot, struct waiter *wait);
bool is_pending_timer(const struct waiter *wait); // a threading.Timer
bool is_brief_sleep(const struct wait_snapshot *snapshot, const struct waiter *wait);

// holdup.c
struct stall follow_waits(const struct wait_snapshot *snapshot);
// A thread that the clock keeps going and on which the stall may be waiting, which puts it in doubt. May be NULL.
const struct waiter *possible_worker(const struct wait_snapshot *snapshot, struct stall stall);
