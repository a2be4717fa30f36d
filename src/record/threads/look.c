#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/strings.h"
#include "knowledge/frames.h"
#include "record/threads/state.h"
#include "schema/names_threads.h"

static const double SLEEPER_PERIOD = 0.5, LONG_GPU_WAIT = 1;

static const char *const OBJECTS[WAIT_KIND_COUNT] = {
    [WAIT_LOCK] = OBJECT_LOCK,     [WAIT_TIMER] = OBJECT_TIMER,         [WAIT_SIGNAL] = OBJECT_SIGNAL,
    [WAIT_CHILD] = OBJECT_CHILD,   [WAIT_FILE_LOCK] = OBJECT_FILE_LOCK, [WAIT_EVENT] = OBJECT_EVENT,
    [WAIT_GPU] = OBJECT_GPU,       [WAIT_FILE] = OBJECT_FILE,           [WAIT_PIPE] = OBJECT_PIPE,
    [WAIT_SOCKET] = OBJECT_SOCKET, [WAIT_STDIN] = OBJECT_STDIN,
};

static const char *state_of(char letter) {
    if (letter == 'R') return STATE_RUNNING;
    if (letter == 'D') return STATE_DISK;
    return letter == 'T' || letter == 't' ? STATE_STOPPED : STATE_SLEEPING;
}

static bool is_busy(const struct observation *seen) {
    return text_is(seen->state, STATE_RUNNING) && !seen->in_gpu_wait;
}

static void read_wait(struct threads *threads, struct watched_thread *thread) {
    struct observation *seen = &thread->seen;
    struct thread_wait *wait = &seen->wait;
    if (text_is(seen->state, STATE_RUNNING)) return;
    if (!thread_wait_read(thread->id, &threads->remote, wait)) {
        seen->state = STATE_RUNNING;
        return;
    }
    if (wait->kind == WAIT_EVENT && wait->has_timerfd) wait->kind = WAIT_TIMER;
    seen->object = wait->accepts ? OBJECT_LISTENER : OBJECTS[wait->kind];
    if (text_is(seen->state, STATE_STOPPED)) seen->object = thread->status.state == 't' ? OBJECT_DEBUGGER : NULL;
    if (wait->owner_is_gone) snprintf(wait->detail, sizeof wait->detail, OWNER_HAS_ENDED);
    if (wait->kind == WAIT_PIPE) snprintf(wait->detail, sizeof wait->detail, "%s", wait->writes ? "write" : "read");
}

// An asyncio loop whose only socket is the one by which it wakes itself waits for a timer, or for no I/O at all.
static void see_through_asyncio(struct observation *seen, const struct sampled_stack *stack) {
    if (seen->wait.kind != WAIT_SOCKET || seen->wait.socket_count != 1 || stack->count < 2 ||
        !text_ends(stack->frames[1].file, "/asyncio/base_events.py") || !text_starts(seen->wait.call, "epoll"))
        return;
    seen->wait.socket_count = 0;
    seen->wait.kind = isfinite(seen->wait.timeout) ? WAIT_TIMER : WAIT_EVENT;
    seen->object = OBJECTS[seen->wait.kind];
}

static void read_gpu_wait(const struct threads *threads, const struct watched_process *process,
                          struct watched_thread *thread) {
    struct observation *seen = &thread->seen;
    double seconds;
    const char *call = member_gpu_wait(process->member, thread->id.tid, &seconds);
    if (!call || text_is(seen->state, STATE_STOPPED)) return;
    seen->in_gpu_wait = true;
    seen->object = OBJECT_GPU;
    seen->wait.kind = WAIT_GPU;
    seen->wait.peer = 0;
    seen->wait.pipe = seen->wait.socket_count = 0;
    snprintf(seen->wait.call, sizeof seen->wait.call, "%s", call);
    const char *kernel = seconds >= LONG_GPU_WAIT || job_is_quiet(threads) ? member_last_kernel(process->member) : NULL;
    snprintf(seen->wait.detail, sizeof seen->wait.detail, "%s", or_empty(kernel));
}

// A native program that keeps its CPU busy between launches is sampled a few dozen times, and then rarely.
static bool is_profile_due(const struct threads *threads, const struct watched_process *process,
                           const struct watched_thread *thread, bool has_slept) {
    enum { EARLY_SAMPLES = 48 };
    const double early_period = 0.2, late_period = 30, busy = 0.7;
    const struct wire_slot *slot = process->member->slot;
    if (process->interpreter != INTERPRETER_ABSENT || !slot || slot->launches <= 0) return false;
    if (thread->busy_share < busy || has_slept) return false;
    double period = process->profile_samples < EARLY_SAMPLES ? early_period : late_period;
    return threads->recorder->now - process->profiled_at >= period;
}

static const struct native_sample *take_native_sample(struct threads *threads, const struct watched_process *process,
                                                      struct watched_thread *thread, struct sampled_stack *stack) {
    if (threads->native_budget <= 0) {
        thread->seen.is_examined = false;
        return NULL;
    }
    double start = clock_thread_cpu();
    stack_add_native(threads, process, thread, stack);
    threads->native_budget -= clock_thread_cpu() - start;
    memmove(thread->natives + 1, thread->natives, (NATIVE_SAMPLES - 1) * sizeof *thread->natives);
    thread->natives[0] = (struct native_sample){thread->seen.place, threads->recorder->now,
                                                stack_id(threads, stack, true), stack_has_user_code(stack)};
    return thread->natives;
}

static const struct native_sample *native_sample_here(const struct watched_thread *thread) {
    for (size_t i = 0; i < NATIVE_SAMPLES; i++)
        if (thread->natives[i].place == thread->seen.place) return &thread->natives[i];
    return NULL;
}

// A loop's stack is taken again now and then: another of a native program's lines may wait at the same depth.
static bool still_holds(const struct threads *threads, const struct watched_thread *thread,
                        const struct native_sample *sample) {
    const double least_life = 1, most_life = 600;
    if (!sample || thread->python_state) return sample != NULL;
    if (sample->time < threads->moved_at) return false;
    return thread->seen.in_gpu_wait ||
           threads->recorder->now - sample->time < fmin(fmax(threads->unmoved / 4, least_life), most_life);
}

// NULL where the Python frames are all that is wanted.
static const struct native_sample *native_sample_for(struct threads *threads, struct watched_process *process,
                                                     struct watched_thread *thread, bool has_slept,
                                                     struct sampled_stack *stack) {
    const struct observation *seen = &thread->seen;
    bool is_library_thread = stack->count && thread->id.tid != thread->id.pid && !stack_has_user_code(stack);
    if (process->is_bystander || is_library_thread) return NULL;
    const struct native_sample *known = native_sample_here(thread);
    if (seen->is_examined && (job_is_quiet(threads) || !stack->count))
        return still_holds(threads, thread, known) ? known : take_native_sample(threads, process, thread, stack);
    if (!is_busy(seen) || stack->count) return NULL;
    // Between stops, a busy thread's time goes to the last stack taken, which is right on average.
    if (!is_profile_due(threads, process, thread, has_slept)) return known;
    process->profile_samples++;
    process->profiled_at = threads->recorder->now;
    return take_native_sample(threads, process, thread, stack);
}

static bool may_await_threads(const struct observation *seen, const struct sampled_stack *stack) {
    if (seen->wait.kind != WAIT_LOCK) return seen->wait.kind <= WAIT_SIGNAL || seen->wait.kind == WAIT_EVENT;
    return !stack->count || text_ends(stack->frames[0].file, "/threading.py");
}

// The top level of a module of the user's may hold the whole job.
static bool is_importing(const struct sampled_stack *stack) {
    for (size_t i = 0, user = innermost_user_frame(stack); i < user; i++)
        if (frame_tags(&stack->frames[i], TAG(IMPORT))) return true;
    return false;
}

void observe_thread(struct threads *threads, struct watched_process *process, struct watched_thread *thread,
                    struct sampled_stack *stack) {
    struct observation *seen = &thread->seen;
    *seen = (struct observation){.state = state_of(thread->status.state)};
    read_wait(threads, thread);
    read_gpu_wait(threads, process, thread);
    if (is_busy(seen) && thread->python_state &&
        interpreter_is_collecting(&process->layout, remote_as_python(&threads->remote)))
        seen->object = OBJECT_COLLECTOR;
    stack_read_python(threads, process, thread, stack);
    see_through_asyncio(seen, stack);
    if (seen->wait.kind == WAIT_TIMER && isfinite(seen->wait.timeout))
        snprintf(seen->wait.detail, sizeof seen->wait.detail, "%.0f", ceil(fmax(seen->wait.timeout, 0)));
}

static bool deserves_examining(const struct threads *threads, const struct watched_process *process) {
    return job_is_quiet(threads) || process->blocked_sent > 0;
}

static void look_afresh(struct threads *threads, struct watched_process *process, struct watched_thread *thread,
                        bool has_slept) {
    struct observation *seen = &thread->seen;
    struct sampled_stack stack;
    observe_thread(threads, process, thread, &stack);
    if (thread->id.tid == thread->id.pid) {
        see_iterations(threads, process, &stack);
        process->member->is_importing = is_importing(&stack);
    }
    seen->is_pause = is_pause(seen, &stack);
    seen->has_event_loop = stack.count > 1 && !is_busy(seen) && frame_tags(&stack.frames[1], TAG(EVENT_LOOP));
    seen->in_own_code = stack_has_own_code(&stack);
    seen->at_own_lock =
        seen->wait.kind == WAIT_LOCK && isinf(seen->wait.timeout) && stack.count && stack.frames[0].is_user;
    // The depth stands in for a native stack. Under Python it varies for one line, as the interpreter specialises it.
    uint64_t depth = stack.count || seen->in_gpu_wait ? 0 : seen->wait.stack_pointer;
    seen->place = hash_number(hash_text(stack.hash, seen->object), depth);
    seen->may_await_threads = may_await_threads(seen, &stack);
    thread->busy_share += ((double)is_busy(seen) - thread->busy_share) / 8;

    seen->is_examined = !is_busy(seen) && deserves_examining(threads, process);
    if (seen->is_examined && job_is_quiet(threads) && !process->is_bystander) find_toolkit(threads, process);
    if (seen->is_examined && !seen->in_gpu_wait) find_peer(threads, process, seen);
    seen->outline = outline_id(threads, &stack);
    const struct native_sample *native = native_sample_for(threads, process, thread, has_slept, &stack);
    seen->stack = native ? native->stack : stack_id(threads, &stack, false);
    if (!seen->stack) seen->stack = seen->outline;
    if (seen->is_pause && seen->is_examined && pauses_every_turn(threads, &stack)) seen->object = OBJECT_PACED_LOOP;
    seen->in_user_code = native ? native->in_user_code : stack_has_user_code(&stack);
    seen->in_own_code |= !thread->python_state && thread->id.tid == thread->id.pid;
    seen->is_whole = seen->is_examined && job_is_quiet(threads);
    if (has_slept) thread->woke_at = threads->recorder->now;
    if (may_find_peer_later(threads, thread)) seen->is_examined = false;
}

static void credit(struct threads *threads, struct watched_process *process, const struct watched_thread *thread,
                   double from) {
    const struct observation *seen = &thread->seen;
    struct row_activity row = {
        .process = process->member->row.id,
        .thread = thread->id.tid,
        .stack = seen->stack,
        .is_main = thread->id.tid == thread->id.pid,
        .thread_name = thread->status.name,
        .state = seen->state,
        .call = seen->wait.call[0] ? seen->wait.call : NULL,
        .object = seen->object,
        .detail = seen->wait.detail[0] && !text_is(seen->object, OBJECT_PACED_LOOP) ? seen->wait.detail : NULL,
        .peer = seen->wait.peer,
        .from = from,
        .to = thread->looked_at};
    activity_log_add(&process->log, &threads->book, &row, seen->outline);
}

// A thread that has not woken since the last look is where it was, and reading its status was all that was needed.
static bool is_unchanged(const struct threads *threads, const struct watched_process *process,
                         const struct watched_thread *thread, const struct watched_thread *before) {
    bool was_waiting = before->seen.state && !text_is(before->seen.state, STATE_RUNNING);
    // gVisor counts no sleeps.
    bool has_woken = thread->status.sleeps != before->status.sleeps || !thread->status.sleeps ||
                     thread->status.state != before->status.state;
    return was_waiting && !has_woken && (before->seen.is_examined || !deserves_examining(threads, process)) &&
           (before->seen.is_whole || !job_is_quiet(threads)) &&
           (before->python_state == thread->python_state && (before->seen.stack || !thread->python_state));
}

static void look_at_thread(struct threads *threads, struct watched_process *process, struct watched_thread *thread) {
    double now = threads->recorder->now;
    const struct watched_thread before = *thread;
    if (!thread_status_read(thread->id, &thread->status)) return;
    if (thread->status.state == 'Z' || thread->status.state == 'X') return;
    bool is_asleep = is_unchanged(threads, process, thread, &before);
    if (!is_asleep) look_afresh(threads, process, thread, thread->status.sleeps != before.status.sleeps);
    if (is_asleep && thread == process->threads.items) member_loops_stand_still(process->member);
    thread->looked_at = now;
    thread->is_dormant =
        is_asleep || (!is_busy(&thread->seen) && !thread->seen.in_user_code && !thread->seen.in_gpu_wait);
    progress_of_thread(threads, process, thread, &before);
    if (!isnan(before.looked_at)) credit(threads, process, thread, before.looked_at);
}

// Dormant threads take turns, so that hundreds of them cost no more than a few.
void look_at_threads(struct threads *threads, struct watched_process *process) {
    enum { SLEEPERS_A_VISIT = 4 };
    size_t count = process->threads.count, first = process->next_sleeper, sleepers = 0;
    look_at_thread(threads, process, process->threads.items);
    for (size_t i = 0; i + 1 < count; i++) {
        size_t turn = (first + i) % (count - 1);
        struct watched_thread *thread = &process->threads.items[1 + turn];
        bool is_urgent = thread->seen.in_user_code && !thread->seen.is_whole && job_is_quiet(threads);
        if (thread->is_dormant && !is_urgent) {
            if (sleepers == SLEEPERS_A_VISIT || threads->recorder->now - thread->looked_at < SLEEPER_PERIOD) continue;
            sleepers++;
            process->next_sleeper = turn + 1;
        }
        look_at_thread(threads, process, thread);
    }
}
