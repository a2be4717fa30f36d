// The ends of a chain of waits that nothing can come back from.
#include <math.h>

#include "analysis/endings.h"
#include "analysis/exceptions.h"
#include "analysis/waits/waits.h"
#include "schema/names.h"
#include "schema/names_host.h"
#include "schema/names_waits.h"

enum { MOST_HOPS = 64 };

static bool is_in_cycle(const struct wait_snapshot *snapshot, const struct waiter *start) {
    const struct waiter *wait = start;
    for (int hop = 0; hop < MOST_HOPS && wait && wait->meaning == MEANS_LOCK && wait->peer; hop++)
        if ((wait = thread_of(snapshot, start->process, wait->peer)) == start) return true;
    return false;
}

// Only the thread that forks goes with the child, and every lock stays as it was.
static bool has_lock_from_parent(const struct wait_snapshot *snapshot, const struct waiter *wait) {
    const struct row_process *row = &wait->process->row;
    bool is_mutex = wait->is_at_lock || stack_has_tag(stack_below_user(wait->stack), TAG(MUTEX));
    if (!is_mutex || wait->peer || !text_is(model_fact(snapshot->model, row->id, FACT_FORKED), "1")) return false;
    EACH_WAIT(other, snapshot) {
        if (other->process == wait->process && other != wait && other->own_code) return false;
    }
    return series_high(model_series(snapshot->model, METRIC_THREADS, row->parent, NO_DEVICE), row->started - 1,
                       row->started + 1) > 1;
}

// A future that waits in a pool's queue can be reached by the pool's threads alone.
bool is_in_exhausted_pool(const struct wait_snapshot *snapshot, const struct waiter *wait) {
    if (!wait->finishers) return false;
    EACH_WAIT(other, snapshot) {
        if (other->process != wait->process || !other->finishers) continue;
        const char *rest = other->finishers;
        for (long id; take_thread(&rest, &id);) {
            const struct waiter *finisher = thread_of(snapshot, wait->process, id);
            if (!finisher || !finisher->finishers) return false;
        }
    }
    return true;
}

static bool has_live_waker(const struct wait_snapshot *snapshot, const struct waiter *wait) {
    EACH_WAIT(other, snapshot) {
        if (other->meaning != MEANS_LOCK && may_wake(snapshot, other, wait)) return true;
    }
    return false;
}

static const struct row_event *dead_thread_or_task(const struct wait_snapshot *snapshot,
                                                   const struct process *process) {
    const struct row_event *inspection = inspection_in(snapshot, process);
    for (size_t i = 0; inspection && i < process->events.count; i++) {
        const struct row_event *task = process->events.items[i];
        if (task->time == inspection->time && text_is(task->kind, EVENT_TASK) && task->bytes == TASK_FAILED)
            return task;
    }
    return exception_origin(exception_before(process, EXCEPTION_ENDS_THREAD, snapshot->period.to));
}

// A pool or a collective may wait for ever for a process that has gone. Its other workers may finish much later.
static void find_dead_process(const struct wait_snapshot *snapshot, const struct process *waiting, bool is_for_child,
                              struct stall *stall) {
    const struct row_process *waiter = &waiting->row;
    for (size_t i = 0; i < snapshot->model->processes.count; i++) {
        const struct process *other = snapshot->model->processes.items[i];
        struct raised exception = fatal_exception(other);
        double time = exception.own ? exception.own->time : other->row.ended;
        const struct row_event *kill = sent_by_job(snapshot->model, other, 0);
        bool has_died =
            (exception.own || has_failed(other)) && !(kill && kill->target > 0 && kill->process == waiter->id);
        bool is_sibling = other->row.parent && other != waiting && other->row.parent == waiter->parent;
        bool is_awaited = is_for_child ? other->row.parent == waiter->id && has_died
                                       : is_sibling && (has_died || time > waiter->started);
        bool is_worker = is_for_child && exception.sighting == EXCEPTION_ENDS_PROCESS;
        if (!is_awaited || !(time < snapshot->period.from + snapshot->stall_after / 2) ||
            (!is_worker && time < snapshot->period.from - snapshot->stall_after))
            continue;
        stall->dead_process = other;
        stall->exception = exception_origin(exception);
    }
}

void find_dead_end(const struct wait_snapshot *snapshot, struct stall *stall) {
    const struct waiter *sink = stall_sink(*stall);
    if (!sink) return;
    if (stall->meaning == MEANS_COLLECTIVE || (stall->meaning == MEANS_CHILD && (!stall->holdup || lacks_task(sink))))
        find_dead_process(snapshot, stall->waiter->process, stall->meaning == MEANS_CHILD, stall);
    if (stall->dead_process && stall->meaning == MEANS_CHILD) stall->holdup = NULL;
    if (sink->meaning != MEANS_LOCK || stall->dead_process) return;
    if (is_at_barrier(sink) && is_shared_wait(sink)) {
        if (!possible_worker(snapshot, *stall)) find_dead_process(snapshot, sink->process, false, stall);
        return;
    }
    const struct waiter *holder = sink->peer ? thread_of(snapshot, sink->process, sink->peer) : NULL;
    if (is_in_cycle(snapshot, sink) || (holder && is_in_cycle(snapshot, holder)))
        stall->dead_end = DEAD_END_CYCLE;
    else if (has_lock_from_parent(snapshot, sink))
        stall->dead_end = DEAD_END_FORK;
    else if (is_in_exhausted_pool(snapshot, sink))
        stall->dead_end = DEAD_END_POOL;
    else if (text_is(sink->activity->detail, OWNER_HAS_ENDED) &&
             stack_has_tag(stack_below_user(sink->stack), TAG(MUTEX)))
        stall->dead_end = DEAD_END_OWNER;
    else if (sink->is_for_thread && sink->wakers && !has_live_waker(snapshot, sink))
        stall->dead_end = DEAD_END_NO_WAKER;
    if (sink->is_for_thread && !sink->peer && !possible_worker(snapshot, *stall))
        stall->exception = dead_thread_or_task(snapshot, sink->process);
}
