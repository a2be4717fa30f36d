// The signs of progress that one thread gives between two looks.
#include <math.h>

#include "base/strings.h"
#include "record/threads/state.h"
#include "schema/names_threads.h"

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
    if (seen->loop.kind == LOOP_WORKS) return true;
    uint64_t turns = thread->status.sleeps - thread->cpu_sleeps, before = thread->cpu_nanoseconds;
    if (seen->wait.kind != WAIT_TIMER || !seen->in_user_code || turns < TURNS_WEIGHED) return false;
    thread->cpu_sleeps = thread->status.sleeps;
    thread->cpu_nanoseconds = thread_cpu_nanoseconds(thread->id);
    return before && thread->cpu_nanoseconds >= before + turns * LEAST_WORK_NANOSECONDS;
}

// What it does by the clock is no news: it polls, or the main thread is not waiting for it.
static bool is_heartbeat(const struct watched_process *process, const struct watched_thread *thread) {
    const struct watched_thread *main_thread = &process->threads.items[0];
    if (thread->seen.loop.kind == LOOP_POLLS) return true;
    return thread != main_thread && isfinite(thread->seen.wait.timeout) && !main_thread->seen.may_await_threads;
}

// A loop is called polling only where its source shows that. A pause after each turn of work paces it, however long.
static void name_loop(struct observation *seen, bool has_recurred) {
    bool only_waits = loop_only_waits(seen->loop);
    if (has_recurred || is_in_loop(seen) || (seen->loop.is_every_turn && !only_waits))
        seen->object = only_waits ? OBJECT_POLL_LOOP : OBJECT_PACED_LOOP;
}

// True if the thread has settled at a place that is new to it. Also tells a loop's sleep from a single one.
static bool has_moved_on(const struct threads *threads, struct watched_thread *thread, bool has_woken) {
    struct observation *seen = &thread->seen;
    bool is_timer = seen->wait.kind == WAIT_TIMER && seen->object;
    size_t index = 0;
    while (index < KNOWN_PLACES && thread->known[index].place != seen->place) index++;
    bool is_new = index == KNOWN_PLACES;
    bool has_recurred = !is_new && has_woken && thread->known[index].seen_at >= threads->progress_at;
    if (text_is(seen->state, STATE_SLEEPING))
        name_loop(seen, has_recurred && (is_timer || seen->wait.kind == WAIT_SIGNAL));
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
    if (is_same_wait && seen->wait.kind == WAIT_TIMER) { // a closer look saw only what is left of it
        seen->object = before->seen.object;
        memcpy(seen->wait.detail, before->seen.wait.detail, sizeof seen->wait.detail);
    }
    thread->looks_at_place = is_same_wait ? before->looks_at_place + (before->looks_at_place < 2) : 1;
    thread->looks_since_timer =
        is_first ? INT16_MAX : before->looks_since_timer + (before->looks_since_timer < INT16_MAX);
    if (seen->wait.kind == WAIT_TIMER) thread->looks_since_timer = 0;

    bool is_new_place = !is_running && has_moved_on(threads, thread, has_woken);
    if (!is_foreground(thread)) return;
    if (is_first) thread_transfers(thread->id, &thread->transfers);
    if (seen->loop.kind == LOOP_POLLS && thread == process->threads.items) process->polled_at = threads->recorder->now;
    bool progress =
        has_woken && (has_written(thread, before) || works_between_sleeps(thread)) && !is_heartbeat(process, thread);
    // A thread that we have only just begun to watch may have been at its place for long.
    progress |= is_new_place && thread->next_known > 1;
    progress |= has_woken && was_served(threads, process, before);
    progress |= text_is(before->seen.state, STATE_STOPPED) && !text_is(seen->state, STATE_STOPPED);
    // Busy, however little of a CPU it gets, and whatever else in its process spins.
    bool is_busy = is_running && !seen->in_gpu_wait && !has_woken && thread->busy_share > 0.5;
    if (progress || is_busy) made_progress(threads, is_busy ? NULL : process);
}
