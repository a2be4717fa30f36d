// The steps from a period without progress to the wait that holds the job up.
#pragma once
#include "analysis/stacks.h"
#include "analysis/steps.h"
#include "base/arena.h"
#include "schema/names_threads.h"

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
    MEANS_BUSY_LOOP, // of a stall, and never of one thread
    MEANING_COUNT
};

// What one thread or task was mostly doing as the period ended.
struct waiter {
    const struct process *process;
    const struct row_activity *activity;
    struct stack stack;
    const struct frame *own_code; // may be NULL
    enum meaning meaning;
    bool is_for_thread; // for another thread of its process to finish or to hand over work
    bool is_join;       // the first of those

    // From a closer look, where there was one.
    const struct row_event *task;  // for a task, whose activity is made up and has its number negated
    const struct row_event *check; // that it keeps making
    int64_t peer;                  // the thread that holds its lock, or that it joins; else the activity's
    bool is_at_lock;               // one of Python's
    const char *wakers;            // the threads and tasks that can get at what it waits on; NULL if any may
    const char *finishers;         // the same for a thread that waits for a future; NULL for any other
    int64_t channel;               // the semaphore or pipe between processes that it sleeps on; 0 for none
    bool may_time_out;             // that sleep
    const char *channels;          // those that it can get at; NULL for none
    double blocked_seconds;        // NAN when unknown
};

struct wait_snapshot {
    const struct model *model;
    struct span period;
    double stall_after;
    LIST(struct waiter) waits; // of the processes that lived to the period's end
    struct arena arena;
};

#define EACH_WAIT(name, snapshot)                             \
    for (const struct waiter *name = (snapshot)->waits.items; \
         name && name < (snapshot)->waits.items + (snapshot)->waits.count; name++)

// Why a wait can never end, whatever else the job does.
enum dead_end {
    NO_DEAD_END,
    DEAD_END_CYCLE,    // of locks
    DEAD_END_FORK,     // the lock's holder stayed behind in the parent
    DEAD_END_NO_WAKER, // nothing that still runs can get at the queue or the event
    DEAD_END_POOL,     // all that could finish a future wait for futures themselves
    DEAD_END_OWNER,    // the mutex's owner has ended
};

struct stall {
    enum meaning meaning;
    const struct waiter *waiter; // NULL if no thread was seen
    const struct waiter *holdup; // the child, rank or lock holder that it waits for; may be NULL
    enum dead_end dead_end;
    const struct process *dead_process; // that it waits for; may be NULL
    const struct row_event *exception;  // of which that died, or a thread or a task; may be NULL
};

static inline bool is_pausing(const struct waiter *wait) {
    return (wait->meaning >= MEANS_SLEEP && wait->meaning <= MEANS_POLLING) ||
           text_is(wait->activity->object, OBJECT_SIGNAL);
}

static inline bool is_running(const struct waiter *wait) {
    return wait->meaning == MEANS_UNKNOWN && text_is(wait->activity->state, STATE_RUNNING);
}

static inline bool may_be_woken(const struct waiter *wait) {
    return wait->is_for_thread || wait->wakers;
}

static inline struct span later_half(struct span span) {
    return (struct span){(span.from + span.to) / 2, span.to};
}

static inline bool stays_until(const struct row_activity *activity, double time) {
    return activity->to >= time - 1 && activity->seconds >= 0.99 * (activity->to - activity->from);
}

// The higher is the likelier holdup. One that waits for work ranks just below one that waits for a lock.
static inline int waiting_rank(const struct waiter *wait) {
    return 2 * (int)wait->meaning - wait->is_for_thread;
}

// The end of the chain of waits.
static inline const struct waiter *stall_sink(struct stall stall) {
    return stall.meaning == MEANS_CHILD && stall.holdup ? stall.holdup : stall.waiter;
}

// snapshot.c
struct wait_snapshot wait_snapshot_of(const struct model *model, struct span period, double stall_after);
// One process: all its threads if they were recorded at just this time, and else those that were sampled before it.
struct wait_snapshot wait_snapshot_at(const struct model *model, const struct process *process, double time);
void wait_snapshot_free(struct wait_snapshot *snapshot);
const struct waiter *thread_of(const struct wait_snapshot *snapshot, const struct process *process, int64_t thread);
double job_gpu_bytes(const struct model *model, double time);            // NAN if it uses no GPU
double job_gpu_utilization(const struct model *model, struct span span); // of the busiest that it uses

// meaning.c
void interpret_wait(const struct wait_snapshot *snapshot, struct waiter *wait);
bool lacks_task(const struct waiter *wait);       // a worker that waits to be given one
bool is_pending_timer(const struct waiter *wait); // a threading.Timer
bool is_at_barrier(const struct waiter *wait);
bool is_shared_wait(const struct waiter *wait); // one that another process may end
bool is_brief_sleep(const struct wait_snapshot *snapshot, const struct waiter *wait);

// inspection.c
double seconds_waited(const struct model *model, const struct process *process, double time); // or somewhat more
const struct row_event *inspection_in(const struct wait_snapshot *snapshot, const struct process *process); // or NULL
bool runs_event_loop(const struct waiter *wait);
void add_task_waits(struct wait_snapshot *snapshot, size_t first); // of the process whose threads are from there on
void apply_inspection(const struct wait_snapshot *snapshot, struct waiter *wait);
// The task that holds up a thread's event loop, or else the thread itself.
const struct waiter *through_event_loop(const struct wait_snapshot *snapshot, const struct waiter *thread);

// wakers.c
bool take_thread(const char **list, long *thread); // the next of some wakers or finishers; false at their end
bool may_wake(const struct wait_snapshot *snapshot, const struct waiter *waker, const struct waiter *waiter);
// A thread, in any process, that the clock keeps going and that may end the last wait of the chain. May be NULL.
const struct waiter *timed_waker_of_sink(const struct wait_snapshot *snapshot, struct stall stall);
// All that can get at its channel sleep on channels too, and so on.
bool is_in_channel_deadlock(const struct wait_snapshot *snapshot, const struct waiter *waiter);

// polling.c
void find_repeated_check(const struct wait_snapshot *snapshot, struct waiter *wait);
// The last of the runs of one command that keeps failing; NULL if there is none.
const struct process *repeated_command(const struct wait_snapshot *snapshot, const struct process *parent);
bool is_polling(const struct wait_snapshot *snapshot, const struct waiter *wait); // given that it pauses in a loop

// step_loops.c
bool loops_turned(const struct process *process, struct span span);
// The loop in which the thread had been making steps, and has made none in the period. Its `loop` is NULL for none.
struct stage stopped_stage(const struct wait_snapshot *snapshot, const struct waiter *wait);

// dead_ends.c
bool is_in_exhausted_pool(const struct wait_snapshot *snapshot, const struct waiter *wait);
void find_dead_end(const struct wait_snapshot *snapshot, struct stall *stall);

// partial.c: a stall that lasts until `time` in a job of which some part still stirs.
struct partial_stall {
    struct stall stall; // its waiter is NULL if there is none
    struct span span;
    bool is_certain;
    struct wait_snapshot snapshot; // to be freed
};
void find_partial_stall(const struct model *model, double time, double stall_after, struct partial_stall *found);

// holdup.c
struct stall follow_waits_from(const struct wait_snapshot *snapshot, const struct waiter *main_thread);
struct stall follow_waits(const struct wait_snapshot *snapshot);
// A thread that the clock keeps going and on which the stall may be waiting, which puts it in doubt. May be NULL.
const struct waiter *possible_worker(const struct wait_snapshot *snapshot, struct stall stall);
