#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "record/threads/state.h"
#include "schema/names.h"
#include "schema/names_threads.h"

enum { FEW_THREADS = 8, MOST_PYTHON_THREADS = 64, MOST_NATIVE_THREADS = 32, MOST_THREADS = 128 };
static const double FIRST_SEARCH_PAUSE = 0.1, LONGEST_SEARCH_PAUSE = 60, LISTING_PERIOD = 0.5,
                    LONGEST_LISTING_PAUSE = 20;

static bool inherit_interpreter(const struct threads *threads, struct watched_process *process) {
    const struct member *member = process->member;
    if (!member->slot || !member->slot->forked || member->execs) return false;
    const struct member *parent = recorder_member(threads->recorder, member->slot->parent_pid);
    if (!parent || !watched(parent) || watched(parent)->interpreter != INTERPRETER_KNOWN) return false;
    process->layout = watched(parent)->layout;
    process->interpreter = INTERPRETER_KNOWN;
    return true;
}

// Reading any address tells whether reading is allowed, as the kernel checks that first.
static void check_access(struct threads *threads, struct watched_process *process) {
    char byte;
    remote_read(&threads->remote, REMOTE_BLOCK_BYTES, &byte, 1);
    process->is_refused = threads->remote.refused;
    if (!process->is_refused) return;
    record_fact(threads->recorder, process->member->row.id, FACT_STACKS_REFUSED, "1");
    record_fact(threads->recorder, process->member->row.id, FACT_NOT_CHECKED "the lines at which threads wait",
                "the kernel refuses to let gpuwhy read the job's memory (ptrace permission, as with Yama)");
}

// A program may load Python at any time, so the search is repeated, ever more rarely.
static void search_interpreter(struct threads *threads, struct watched_process *process) {
    double now = threads->recorder->now;
    if (process->interpreter != INTERPRETER_ABSENT || now < process->search_at) return;
    process->search_pause = fmin(fmax(process->search_pause * 2, FIRST_SEARCH_PAUSE), LONGEST_SEARCH_PAUSE);
    process->search_at = now + process->search_pause;
    check_access(threads, process);
    if (process->is_refused) return;
    if (!inherit_interpreter(threads, process))
        process->interpreter = interpreter_find(&threads->remote, &process->layout);
    // A library's data is mapped a moment after its start.
    if (process->interpreter == INTERPRETER_UNKNOWN && process->search_pause < 4 * FIRST_SEARCH_PAUSE)
        process->interpreter = INTERPRETER_ABSENT;
    if (process->interpreter == INTERPRETER_UNKNOWN)
        record_fact(threads->recorder, process->member->row.id, FACT_NOT_CHECKED PYTHON_UNKNOWN_WHAT,
                    PYTHON_UNKNOWN_WHY);
}

bool member_python(const struct member *member, struct python_layout *layout) {
    const struct watched_process *process = watched(member);
    if (!process || process->execs != member->execs || process->interpreter != INTERPRETER_KNOWN) return false;
    *layout = process->layout;
    return true;
}

static struct watched_thread *enlist(struct watched_process *process, int tid, double now) {
    struct watched_thread *thread = NULL;
    for (size_t i = 0; i < process->threads.count && !thread; i++)
        if (process->threads.items[i].id.tid == tid) thread = &process->threads.items[i];
    if (!thread) {
        if (process->threads.count >= MOST_THREADS) return NULL;
        thread = LIST_PUSH(&process->threads);
        *thread = (struct watched_thread){.id = {process->member->row.pid, tid}, .looked_at = NAN, .moved_at = now};
    }
    thread->listed_at = now;
    return thread;
}

static void enlist_python_threads(struct threads *threads, struct watched_process *process) {
    struct python_thread found[MOST_PYTHON_THREADS];
    size_t count = interpreter_threads(&process->layout, &threads->remote, found, COUNT_OF(found));
    size_t known = process->threads.count;
    for (size_t i = 0; i < known; i++) process->threads.items[i].python_state = 0;
    for (size_t i = 0; i < count; i++) {
        struct watched_thread *thread = enlist(process, found[i].tid, threads->recorder->now);
        if (thread && !thread->python_state) thread->python_state = found[i].state;
    }
    // The work that the main thread waits for may be done by one short-lived thread after another, as by Timers.
    const struct observation *main_thread = &process->threads.items[0].seen;
    if (process->threads.count > known && main_thread->wait.kind == WAIT_LOCK && main_thread->may_await_threads)
        note_sign(threads, process, SIGN_WORK);
}

static void enlist_native_threads(struct watched_process *process, double now) {
    id_list ids = {0};
    process_numbers(process->member->row.pid, "task", MOST_NATIVE_THREADS, &ids);
    for (size_t i = 0; i < ids.count; i++) enlist(process, ids.items[i], now);
    free(ids.items);
}

static void enlist_gpu_waiters(struct watched_process *process, double now) {
    const struct wire_slot *slot = process->member->slot;
    for (size_t i = 0; slot && i < WIRE_THREADS; i++) {
        struct thread_id id = {process->member->row.pid, slot->threads[i].id};
        if (id.tid > 0 && id.tid != id.pid && slot->threads[i].call && thread_exists(id)) enlist(process, id.tid, now);
    }
}

void roster_update(struct threads *threads, struct watched_process *process) {
    double now = threads->recorder->now;
    enlist(process, process->member->row.pid, now);
    search_interpreter(threads, process);
    bool lacks_main = process->interpreter == INTERPRETER_KNOWN && !process->threads.items[0].python_state;
    // Many threads are costly to list, and seldom change unless their number does.
    bool is_settled = process->threads.count > FEW_THREADS && process->listed_threads == process->member->threads;
    if (now - process->listed_at < (is_settled ? LONGEST_LISTING_PAUSE : LISTING_PERIOD) && !lacks_main) {
        enlist_gpu_waiters(process, now);
        return;
    }
    process->listed_at = now;
    process->listed_threads = process->member->threads;
    if (process->interpreter == INTERPRETER_KNOWN) enlist_python_threads(threads, process);
    if (!process->threads.items[0].python_state && process->member->threads > 1 && job_is_quiet(threads))
        enlist_native_threads(process, now);
    enlist_gpu_waiters(process, now);
    size_t kept = 0;
    for (size_t i = 0; i < process->threads.count; i++)
        if (process->threads.items[i].listed_at == now) process->threads.items[kept++] = process->threads.items[i];
    process->threads.count = kept;
}

// The driver's own threads wake all the time, and under Python so may any library's.
static double all_asleep_for(const struct watched_process *process) {
    id_list ids = {0};
    if (process->interpreter != INTERPRETER_KNOWN)
        process_numbers(process->member->row.pid, "task", MOST_THREADS, &ids);
    for (size_t i = 0; i < process->threads.count; i++) *LIST_PUSH(&ids) = process->threads.items[i].id.tid;
    double least = INFINITY;
    for (size_t i = 0; i < ids.count && least > 0; i++) {
        struct thread_id id = {process->member->row.pid, ids.items[i]};
        struct thread_status status;
        if (!thread_status_read(id, &status) || (id.tid != id.pid && text_starts(status.name, "cuda"))) continue;
        least = status.state == 'R' ? 0 : fmin(least, fmax(thread_seconds_asleep(id), 0));
    }
    free(ids.items);
    return isfinite(least) ? least : 0;
}

void record_time_asleep(struct threads *threads, const struct watched_process *process) {
    const struct member *member = process->member;
    double seconds = member->state == 'R' ? 0 : thread_seconds_asleep(process->threads.items[0].id);
    if (isnan(seconds)) return;
    record_fact(threads->recorder, member->row.id, FACT_MAIN_ASLEEP, "%.1f", seconds);
    record_fact(threads->recorder, member->row.id, FACT_ALL_ASLEEP, "%.1f",
                seconds < 1 ? seconds : all_asleep_for(process));
}
