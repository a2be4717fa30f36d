// Visits the job's processes in turn, as often as its share of the supervisor's CPU allows.
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "record/threads/state.h"
#include "schema/names_threads.h"

// Shares of a core, and the CPU seconds that may build up unused. Native stacks have a budget of their own, as a stall
// calls for many at once and the visits must go on meanwhile.
static const double VISIT_SHARE = 0.007, VISITS_SAVED = 0.5, NATIVE_SHARE = 0.002, NATIVE_SAVED = 3;
static const double MOST_OWED = 0.02, MOST_CPU_IN_A_TICK = 0.1, MOST_DUMPING_IN_A_TICK = 0.25;
static const double SEND_PERIOD = 0.4, LONGEST_TICK = 10;
enum { ROWS_FOR_THE_JOB = 8192, MOST_ROWS = 2048, LEAST_ROWS = 128 };

static struct threads *threads_of(const struct recorder *recorder) {
    return recorder->sampler_state[SAMPLER_THREADS];
}

static void put_row(void *recorder, const struct row *row) {
    record_row(recorder, row);
}

static void open_sampler(struct recorder *recorder) {
    struct threads *threads = xcalloc(1, sizeof *threads);
    threads->recorder = recorder;
    threads->book = (struct activity_book){.sink = {put_row, recorder}, .stall_after = recorder->stall_after};
    threads->visit_budget = VISITS_SAVED;
    threads->native_budget = NATIVE_SAVED;
    threads->sockets_at = -INFINITY;
    recorder->sampler_state[SAMPLER_THREADS] = threads;
    record_sample(recorder, METRIC_QUIET_SECONDS, 0, NO_DEVICE, 0);
}

// An exec leaves nothing of the old program but its history.
static void forget_program(struct threads *threads, struct watched_process *process) {
    process->execs = process->member->execs;
    process->interpreter = INTERPRETER_ABSENT;
    process->search_at = process->search_pause = 0;
    process->listed_at = process->ends_at = -INFINITY;
    process->is_toolkit_known = false;
    process->threads.count = process->frames.count = 0;
    map_free(&process->frame_places);
    process->frame_places = (struct map){0};
    if (threads->unwinder_process == process->member->row.id) threads->unwinder_process = 0;
}

static struct watched_process *begin_watching(struct threads *threads, struct member *member) {
    struct watched_process *process = xcalloc(1, sizeof *process);
    *process = (struct watched_process){.member = member,
                                        .metered_at = NAN,
                                        .queued_seconds = NAN,
                                        .child_slept_at = -INFINITY,
                                        .paused_at = -INFINITY,
                                        .moved_at = threads->recorder->now};
    member->sampler_state[SAMPLER_THREADS] = process;
    forget_program(threads, process);

    return process;
}

static size_t row_limit(size_t processes) {
    size_t share = ROWS_FOR_THE_JOB / (processes ? processes : 1);
    return share > MOST_ROWS ? MOST_ROWS : share < LEAST_ROWS ? LEAST_ROWS : share;
}

static void visit(struct threads *threads, struct member *member) {
    double now = threads->recorder->now;
    struct watched_process *process = watched(member) ? watched(member) : begin_watching(threads, member);
    if (process->execs != member->execs) forget_program(threads, process);
    process->visited_at = now;
    remote_begin(&threads->remote, member->row.pid);
    roster_update(threads, process);
    if (isnan(process->metered_at)) {
        thread_status_read(process->threads.items[0].id, &process->threads.items[0].status); // its name is needed first
        if (threads->recorder->attached && member->row.started <= 0) record_time_asleep(threads, process);
    }
    progress_of_process(threads, process);
    look_at_threads(threads, process);
    watch_checks(threads, process);
    inspect_if_due(threads, process);
    sample_cpu_queue(threads, process);
    if (now - process->sent_at < SEND_PERIOD) return;
    process->sent_at = now;
    activity_log_shrink(&process->log, &threads->book, row_limit(threads->recorder->members.count), now);
    activity_log_send(&process->log, &threads->book, false);
}

static void start_afresh(struct threads *threads) {
    note_sign(threads, NULL, SIGN_WORK);
    for (size_t i = 0; i < threads->recorder->members.count; i++) {
        struct watched_process *process = watched(threads->recorder->members.items[i]);
        if (process) note_sign(threads, process, SIGN_WORK);
        for (size_t j = 0; process && j < process->threads.count; j++)
            process->threads.items[j].moved_at = threads->recorder->now;
    }
}

// A large job's take several ticks, so that the rest of the watching goes on.
static void dump_if_asked(struct threads *threads) {
    struct recorder_requests *requests = threads->recorder->requests;
    double start = clock_monotonic();
    requests->owes_stacks = false;
    for (size_t i = 0; i < threads->recorder->members.count; i++) {
        struct member *member = threads->recorder->members.items[i];
        if (requests->stacks && !watched(member)) visit(threads, member);
        struct watched_process *process = watched(member);
        if (!process) continue;
        process->wants_dump |= requests->stacks;
        if (process->wants_dump && clock_monotonic() - start < MOST_DUMPING_IN_A_TICK) {
            dump_threads(threads, process);
            process->wants_dump = false;
        }
        requests->owes_stacks |= process->wants_dump;
    }
    requests->stacks = false;
}

static void tick(struct recorder *recorder) {
    struct threads *threads = threads_of(recorder);
    double seconds = recorder->now - threads->ticked_at, start = clock_thread_cpu(), used = 0;
    // After Ctrl-Z or a suspended machine, nothing is known of the time between.
    if (clock_monotonic() - threads->tick_ended > fmin(LONGEST_TICK, fmax(recorder->stall_after / 2, 2)))
        start_afresh(threads);
    double budget = fmin(fmax(threads->visit_budget, -MOST_OWED) + seconds * VISIT_SHARE, VISITS_SAVED);
    double native_budget = threads->native_budget = fmin(threads->native_budget + seconds * NATIVE_SHARE, NATIVE_SAVED);
    for (size_t i = 0; i < recorder->members.count && used < MOST_CPU_IN_A_TICK; i++) {
        if (used - (native_budget - threads->native_budget) >= budget) break;
        threads->next_member %= recorder->members.count;
        visit(threads, recorder->members.items[threads->next_member++]);
        used = clock_thread_cpu() - start;
    }
    progress_of_job(threads);
    sample_cpu_limits(threads);
    unwinder_expire(threads);
    threads->visit_budget = budget - (clock_thread_cpu() - start) + (native_budget - threads->native_budget);
    dump_if_asked(threads);
    threads->ticked_at = recorder->now;
    threads->tick_ended = clock_monotonic();
}

static void member_left(struct recorder *recorder, struct member *member) {
    enum { ROWS_OF_ONE_AMONG_MANY = 32, MANY = 256 };
    struct threads *threads = threads_of(recorder);
    struct watched_process *process = watched(member);
    if (!process) return;
    if (!isnan(member->row.ended)) progress_of_ending(threads, process);
    bool is_one_among_many = ++threads->processes_left > MANY && member->row.parent;
    size_t limit = is_one_among_many    ? ROWS_OF_ONE_AMONG_MANY
                   : member->row.parent ? row_limit(threads->processes_left)
                                        : MOST_ROWS;
    activity_log_shrink(&process->log, &threads->book, limit, recorder->now);
    activity_log_send(&process->log, &threads->book, true);
    forget_program(threads, process);
    activity_log_free(&process->log);
    free(process->threads.items);
    free(process->frames.items);
    free(process->ends.items);
    free(process->inspection.items);
    for (size_t i = 0; i < KEPT_DUMPS; i++) free(process->dumps[i].items);
    free(process);
    member->sampler_state[SAMPLER_THREADS] = NULL;
}

static void close_sampler(struct recorder *recorder) {
    struct threads *threads = threads_of(recorder);
    unwinder_close(threads->unwinder);
    map_free(&threads->stack_ids);
    map_free(&threads->times_seen);
    map_free(&threads->header_places);
    free(threads->headers.items);
    map_free(&threads->socket_bytes);
    free(threads->sockets.items);
    free(threads->book.free_ids.items);
    free(threads->quota.folder);
    free(threads);
    recorder->sampler_state[SAMPLER_THREADS] = NULL;
}

const struct sampler threads_sampler = {open_sampler, tick, member_left, close_sampler};
