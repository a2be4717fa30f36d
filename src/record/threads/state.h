// What the thread sampler remembers, and its parts.
#pragma once
#include "base/strings.h"
#include "knowledge/frames.h"
#include "probe/host/cpu_quota.h"
#include "probe/thread/descriptors.h"
#include "probe/thread/interpreter.h"
#include "probe/thread/sockets.h"
#include "probe/thread/unwind.h"
#include "record/recorder.h"
#include "record/threads/activity_log.h"
#include "schema/names_threads.h"

enum { PYTHON_DEPTH = 96, KNOWN_PLACES = 8, NATIVE_SAMPLES = 4, KEPT_DUMPS = 3 };

// A thread as last seen.
struct observation {
    const char *state, *object; // constants of names_threads.h
    struct thread_wait wait;    // empty for a running thread
    uint64_t place;             // a hash of where it is
    int stack, outline;
    bool in_user_code, in_gpu_wait, may_await_threads;
    bool has_event_loop;
    bool in_own_code; // and not only under frames that a forked worker inherited
    bool at_own_lock; // the wait is a line of the user's, with no library between
    bool is_pause;    // a sleep, or a timed wait on an event that serves as one
    bool is_examined; // has its peer
    bool is_whole;    // and its native frames
};

// The stack, with native frames, that a thread had at a place.
struct native_sample {
    uint64_t place;
    double time;
    int stack;
    bool in_user_code;
};

struct watched_thread {
    struct thread_id id;
    uint64_t python_state; // 0 for a native thread
    struct thread_status status;
    struct transfers transfers;
    struct observation seen;
    double looked_at, listed_at;
    double woke_at;                       // the last look that found that it had woken
    bool is_dormant;                      // it has not woken lately, or waits in a library of its own
    double times_out_at;                  // its wait's timeout cannot end it before this
    uint64_t cpu_nanoseconds, cpu_sleeps; // when its work between sleeps was last weighed
    int looks_at_place;                   // in a row
    int looks_since_timer;
    int pauses; // above 0 if it has lately been seen in timed waits more often than not
    bool has_run_user_code;
    double moved_at, worked_at;        // when it last gave a sign of work, and did any between two sleeps
    uint64_t ticked_cpu, ticked_bytes; // its totals when they were last set aside as a helper's
    double busy_share;                 // of its recent looks, running outside any GPU wait
    struct {
        uint64_t place;
        double seen_at;
    } known[KNOWN_PLACES]; // where it has waited lately
    size_t next_known;
    struct native_sample natives[NATIVE_SAMPLES]; // the latest first
};

// Overflows once a flow has been above its floor for long enough.
struct meter {
    double level, total;
};

typedef LIST(int) event_ids; // of events that the next ones replace

struct watched_process {
    struct member *member;
    unsigned execs;
    double visited_at, listed_at, sent_at, metered_at, queued_at;

    enum interpreter_state interpreter;
    struct python_layout layout;
    double search_at, search_pause; // for the interpreter
    bool is_refused, is_toolkit_known;
    struct map frame_places; // from a code object and an instruction to a place in `frames`, from 1
    LIST(struct known_frame) frames;

    LIST(struct watched_thread) threads; // the main thread first
    size_t next_sleeper;
    int listed_threads; // how many it had then
    struct activity_log log;
    end_list ends; // its pipes and sockets
    double ends_at;
    size_t page_watches;
    int profile_samples;
    double profiled_at;

    struct meter cpu, faults, bytes;
    uint64_t resident_mark, gpu_work;
    int64_t most_objects;
    double queued_seconds;
    double child_slept_at, paused_at, moved_at;
    double unmoved_sent, blocked_sent;
    double helper_cpu, helper_bytes; // what its libraries' ticking threads have used while the main one waited

    double inspect_after; // so many seconds of waiting
    uint64_t sizes;       // of the main thread's containers at the last inspection; 0 for unknown
    bool has_changed;     // since the one before
    event_ids inspection, dumps[KEPT_DUMPS];
    unsigned dump_count;
    bool wants_dump;
    struct check_state {
        int event;
        uint32_t repeats;
    } checks[WIRE_CHECKERS];
    bool is_bystander; // a helper that ticks whether or not the job gets on
};

struct threads {
    struct recorder *recorder;
    struct remote remote;
    struct activity_book book;
    double ticked_at, tick_ended;       // the second by clock_monotonic
    double visit_budget, native_budget; // CPU seconds
    size_t next_member, processes_left;

    struct map stack_ids, times_seen; // by a hash of the frames
    struct map header_places;         // from a hash of a line to a place in `headers`, from 1
    LIST(struct loop_headers) headers;
    struct unwinder *unwinder;
    int unwinder_process;
    double unwinder_opened_at;
    socket_list sockets;
    double sockets_at;

    double progress_at, quiet_sent;
    double moved_at, unmoved, unmoved_sent;
    struct map socket_bytes; // by inode, plus 1
    struct meter traffic;
    double traffic_at;

    struct cpu_quota quota;
    double limits_at, throttling_at, queued_seconds;
};

static inline struct watched_process *watched(const struct member *member) {
    return member->sampler_state[SAMPLER_THREADS];
}

// The job has shown no work for long enough to justify what is costly: socket tables, native stacks.
bool job_is_quiet(const struct threads *threads);

// roster.c: keeps the process's interpreter and its list of threads up to date.
void roster_update(struct threads *threads, struct watched_process *process);

void record_time_asleep(struct threads *threads, const struct watched_process *process); // on attaching

// look.c
void look_at_threads(struct threads *threads, struct watched_process *process);
struct sampled_stack;
// Reads what the thread waits for into its `seen`, and its Python frames. Its status must be fresh.
void observe_thread(struct threads *threads, struct watched_process *process, struct watched_thread *thread,
                    struct sampled_stack *stack);

// stacks.c
struct sampled_stack {
    struct frame frames[MAX_STACK_FRAMES];
    struct running_frame running[PYTHON_DEPTH]; // for each of them, until native frames are added
    tag_set tags[PYTHON_DEPTH];                 // likewise: those that an outline keeps
    size_t count;
    uint64_t hash;
};
void stack_read_python(struct threads *threads, struct watched_process *process, const struct watched_thread *thread,
                       struct sampled_stack *stack);
void stack_of_frames(struct threads *threads, struct watched_process *process, const struct running_frame *frames,
                     size_t count, struct sampled_stack *stack);
bool stack_has_own_code(const struct sampled_stack *stack);
size_t innermost_user_frame(const struct sampled_stack *stack); // `count` if there is none
bool stack_has_user_code(const struct sampled_stack *stack);
// The user's frames, and those of libraries that tell a phase. Call it before native frames are added.
int outline_id(struct threads *threads, const struct sampled_stack *stack);
// A rare stack may get no id, unless it `matters`, so that their number stays bounded.
int stack_id(struct threads *threads, struct sampled_stack *stack, bool matters);

// pauses.c
static const double LEAST_PAUSE = 0.006; // a thread that wants the GIL asks again after 5 ms
bool is_pause(const struct observation *seen, const struct sampled_stack *stack);
bool pauses_every_turn(struct threads *threads, const struct sampled_stack *stack); // of a loop of the user's

// checks.c: asks for what a loop that sleeps keeps checking, and records it.
void watch_checks(struct threads *threads, struct watched_process *process);
bool has_failing_check(const struct watched_process *process);

// inspection.c: the locks, queues and tasks that a Python process waits on.
void inspect_if_due(struct threads *threads, struct watched_process *process);
void inspect(struct threads *threads, struct watched_process *process);
void record_next(struct threads *threads, event_ids *ids, size_t *used, struct row_event event);

// dump.c: every thread of the process, with its native frames.
void dump_threads(struct threads *threads, struct watched_process *process);

// iterations.c: tells the process's slot reader how far the user's `for` loops on this stack have got.
void see_iterations(struct threads *threads, const struct watched_process *process, const struct sampled_stack *stack);

// native.c: puts the native frames inside the Python ones, if any. False if there are none to be had.
bool stack_add_native(struct threads *threads, const struct watched_process *process, struct watched_thread *thread,
                      struct sampled_stack *stack);
void unwinder_expire(struct threads *threads);

// peers.c: who or what is at the other end of the wait.
void find_peer(struct threads *threads, struct watched_process *process, struct observation *seen);
// The tables of sockets are kept for a while, so they may be older than a new connection.
bool may_find_peer_later(const struct threads *threads, const struct watched_thread *thread);
void find_toolkit(struct threads *threads, struct watched_process *process);
const end_list *ends_of(const struct threads *threads, struct watched_process *process);

// progress.c
enum sign {
    SIGN_TICK, // done by the clock, which a helper or a loop that polls does too
    SIGN_WORK,
};
// A bystander's signs are ignored. `process` may be NULL.
void note_sign(struct threads *threads, struct watched_process *process, enum sign sign);
double blocked_seconds(const struct threads *threads, const struct watched_process *process);
void progress_of_process(struct threads *threads, struct watched_process *process);
void progress_of_ending(struct threads *threads, struct watched_process *process);
void progress_of_job(struct threads *threads);

// progress_thread.c: `before` is the thread as it was at the last look.
void progress_of_thread(struct threads *threads, struct watched_process *process, struct watched_thread *thread,
                        const struct watched_thread *before);

// cpu_limits.c
void sample_cpu_limits(struct threads *threads);
void sample_cpu_queue(struct threads *threads, struct watched_process *process);
