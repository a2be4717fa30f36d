#include "record/threads/new_pages.h"

#include "base/clock.h"
#include "base/file.h"
#include "probe/process.h"
#include "record/threads/state.h"
#include "schema/names_host.h"

static const double WATCH_SECONDS = 0.04;
// After a longer gap between two readings, the thread may have moved on before its stack was read.
static const double LONGEST_GAP_SECONDS = 400e-6;
enum { MOST_HITS = 8 };

struct hit {
    int stack;
    uint64_t virtual_bytes;
};

static bool read_thread(struct buffer *text, int pid, int tid, struct process_stat *stat) {
    return file_read(text, 2048, "/proc/%d/task/%d/stat", pid, tid) && process_stat_parse(buffer_text(text), stat);
}

// With one thread in the user's code, new pages are its doing even if a library's own thread writes them.
static void watch_thread(struct threads *threads, struct watched_process *process, const struct watched_thread *thread,
                         bool is_alone) {
    int pid = process->member->row.pid;
    struct buffer text = {0};
    struct process_stat before, after;
    struct sampled_stack stack;
    struct hit hits[MOST_HITS];
    size_t count = 0;
    bool is_read = read_thread(&text, pid, thread->id.tid, &before);
    uint64_t least_virtual = is_read ? before.virtual_bytes : 0;
    for (double now = clock_monotonic(), end = now + WATCH_SECONDS; is_read && now < end && count < MOST_HITS;
         before = after) {
        double began = now;
        remote_begin(&threads->remote, pid);
        stack_read_python(threads, process, thread, &stack);
        if (!read_thread(&text, pid, thread->id.tid, &after)) break;
        now = clock_monotonic();
        if (after.virtual_bytes < least_virtual) least_virtual = after.virtual_bytes;
        bool has_written = after.resident_bytes > before.resident_bytes && before.state == after.state &&
                           (is_alone || after.minor_faults > before.minor_faults);
        if (has_written && now - began <= LONGEST_GAP_SECONDS)
            hits[count++] = (struct hit){stack_id(threads, &stack, true), after.virtual_bytes};
    }
    buffer_free(&text);
    for (size_t i = 0; i < count; i++) {
        // A large temporary gets new pages too, but in a mapping of its own.
        if (!hits[i].stack || hits[i].virtual_bytes > least_virtual) continue;
        struct row_event event = event_now(threads->recorder, EVENT_NEW_PAGES, process->member->row.id);
        event.stack = hits[i].stack;
        record_event(threads->recorder, event);
    }
}

void sample_new_pages(struct recorder *recorder, struct member *member) {
    struct watched_process *process = watched(member);
    if (!process || process->execs != member->execs) return;
    size_t candidates = 0;
    for (size_t i = 0; i < process->threads.count; i++) candidates += process->threads.items[i].seen.in_user_code;
    // Threads take turns, as each needs the whole of the time to be caught at it.
    size_t chosen = candidates ? process->page_watches++ % candidates : 0;
    for (size_t i = 0; i < process->threads.count; i++)
        if (process->threads.items[i].seen.in_user_code && !chosen--)
            watch_thread(recorder->sampler_state[SAMPLER_THREADS], process, &process->threads.items[i],
                         candidates == 1);
}
