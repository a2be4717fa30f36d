// A real job is never wholly quiet. So where something still stirs, a wait is a stall only if it cannot end, or if it
// has stopped the job's steps and nothing that it could be waiting for is moving.
#include <math.h>
#include <stdlib.h>

#include "analysis/waits/waits.h"
#include "schema/names.h"
#include "schema/names_waits.h"

// When the count of seconds that is running at this time began, if it has come to so many. NAN otherwise.
static double lasting_since(const struct model *model, const char *metric, int process, double time, double least) {
    const struct series *series = model_series(model, metric, process, NO_DEVICE);
    size_t count = series_count_to(series, time);
    const struct point *last = count ? &series->points.items[count - 1] : NULL;
    return last && last->value >= least ? last->time - last->value : NAN;
}

static bool is_moving(const struct wait_snapshot *snapshot, const struct process *process) {
    return isnan(lasting_since(snapshot->model, METRIC_UNMOVED_SECONDS, process->row.id, snapshot->period.to,
                               snapshot->stall_after / 2));
}

static bool any_loop_turned(const struct wait_snapshot *snapshot, const struct process *process) {
    struct span late = {snapshot->period.to - snapshot->stall_after / 2, snapshot->period.to};
    EACH_WAIT(wait, snapshot) {
        bool is_paced = wait->process != process && is_pausing(wait); // such as a monitor's
        if (wait->activity->is_main && !is_paced && loops_turned(wait->process, late)) return true;
    }
    return false;
}

// What moves is neither the user's code nor a process that the waiter could be waiting for.
static bool only_helpers_move(const struct wait_snapshot *snapshot, struct stall stall) {
    const struct waiter *sink = stall_sink(stall);
    bool is_for_process = stall.meaning == MEANS_CHILD || stall.meaning == MEANS_UNKNOWN ||
                          stall.meaning == MEANS_FILE ||
                          (stall.meaning == MEANS_LOCK && !sink->is_for_thread && !sink->is_at_lock);
    EACH_WAIT(other, snapshot) {
        bool matters =
            other->own_code || other->process == sink->process || other->process->row.pid == sink->activity->peer;
        if ((matters || is_for_process) && is_moving(snapshot, other->process)) return false;
    }
    return true;
}

// A process that was not looked into may hold any channel.
static bool strangers_move(const struct wait_snapshot *snapshot) {
    EACH_WAIT(wait, snapshot) {
        if (wait->activity->is_main && !inspection_in(snapshot, wait->process) && is_moving(snapshot, wait->process))
            return true;
    }
    return false;
}

static bool has_stopped_steps(const struct wait_snapshot *snapshot, const struct waiter *main_thread,
                              struct stall stall) {
    if (stall.meaning < MEANS_POLLING || !stopped_stage(snapshot, main_thread).loop) return false;
    if (stall.dead_end || (is_in_channel_deadlock(snapshot, main_thread) && !strangers_move(snapshot))) return true;
    const struct waiter *last = stall.holdup ? stall.holdup : stall.waiter;
    return last->meaning != MEANS_PACING && !is_running(last) && !possible_worker(snapshot, stall) &&
           !any_loop_turned(snapshot, main_thread->process) && only_helpers_move(snapshot, stall);
}

// One line that calls into a library may be any long computation. A few that take turns are a loop.
static bool spins(const struct wait_snapshot *snapshot, const struct waiter *wait) {
    enum { MOST_LINES = 8 };
    const double most_of_the_time = 0.9;
    const struct frame *top = wait->stack.count ? wait->stack.frames[0] : NULL;
    if (!is_running(wait) || !top || !top->is_user) return false;
    double inside = 0, all = 0;
    int low = top->line, high = top->line;
    for (size_t i = 0; i < wait->process->activities.count; i++) {
        const struct row_activity *seen = wait->process->activities.items[i];
        double seconds = seen->thread == wait->activity->thread ? activity_seconds_in(seen, snapshot->period) : 0;
        struct stack stack = model_stack(snapshot->model, seconds > 0 ? seen->stack : 0);
        all += seconds;
        if (!stack.count || !text_is(seen->state, STATE_RUNNING) ||
            !text_is(stack.frames[0]->function, top->function) || !text_is(stack.frames[0]->file, top->file) ||
            abs(stack.frames[0]->line - top->line) >= MOST_LINES)
            continue;
        inside += seconds;
        low = (int)fmin(low, stack.frames[0]->line);
        high = (int)fmax(high, stack.frames[0]->line);
    }
    const char *statement = or_empty(top->source) + strspn(or_empty(top->source), " \t");
    return inside >= most_of_the_time * all && (high > low || text_starts(statement, "while"));
}

static const struct waiter *spinning_for(const struct wait_snapshot *snapshot, struct stall stall) {
    const struct waiter *sink = stall.holdup ? stall.holdup : stall.waiter;
    if (spins(snapshot, sink)) return sink;
    EACH_WAIT(other, snapshot) {
        if (sink->is_for_thread && may_wake(snapshot, other, sink) && spins(snapshot, other)) return other;
    }
    return NULL;
}

// A server goes on answering while the handlers that need one lock pile up behind it.
static bool find_pile(struct partial_stall *found, const struct process *process) {
    const struct wait_snapshot *snapshot = &found->snapshot;
    const struct waiter *longest = NULL;
    EACH_WAIT(wait, snapshot) {
        if (wait->process == process && wait->is_at_lock && wait->own_code &&
            (!longest || wait->blocked_seconds > longest->blocked_seconds))
            longest = wait;
    }
    if (!longest) return false;
    struct stall stall = {MEANS_LOCK, longest, .holdup = thread_of(snapshot, process, longest->peer)};
    find_dead_end(snapshot, &stall);
    const struct waiter *holder = stall.holdup;
    bool holder_is_stuck = holder && holder->blocked_seconds >= longest->blocked_seconds - 1 && !is_running(holder) &&
                           !holder->is_for_thread && holder->meaning != MEANS_CHILD && !holder->activity->peer &&
                           holder->meaning != MEANS_PACING && !is_brief_sleep(snapshot, holder);
    if (stall.dead_end || holder_is_stuck) found->stall = stall;
    return found->is_certain = stall.dead_end || holder_is_stuck;
}

static bool find_behind_ticks(struct partial_stall *found) {
    struct stall stall = follow_waits(&found->snapshot);
    const struct waiter *sink = stall_sink(stall), *worker = possible_worker(&found->snapshot, stall);
    if (!sink) return false;
    bool ranks_wait = stall.meaning == MEANS_COLLECTIVE &&
                      !(stall.holdup && (is_running(stall.holdup) || stall.holdup->meaning == MEANS_PACING));
    bool polls = stall.meaning == MEANS_POLLING || (stall.meaning == MEANS_CHILD && sink->meaning == MEANS_POLLING);
    found->is_certain = !worker && (stall.dead_end || stall.dead_process || polls || ranks_wait ||
                                    stall.meaning == MEANS_GPU_WAIT || stall.meaning == MEANS_DEBUGGER);
    // The thread that ticks may be a heartbeat, or the one that does the work.
    bool awaits_stuck_thread = !sink->activity->is_main && !sink->task && sink->own_code &&
                               (stall.meaning == MEANS_FILE || stall.meaning == MEANS_NETWORK);
    // A loop that only sleeps and prints may be waiting with a progress bar.
    bool only_ticks = worker &&
                      (sink->check ? sink->check->code : worker == sink && sink->own_code && sink->activity->is_main) &&
                      !loops_turned(sink->process, later_half(found->span));
    if (found->is_certain || awaits_stuck_thread || only_ticks || (worker && sink->wakers)) found->stall = stall;
    return found->is_certain;
}

// Without steps to go by: it waits for a child that is itself blocked, and all else that stirs goes by the clock.
static bool awaits_stuck_child(const struct wait_snapshot *snapshot, struct stall stall) {
    const struct waiter *child = stall.holdup;
    if (stall.meaning != MEANS_CHILD || !child || child->meaning < MEANS_LOCK || lacks_task(child) ||
        is_moving(snapshot, child->process) || any_loop_turned(snapshot, stall.waiter->process))
        return false;
    EACH_WAIT(other, snapshot) {
        bool is_sibling = other->process == stall.waiter->process;
        if (other->own_code && (is_sibling ? is_running(other) : is_moving(snapshot, other->process))) return false;
    }
    return true;
}

// A child that reads from its own job may yet be given something, and another program may be meant to wait.
static bool is_beyond_help(const struct wait_snapshot *snapshot, struct stall stall) {
    const struct row_activity *activity = stall.holdup->activity;
    if (text_is(activity->object, OBJECT_PIPE) && text_is(activity->detail, "write"))
        return activity->peer == stall.waiter->process->row.pid;
    return stall.holdup->own_code && stall.holdup->meaning == MEANS_NETWORK && !activity->peer &&
           !possible_worker(snapshot, stall);
}

static double last_step(const struct model *model, const struct process *process) {
    stage_list stages = stages_of(model, process);
    double time = NAN;
    for (size_t i = 0; i < stages.count; i++) time = fmax(time, stages.items[i].to);
    free(stages.items);
    return time;
}

static bool look_at_process(struct partial_stall *found, const struct process *process, double blocked_since) {
    const struct wait_snapshot *snapshot = &found->snapshot;
    const struct waiter *main_thread = thread_of(snapshot, process, process->row.pid);
    struct span blocked = {blocked_since, snapshot->period.to};
    if (!isnan(blocked_since) && find_pile(found, process)) {
        found->span = blocked;
        return true;
    }
    if (!main_thread || !main_thread->own_code || (isnan(blocked_since) && !is_running(main_thread))) return false;
    struct stall stall = follow_waits_from(snapshot, main_thread);
    if (!isnan(blocked_since) &&
        ((stall.dead_end && stall.dead_end != DEAD_END_NO_WAKER) || has_stopped_steps(snapshot, main_thread, stall))) {
        found->stall = stall;
        found->span = blocked;
        return found->is_certain = true;
    }
    if (!isnan(blocked_since) && awaits_stuck_child(snapshot, stall)) {
        found->stall = stall;
        found->span = blocked;
        return found->is_certain = is_beyond_help(snapshot, stall);
    }
    const struct waiter *spinner = found->stall.waiter ? NULL : spinning_for(snapshot, stall);
    struct stage stage = spinner ? stopped_stage(snapshot, main_thread) : (struct stage){0};
    if (!stage.loop || any_loop_turned(snapshot, process)) return false;
    found->stall = (struct stall){MEANS_BUSY_LOOP, stall.waiter, .holdup = spinner == stall.waiter ? NULL : spinner};
    found->span = (struct span){stage.to, snapshot->period.to};
    return false;
}

// The steps have stopped, nothing computes, and each main thread of the user's has long been in one wait. What still
// stirs may be mere heartbeats, or the work that they wait for.
static void find_stopped_steps(struct partial_stall *found) {
    const struct wait_snapshot *snapshot = &found->snapshot;
    const struct waiter *stopped = NULL;
    struct span span = snapshot->period;
    EACH_WAIT(wait, snapshot) {
        if (is_running(wait)) return;
        if (!wait->activity->is_main || !wait->own_code) continue;
        double since = lasting_since(snapshot->model, METRIC_BLOCKED_SECONDS, wait->process->row.id, span.to,
                                     snapshot->stall_after);
        if (isnan(since)) return;
        if (!stopped && stopped_stage(snapshot, wait).loop) stopped = wait, span.from = since;
    }
    if (!stopped || any_loop_turned(snapshot, stopped->process)) return;
    found->stall = follow_waits_from(snapshot, stopped);
    found->span = span;
}

void find_partial_stall(const struct model *model, double time, double stall_after, struct partial_stall *found) {
    enum { MOST_PROCESSES = 16 };
    *found = (struct partial_stall){0};
    double unmoved_since = lasting_since(model, METRIC_UNMOVED_SECONDS, 0, time, stall_after);
    if (!isnan(unmoved_since)) {
        found->span = (struct span){unmoved_since, time};
        found->snapshot = wait_snapshot_of(model, found->span, stall_after);
        if (find_behind_ticks(found)) return;
    }
    // The youngest come first, as their parents only wait for them.
    for (size_t i = model->processes.count, tried = 0; i-- > 0 && tried < MOST_PROCESSES;) {
        const struct process *process = model->processes.items[i];
        if (!process->row.in_job || process_end(model, process) < time - 1) continue;
        double since = lasting_since(model, METRIC_BLOCKED_SECONDS, process->row.id, time, stall_after);
        if (isnan(since) && !(last_step(model, process) < time - stall_after)) continue;
        if (!found->snapshot.model)
            found->snapshot = wait_snapshot_of(model, (struct span){time - stall_after, time}, stall_after);
        tried++;
        if (look_at_process(found, process, since)) return;
    }
    if (!found->stall.waiter) find_stopped_steps(found);
}
