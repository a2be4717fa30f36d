// The signs of progress that one thread gives between two looks.
#include <math.h>

#include "base/strings.h"
#include "record/threads/state.h"
#include "schema/names_threads.h"

enum { MOST_PAUSES = 3 };

// Libraries' own threads send heartbeats and poll whether or not the job gets on.
static bool is_foreground(const struct watched_thread *thread) {
    return thread->id.tid == thread->id.pid || thread->seen.in_user_code;
}

// It woke before its timeout, so what it waited for has come: a download, a queue or a pipe is moving.
static bool was_served(const struct threads *threads, const struct watched_process *process,
                       const struct watched_thread *before) {
    enum { LOOKS_TO_FORGET_A_TIMER = 4 };
    enum wait_kind kind = before->seen.wait.kind;
    if (kind == WAIT_UNKNOWN || kind == WAIT_TIMER || kind == WAIT_SIGNAL || kind == WAIT_GPU) return false;
    if (before->looks_since_timer < LOOKS_TO_FORGET_A_TIMER) return false; // a check between two sleeps
    if (kind == WAIT_CHILD && process->child_slept_at >= before->looked_at) return false;
    return threads->recorder->now < before->times_out_at;
}

// Output, however little. An event loop wakes itself with writes of one or eight bytes, which are not.
static bool has_written(struct watched_thread *thread, const struct watched_thread *before) {
    if (!thread_transfers(thread->id, &thread->transfers)) return false;
    uint64_t bytes = thread->transfers.written - before->transfers.written;
    uint64_t writes = thread->transfers.writes - before->transfers.writes;
    bool are_tokens = thread->seen.wait.kind != WAIT_TIMER && (bytes == writes || bytes == 8 * writes);
    return bytes > 0 && !are_tokens;
}

// A loop that is paced by sleeps may use little CPU in all, but a check takes far less at each turn than work does.
static bool works_between_sleeps(struct watched_thread *thread) {
    enum { LEAST_WORK_NANOSECONDS = 1000000, TURNS_WEIGHED = 2 };
    const struct observation *seen = &thread->seen;
    uint64_t turns = thread->status.sleeps - thread->cpu_sleeps, before = thread->cpu_nanoseconds;
    if (!seen->is_pause || !seen->in_user_code || turns < TURNS_WEIGHED) return false;
    thread->cpu_sleeps = thread->status.sleeps;
    thread->cpu_nanoseconds = thread_cpu_nanoseconds(thread->id);
    return before && thread->cpu_nanoseconds >= before + turns * LEAST_WORK_NANOSECONDS;
}

// What it does by the clock is no news, as the main thread is not waiting for it.
static bool is_heartbeat(const struct watched_process *process, const struct watched_thread *thread) {
    const struct watched_thread *main_thread = &process->threads.items[0];
    return thread != main_thread && isfinite(thread->seen.wait.timeout) && !main_thread->seen.may_await_threads;
}

// True if the thread has settled at a place that is new to it. Also tells a loop's sleep from a single one.
static bool has_moved_on(const struct threads *threads, struct watched_thread *thread, bool has_woken) {
    struct observation *seen = &thread->seen;
    bool is_timer = seen->is_pause && seen->object;
    size_t index = 0;
    while (index < KNOWN_PLACES && thread->known[index].place != seen->place) index++;
    bool is_new = index == KNOWN_PLACES;
    bool has_recurred = !is_new && has_woken && thread->known[index].seen_at >= thread->moved_at;
    if (text_is(seen->state, STATE_SLEEPING) && has_recurred && (is_timer || seen->wait.kind == WAIT_SIGNAL))
        seen->object = OBJECT_PACED_LOOP;
    if (!is_timer && seen->wait.kind != WAIT_SIGNAL && thread->looks_at_place < 2) return false;
    if (is_new) index = thread->next_known++ % KNOWN_PLACES;
    thread->known[index].place = seen->place;
    thread->known[index].seen_at = threads->recorder->now;
    return is_new;
}

static void note_timeout(struct watched_thread *thread, const struct watched_thread *before, double now) {
    const double margin = 0.05; // between the tick's time and the look's
    const struct thread_wait *wait = &thread->seen.wait;
    double start = wait->is_relative && !isinf(wait->timeout) ? before->looked_at : now;
    thread->times_out_at = start + wait->timeout - margin;
}

void progress_of_thread(struct threads *threads, struct watched_process *process, struct watched_thread *thread,
                        const struct watched_thread *before) {
    struct observation *seen = &thread->seen;
    bool is_first = isnan(before->looked_at), is_running = text_is(seen->state, STATE_RUNNING);
    bool has_woken = !is_first && thread->status.sleeps != before->status.sleeps;
    bool is_same_wait = !is_first && !has_woken && !is_running && seen->place == before->seen.place;
    if (!is_same_wait) note_timeout(thread, before, threads->recorder->now);
    if (is_same_wait && seen->is_pause) { // a closer look saw only what is left of it
        if (!text_is(seen->object, OBJECT_PACED_LOOP)) seen->object = before->seen.object;
        memcpy(seen->wait.detail, before->seen.wait.detail, sizeof seen->wait.detail);
    }
    thread->looks_at_place = is_same_wait ? before->looks_at_place + (before->looks_at_place < 2) : 1;
    thread->looks_since_timer =
        is_first ? INT16_MAX : before->looks_since_timer + (before->looks_since_timer < INT16_MAX);
    if (seen->wait.kind == WAIT_TIMER) thread->looks_since_timer = 0;
    bool is_timed = seen->is_pause ||
                    (seen->wait.kind == WAIT_LOCK && isfinite(seen->wait.timeout) && seen->wait.timeout > LEAST_PAUSE);
    thread->pauses = (int)fmin(fmax(thread->pauses + (is_timed ? 1 : -1), -MOST_PAUSES), MOST_PAUSES);
    thread->has_run_user_code |= seen->in_user_code;

    bool is_new_place = !is_running && has_moved_on(threads, thread, has_woken);
    bool is_served = has_woken && was_served(threads, process, before);
    double now = threads->recorder->now;
    if (!is_foreground(thread)) {
        if (is_served || is_running) thread->moved_at = now;
        return;
    }
    if (is_first) thread_transfers(thread->id, &thread->transfers);
    if (seen->is_pause && thread == process->threads.items) process->paused_at = now;
    bool has_output = has_woken && has_written(thread, before),
         has_computed = has_woken && works_between_sleeps(thread);
    // A native program's streams pass no hook, so what it prints may be new each time.
    if (has_computed || (has_output && !thread->python_state)) thread->worked_at = now;
    bool is_tick = (has_output || has_computed) && !is_heartbeat(process, thread);
    // A thread that we have only just begun to watch may have been at its place for long.
    bool is_work =
        (is_new_place && thread->next_known > 1) || is_served || (is_tick && thread->pauses <= 0 && !is_timed);
    is_work |= text_is(before->seen.state, STATE_STOPPED) && !text_is(seen->state, STATE_STOPPED);
    // Busy, however little of a CPU it gets, and whatever else in its process spins.
    bool is_busy = is_running && !seen->in_gpu_wait && !has_woken && thread->busy_share > 0.5;
    if (is_work || is_busy || (thread->pauses <= 0 && seen->place != before->seen.place)) thread->moved_at = now;
    if (is_work || is_busy || is_tick) note_sign(threads, process, is_work || is_busy ? SIGN_WORK : SIGN_TICK);
    if (is_busy) note_sign(threads, NULL, SIGN_WORK);
}
