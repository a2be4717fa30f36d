// Who can still end a wait, within a process and through the channels between processes.
#include <stdlib.h>

#include "analysis/endings.h"
#include "analysis/waits/waits.h"
#include "schema/names_waits.h"

static bool goes_by_clock(const struct waiter *wait) {
    return wait->meaning == MEANS_PACING || is_pending_timer(wait);
}

const struct waiter *timed_waker(const struct wait_snapshot *snapshot, const struct waiter *waiter) {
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
const struct waiter *timed_waker_by_channel(const struct wait_snapshot *snapshot, const struct waiter *waiter) {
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
const struct waiter *timed_server(const struct wait_snapshot *snapshot, const struct waiter *client) {
    EACH_WAIT(other, snapshot) {
        bool is_handler = other->process == client->process && stack_has_tag(other->stack, TAG(HANDLES_REQUEST));
        if (other == client || !other->own_code || !(is_handler || other->process->row.pid == client->peer)) continue;
        if (goes_by_clock(other)) return other;
        const struct waiter *worker = is_handler && other->is_for_thread ? timed_waker(snapshot, other) : NULL;
        if (worker) return worker;
    }
    return NULL;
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
