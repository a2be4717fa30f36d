// What a look into Python's objects adds to the waits: tasks, the holders of locks, and who can get at what.
#include <math.h>

#include "analysis/endings.h"
#include "analysis/waits/waits.h"
#include "knowledge/waits.h"
#include "schema/names_waits.h"

enum { MOST_HOPS = 32 };

double seconds_waited(const struct model *model, const struct process *process, double time) {
    return fmax(series_at(model_series(model, METRIC_BLOCKED_SECONDS, process->row.id, NO_DEVICE), time),
                series_at(model_series(model, METRIC_UNMOVED_SECONDS, process->row.id, NO_DEVICE), time));
}

static bool stayed_in_place(const struct process *process, struct span span) {
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        if (activity->is_main && activity->from < span.from && stays_until(activity, span.to)) return true;
    }
    return false;
}

// Looks get rarer as a wait goes on, so one from before the period holds if the wait is that old. Only the latest is
// kept, which holds too if the wait went on until then, as in a job that catches the order to stop.
const struct row_event *inspection_in(const struct wait_snapshot *snapshot, const struct process *process) {
    const struct row_event *event = last_event(process, EVENT_INSPECTION);
    struct span period = snapshot->period;
    if (!event) return NULL;
    if (event->time > period.to + 1)
        return stayed_in_place(process, (struct span){period.to - 1, event->time}) ? event : NULL;
    return event->time >= period.from ||
                   seconds_waited(snapshot->model, process, period.to) > (period.to - event->time) * 3 / 4
               ? event
               : NULL;
}

bool runs_event_loop(const struct waiter *wait) {
    return !wait->task && stack_has_tag(stack_below_user(wait->stack), TAG(EVENT_LOOP));
}

void add_task_waits(struct wait_snapshot *snapshot, size_t first) {
    const struct waiter *loop = NULL;
    for (size_t i = first; i < snapshot->waits.count; i++)
        if (runs_event_loop(&snapshot->waits.items[i]) && (!loop || snapshot->waits.items[i].activity->is_main))
            loop = &snapshot->waits.items[i];
    const struct row_event *inspection = loop ? inspection_in(snapshot, loop->process) : NULL;
    if (!inspection) return;
    const struct process *process = loop->process;
    const struct row_activity *of_loop = loop->activity;
    for (size_t i = 0; i < process->events.count; i++) {
        const struct row_event *task = process->events.items[i];
        if (task->time != inspection->time || !text_is(task->kind, EVENT_TASK) || task->bytes == TASK_FAILED ||
            task->target <= 0 || task->target > INT32_MAX)
            continue;
        struct row_activity *activity = arena_alloc(&snapshot->arena, 1, sizeof *activity);
        *activity = *of_loop;
        activity->thread = -(int)task->target;
        activity->stack = task->stack;
        activity->is_main = false;
        *LIST_PUSH(&snapshot->waits) = (struct waiter){.process = process, .activity = activity, .task = task};
    }
}

static bool is_any_of(const char *classes, const char *const *patterns) {
    for (; *patterns; patterns++)
        if (classes_include(classes, *patterns)) return true;
    return false;
}

void apply_inspection(const struct wait_snapshot *snapshot, struct waiter *wait) {
    const struct row_event *inspection = inspection_in(snapshot, wait->process);
    for (size_t i = 0; inspection && i < wait->process->events.count; i++) {
        const struct row_event *event = wait->process->events.items[i];
        if (event->time != inspection->time || event->target != wait->activity->thread) continue;
        if (text_is(event->kind, EVENT_CHANNELS)) {
            wait->channel = event->code;
            wait->may_time_out = event->bytes;
            wait->channels = event->text;
        }
        if (!text_is(event->kind, EVENT_PYTHON_WAIT)) continue;
        wait->blocked_seconds = (double)event->bytes / 1000;
        if (wait->meaning != MEANS_LOCK || !*or_empty(event->name)) continue;
        wait->is_at_lock =
            text_is(event->name, WAITED_LOCK) && !stack_has_tag(stack_below_user(wait->stack), TAG(JOIN));
        if (event->code) wait->peer = event->code;
        if (wait->is_at_lock) wait->is_for_thread = wait->is_join = false;
        wait->is_for_thread |= is_any_of(event->name, NATIVE_QUEUE_CLASSES);
        // A lock that was taken without `with` has no known holder, and whoever can get at it may release it.
        if (wait->is_at_lock && !wait->peer && *or_empty(event->text)) wait->wakers = event->text;
        bool is_for_future =
            is_any_of(event->name, FUTURE_CLASSES) || stack_has_tag(stack_below_user(wait->stack), TAG(AWAITS_FUTURES));
        if (!wait->task && *or_empty(event->text) && is_for_future) wait->finishers = event->text;
        // Whatever works for a pool may be what frees the worker that a future needs.
        if (wait->is_for_thread && !wait->is_join &&
            (!is_any_of(event->name, FLAG_CLASSES) || stopped_stage(snapshot, wait).loop))
            wait->wakers = or_empty(event->text);
    }
}

// A notebook runs a cell that awaits as one of its loop's tasks.
static bool is_main_task(const struct waiter *task, const struct waiter *thread) {
    if (stack_has_tag(thread->stack, TAG(NOTEBOOK)))
        return task->own_code && stack_has_tag(task->stack, TAG(RUNS_CELL));
    return task->task->bytes == TASK_MAIN && thread->meaning != MEANS_IDLE;
}

const struct waiter *through_event_loop(const struct wait_snapshot *snapshot, const struct waiter *thread) {
    const struct waiter *found = NULL;
    if (!thread->activity->is_main || !runs_event_loop(thread)) return thread;
    EACH_WAIT(task, snapshot) {
        if (task->task && task->process == thread->process && is_main_task(task, thread)) found = task;
    }
    for (int hop = 0; found && hop < MOST_HOPS; hop++) {
        const struct waiter *next = NULL;
        EACH_WAIT(task, snapshot) {
            if (task->task && task->process == thread->process && task->task->code == found->task->target &&
                (!next || waiting_rank(task) > waiting_rank(next)))
                next = task;
        }
        if (!next || (found->own_code && !next->own_code && next->meaning == found->meaning)) break;
        found = next;
    }
    return found && found->own_code ? found : thread;
}
