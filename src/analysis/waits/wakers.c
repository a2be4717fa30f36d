// Who can still end a wait, within a process and through the channels between processes.
#include <stdlib.h>

#include "analysis/endings.h"
#include "analysis/waits/waits.h"
#include "schema/names_waits.h"

enum { MOST_WAKING_HOPS = 3 };

bool take_thread(const char **list, long *thread) {
    const char *start = *list;
    char *end;
    *thread = strtol(start, &end, 10);
    *list = end;
    return end != start;
}

static bool is_listed_in(const char *list, long number) {
    for (long id; take_thread(&list, &id);)
        if (id == number) return true;
    return false;
}

// A loop's thread can get at all that its tasks can, and they speak for it. Its own are its callbacks and timers.
static bool only_runs_tasks(const struct wait_snapshot *snapshot, const struct waiter *thread) {
    if (!runs_event_loop(thread)) return false;
    EACH_WAIT(task, snapshot) {
        if (task->task && task->process == thread->process &&
            (thread->meaning == MEANS_LOCK || (is_pausing(thread) && is_pausing(task))))
            return true;
    }
    return false;
}

// A task that awaits other tasks goes on only when they do.
static bool may_end_wait(const struct wait_snapshot *snapshot, const struct waiter *waker,
                         const struct waiter *waiter) {
    bool awaits_tasks = false;
    EACH_WAIT(other, snapshot) {
        if (!waiter->task || !other->task || other->process != waiter->process ||
            other->task->code != waiter->task->target)
            continue;
        if (other == waker) return true;
        awaits_tasks = true;
    }
    return !awaits_tasks;
}

static bool wakes_within(const struct wait_snapshot *snapshot, const struct waiter *waker, const struct waiter *waiter,
                         int hops) {
    enum { MOST_GO_BETWEENS = 8 };
    if (is_listed_in(waiter->wakers, waker->activity->thread)) return true;
    int tried = 0;
    EACH_WAIT(between, snapshot) {
        if (!hops || between->process != waiter->process || between == waker || between->meaning != MEANS_LOCK ||
            runs_event_loop(between) || !is_listed_in(waiter->wakers, between->activity->thread) ||
            tried++ >= MOST_GO_BETWEENS)
            continue;
        if (between->wakers ? wakes_within(snapshot, waker, between, hops - 1)
                            : between->is_for_thread && waker->own_code && may_end_wait(snapshot, waker, between))
            return true;
    }
    return false;
}

bool may_wake(const struct wait_snapshot *snapshot, const struct waiter *waker, const struct waiter *waiter) {
    if (waker->process != waiter->process || waker == waiter || (waiter->task && only_runs_tasks(snapshot, waker)))
        return false;
    if (waiter->wakers) return wakes_within(snapshot, waker, waiter, MOST_WAKING_HOPS);
    return (waker->own_code || is_pending_timer(waker)) && (!waker->task || waiter->task);
}

static bool goes_by_clock(const struct waiter *wait) {
    return wait->meaning == MEANS_PACING || is_pending_timer(wait);
}

static const struct waiter *timed_waker(const struct wait_snapshot *snapshot, const struct waiter *waiter) {
    EACH_WAIT(other, snapshot) {
        if (goes_by_clock(other) && may_wake(snapshot, other, waiter)) return other;
    }
    return NULL;
}

// Where a process was not looked into, the user's code there may get at anything.
static bool reaches_channel(const struct wait_snapshot *snapshot, const struct waiter *waker, int64_t channel) {
    if (!inspection_in(snapshot, waker->process)) return waker->own_code || is_pending_timer(waker);
    return text_is(waker->channels, ANY_CHANNEL) || is_listed_in(or_empty(waker->channels), channel);
}

// Only the latest look into a process is kept, so the channel of an earlier wait is no longer known.
static bool had_unknown_channel(const struct wait_snapshot *snapshot, const struct waiter *waiter) {
    const struct row_event *inspection = last_event(waiter->process, EVENT_INSPECTION);
    const char *object = waiter->activity->object;
    return inspection && inspection->time > snapshot->period.to && !inspection_in(snapshot, waiter->process) &&
           (text_is(object, OBJECT_LOCK) || text_is(object, OBJECT_PIPE) || text_is(object, OBJECT_SOCKET));
}

// It can get at the channel itself, or it feeds a thread that can.
static const struct waiter *timed_waker_by_channel(const struct wait_snapshot *snapshot, const struct waiter *waiter) {
    if (!waiter->channel && !had_unknown_channel(snapshot, waiter)) return NULL;
    EACH_WAIT(other, snapshot) {
        if (other == waiter || !(other->own_code || is_pending_timer(other)) ||
            (waiter->channel && !reaches_channel(snapshot, other, waiter->channel)))
            continue;
        if (goes_by_clock(other)) return other;
        bool is_fed = other->is_for_thread && !other->is_join && !is_shared_wait(other);
        const struct waiter *feeder = is_fed ? timed_waker(snapshot, other) : NULL;
        if (feeder) return feeder;
    }
    return NULL;
}

// In a server that is another process, any thread of the user's may be at work on the answer. The client's own process
// has its heartbeats too, so there it must be a handler, or what a handler waits for.
static const struct waiter *timed_server(const struct wait_snapshot *snapshot, const struct waiter *client) {
    EACH_WAIT(other, snapshot) {
        bool is_handler = other->process == client->process && stack_has_tag(other->stack, TAG(HANDLES_REQUEST));
        if (other == client || !other->own_code || !(is_handler || other->process->row.pid == client->peer)) continue;
        if (goes_by_clock(other)) return other;
        const struct waiter *worker = is_handler && other->is_for_thread ? timed_waker(snapshot, other) : NULL;
        if (worker) return worker;
    }
    return NULL;
}

const struct waiter *timed_waker_of_sink(const struct wait_snapshot *snapshot, struct stall stall) {
    const struct waiter *sink = stall_sink(stall);
    const struct waiter *waker = stall.dead_process ? NULL : timed_waker_by_channel(snapshot, sink);
    bool has_stuck_peer = sink == stall.waiter && stall.holdup;
    if (!waker && sink->meaning == MEANS_NETWORK && !has_stuck_peer) waker = timed_server(snapshot, sink);
    if (!waker && may_be_woken(sink)) waker = timed_waker(snapshot, sink);
    return waker;
}

static bool is_stuck_on_channel(const struct wait_snapshot *snapshot, const struct waiter *wait) {
    return wait->channel && !wait->may_time_out && wait->blocked_seconds >= snapshot->stall_after / 4;
}

bool is_in_channel_deadlock(const struct wait_snapshot *snapshot, const struct waiter *waiter) {
    LIST(int64_t) channels = {0};
    *LIST_PUSH(&channels) = waiter->channel;
    bool are_all_stuck = is_stuck_on_channel(snapshot, waiter), has_partner = false;
    for (size_t i = 0; i < channels.count && are_all_stuck; i++) {
        EACH_WAIT(other, snapshot) {
            if (!reaches_channel(snapshot, other, channels.items[i])) continue;
            are_all_stuck &= is_stuck_on_channel(snapshot, other);
            has_partner |= other->process != waiter->process;
            size_t known = 0;
            while (known < channels.count && channels.items[known] != other->channel) known++;
            if (known == channels.count) *LIST_PUSH(&channels) = other->channel;
        }
    }
    free(channels.items);
    return are_all_stuck && has_partner;
}
