// Follows a wait from the main thread to other threads, and from launchers down to the process that holds the job up.
#include <stdlib.h>

#include "analysis/waits/waits.h"
#include "base/strings.h"
#include "knowledge/programs.h"
#include "schema/names_threads.h"

enum { MOST_HOPS = 8 };

// A thread that sleeps in a loop is usually a heartbeat, and counts only when it is being joined.
static const struct waiter *likeliest_thread(const struct wait_snapshot *snapshot, const struct waiter *waiter) {
    const struct waiter *best = NULL;
    EACH_WAIT(other, snapshot) {
        if (!may_wake(snapshot, other, waiter) || other->is_join) continue;
        if (other->is_for_thread && !waiter->is_join) continue;
        if (!other->own_code || other->meaning <= MEANS_STOPPED || (is_pausing(other) && !waiter->is_join)) continue;
        if (!best || waiting_rank(other) > waiting_rank(best)) best = other;
    }
    return best;
}

static const struct waiter *other_thread_that(const struct wait_snapshot *snapshot, const struct waiter *waiter,
                                              enum meaning meaning) {
    EACH_WAIT(other, snapshot) {
        if (other->process == waiter->process && other != waiter && !other->task && other->meaning == meaning)
            return other;
    }
    return NULL;
}

// Where a lock's holder is not known, it is taken to be another thread of the user's that waits for a lock.
static const struct waiter *lock_holder(const struct wait_snapshot *snapshot, const struct waiter *waiter) {
    if (waiter->peer) return thread_of(snapshot, waiter->process, waiter->peer);
    const struct waiter *best = likeliest_thread(snapshot, waiter);
    return best && best->meaning == MEANS_LOCK ? best : NULL;
}

// As a server's main thread is while others serve. Go and Java park it on a bare futex.
static bool may_be_parked(const struct waiter *wait) {
    bool is_native = !wait->stack.count || !wait->stack.frames[wait->stack.count - 1]->is_python;
    return wait->is_for_thread || is_pausing(wait) || (is_native && wait->meaning == MEANS_LOCK && !wait->peer);
}

// A port for metrics or health checks does not make a server of a loop whose steps it cannot feed.
static bool is_beside_steps(const struct wait_snapshot *snapshot, const struct waiter *listener,
                            const struct waiter *main_thread) {
    struct stage stage = stopped_stage(snapshot, main_thread);
    return stage.loop && stage.work == WORK_TRAINS &&
           !(main_thread->wakers && may_wake(snapshot, listener, main_thread));
}

static struct stall stall_at(enum meaning meaning, const struct waiter *waiter) {
    return (struct stall){.meaning = meaning, .waiter = waiter};
}

// A framework may run a backward pass or a kernel on a thread of its own.
static const struct waiter *thread_on_gpu(const struct wait_snapshot *snapshot, const struct waiter *waiter) {
    EACH_WAIT(other, snapshot) {
        if (other->process == waiter->process && other != waiter && text_is(other->activity->object, OBJECT_GPU) &&
            other->meaning >= MEANS_GPU_WAIT)
            return other;
    }
    return other_thread_that(snapshot, waiter, MEANS_GPU_WAIT);
}

static struct stall within_process(const struct wait_snapshot *snapshot, const struct waiter *main_thread) {
    const struct waiter *waiter = through_event_loop(snapshot, main_thread),
                        *other = other_thread_that(snapshot, main_thread, MEANS_DEBUGGER);
    if (other && waiter->meaning != MEANS_DEBUGGER) return stall_at(MEANS_DEBUGGER, other);
    for (int hop = 0; hop < MOST_HOPS && waiter->is_for_thread && !is_in_exhausted_pool(snapshot, waiter); hop++) {
        other = waiter->peer && !waiter->task ? thread_of(snapshot, waiter->process, waiter->peer)
                                              : likeliest_thread(snapshot, waiter);
        if (!other) break;
        waiter = other;
    }
    if (waiter->meaning == MEANS_LOCK && (other = thread_on_gpu(snapshot, waiter)))
        return stall_at(other->meaning, waiter->own_code && !other->own_code ? waiter : other);
    // At its exit, a process waits for the thread that writes what it has put in a multiprocessing.Queue.
    if (stack_has_tag(waiter->stack, TAG(QUEUE_FLUSH)) && (other = other_thread_that(snapshot, waiter, MEANS_CHILD)))
        return stall_at(MEANS_CHILD, other);
    // A process pool's results come through a thread of its own.
    if (waiter->is_join && other_thread_that(snapshot, waiter, MEANS_CHILD)) return stall_at(MEANS_CHILD, waiter);
    if (is_in_exhausted_pool(snapshot, waiter))
        return (struct stall){MEANS_LOCK, waiter,
                              .holdup = thread_of(snapshot, waiter->process, strtol(waiter->finishers, NULL, 10))};
    // A notebook's kernel always listens, and whatever else of the user's runs in it is a cell's.
    if (may_be_parked(waiter) && !stack_has_tag(main_thread->stack, TAG(NOTEBOOK) | TAG(RUNS_CELL)) &&
        (other = other_thread_that(snapshot, waiter, MEANS_IDLE)) && !is_beside_steps(snapshot, other, main_thread))
        return stall_at(MEANS_IDLE, other);
    return (struct stall){waiter->meaning, waiter,
                          .holdup =
                              waiter->meaning == MEANS_LOCK && !waiter->task ? lock_holder(snapshot, waiter) : NULL};
}

// Among a process's children, which to believe: a stuck worker before an idle one, and that before `tee`.
static int weight_of(struct stall stall) {
    enum { NONE, FILTER, ANY, IDLE, STUCK };
    if (!stall.waiter) return NONE;
    if (stall.meaning == MEANS_IDLE) return IDLE;
    if (stall.meaning == MEANS_STOPPED) return STUCK;
    if (stall.waiter->own_code) return lacks_task(stall.waiter) ? ANY : STUCK;
    if (lacks_task(stall.waiter) || program_is_housekeeper(stall.waiter->process->row.command)) return NONE;
    return stall.meaning == MEANS_STDIN ? FILTER : ANY;
}

static struct stall from_process(const struct wait_snapshot *snapshot, const struct waiter *main_thread, int depth);

// A `parent` of NULL stands for the top of the job.
static struct stall among_children(const struct wait_snapshot *snapshot, const struct process *parent, int64_t pid,
                                   int depth) {
    struct stall best = {0};
    EACH_WAIT(wait, snapshot) {
        if (!wait->activity->is_main || depth >= MOST_HOPS) continue;
        const struct process *above = model_process(snapshot->model, wait->process->row.parent);
        if (above && !thread_of(snapshot, above, above->row.pid)) above = NULL;
        if (above != parent) continue;
        struct stall stall = from_process(snapshot, wait, depth + 1);
        // Forked workers inherit each other's pipes, so the one that seems to be at the other end may be only idle.
        if (wait->process->row.pid == pid && !lacks_task(stall.waiter)) return stall;
        if (weight_of(stall) > weight_of(best)) best = stall;
    }
    return best;
}

static struct stall from_process(const struct wait_snapshot *snapshot, const struct waiter *main_thread, int depth) {
    struct stall stall = within_process(snapshot, main_thread);
    const struct waiter *waiter = stall.waiter;
    bool names_process = stall.meaning == MEANS_CHILD || stall.meaning == MEANS_NETWORK;
    int64_t peer = names_process ? waiter->activity->peer : 0;
    if (is_pausing(waiter) && text_is(waiter->activity->object, OBJECT_CHILD)) return stall; // a shell's loop
    // A shell waits for the last of a pipeline, which is not the one that matters.
    struct stall child = among_children(snapshot, waiter->process, waiter->own_code ? peer : 0, depth);
    if (!child.waiter) return stall;
    bool reaps = text_is(waiter->activity->object, OBJECT_CHILD);
    if (child.meaning == MEANS_IDLE) {
        bool supervises =
            reaps || stall.meaning == MEANS_UNKNOWN || is_pausing(waiter) || (stall.meaning == MEANS_CHILD && peer);
        return supervises || (!waiter->own_code && stall.meaning <= MEANS_FILE) ? child : stall;
    }
    // A launcher, a shell or a notebook's server only stands between us and the job.
    bool is_go_between = !waiter->own_code && stall.meaning != MEANS_STOPPED &&
                         (child.waiter->own_code ? stall.meaning <= MEANS_NETWORK : reaps);
    if (is_go_between) return child;
    if (stall.meaning == MEANS_CHILD || child.waiter->process->row.pid == peer) stall.holdup = stall_sink(child);
    return stall;
}

// The rank that is somewhere else; failing that, one in a different collective.
static const struct waiter *absent_rank(const struct wait_snapshot *snapshot, const struct waiter *waiter) {
    const struct waiter *found = NULL;
    EACH_WAIT(main_thread, snapshot) {
        if (!main_thread->activity->is_main || main_thread->process == waiter->process) continue;
        if (main_thread->process->row.parent != waiter->process->row.parent) continue;
        struct stall rank = within_process(snapshot, main_thread);
        if (!rank.waiter->own_code && rank.meaning != MEANS_STOPPED) continue;
        if (rank.meaning != MEANS_COLLECTIVE) return rank.waiter;
        if (!frames_share_line(rank.waiter->own_code, waiter->own_code)) found = rank.waiter;
    }
    return found;
}

struct stall follow_waits_from(const struct wait_snapshot *snapshot, const struct waiter *main_thread) {
    struct stall stall = from_process(snapshot, main_thread, 0);
    if (stall.meaning == MEANS_COLLECTIVE) stall.holdup = absent_rank(snapshot, stall.waiter);
    find_dead_end(snapshot, &stall);
    return stall;
}

static struct stall from_top(const struct wait_snapshot *snapshot) {
    EACH_WAIT(wait, snapshot) {
        struct stall stall = wait->activity->is_main ? within_process(snapshot, wait) : (struct stall){0};
        if (stall.meaning == MEANS_COLLECTIVE)
            return (struct stall){stall.meaning, stall.waiter, .holdup = absent_rank(snapshot, stall.waiter)};
    }
    return among_children(snapshot, NULL, 0, 0);
}

struct stall follow_waits(const struct wait_snapshot *snapshot) {
    struct stall stall = from_top(snapshot);
    find_dead_end(snapshot, &stall);
    return stall;
}

// Nobody holds its other end yet, so any process may be about to. A file that does not answer is a wait for the disk.
static bool opens_fifo(const struct waiter *wait) {
    const struct row_activity *activity = wait->activity;
    return text_is(activity->object, OBJECT_FILE) && text_is(activity->state, STATE_SLEEPING) &&
           text_starts(activity->call, "open");
}

const struct waiter *possible_worker(const struct wait_snapshot *snapshot, struct stall stall) {
    if (stall.meaning == MEANS_PACING) return stall.waiter;
    if (!stall.waiter || stall.dead_end || stall.meaning > MEANS_NETWORK) return NULL;
    const struct waiter *last = stall_sink(stall);
    if (last->meaning == MEANS_PACING) return last;
    const struct waiter *waker = timed_waker_of_sink(snapshot, stall);
    if (waker) return waker;
    if (last->meaning == MEANS_LOCK && !may_be_woken(last)) {
        const struct waiter *holder = last->peer ? thread_of(snapshot, last->process, last->peer) : NULL;
        return holder && holder->meaning == MEANS_PACING ? holder : NULL;
    }
    EACH_WAIT(other, snapshot) {
        bool is_sibling = other->process == last->process, paces = other->meaning == MEANS_PACING;
        if (is_sibling && paces && other->own_code && !other->task && !last->is_for_thread && may_be_parked(last) &&
            other != last)
            return other;
        if (!is_sibling && paces && other->activity->is_main && opens_fifo(last)) return other;
        if (!is_sibling && paces && other->own_code && other->activity->is_main && !stall.dead_process) return other;
    }
    return NULL;
}
