// What the thread sampler remembers, and its parts.
#pragma once
#include "base/strings.h"
#include "knowledge/frames.h"
#include "probe/host/cpu_quota.h"
#include "probe/source/loop_source.h"
#include "probe/thread/descriptors.h"
#include "probe/thread/interpreter.h"
#include "probe/thread/sockets.h"
#include "probe/thread/unwind.h"
#include "record/recorder.h"
#include "record/threads/activity_log.h"
#include "schema/names_threads.h"

enum { PYTHON_DEPTH = 96, KNOWN_PLACES = 8, NATIVE_SAMPLES = 4 };

// A thread as last seen.
struct observation {
    const char *state, *object; // constants of names_threads.h
    struct thread_wait wait;    // empty for a running thread
    uint64_t place;             // a hash of where it is
    int stack, outline;
    struct loop_reading loop; // around a sleep
    bool in_user_code, in_gpu_wait, may_await_threads;
    bool is_examined; // has its peer and its native frames
};

static inline bool is_in_loop(const struct observation *seen) {
    return text_is(seen->object, OBJECT_POLL_LOOP) || text_is(seen->object, OBJECT_PACED_LOOP);
}

// The stack, with native frames, that a thread had at a place.
struct native_sample {
    uint64_t place;
    double time;
    int stack;
    struct loop_reading loop;
    bool in_user_code;
};

struct watched_thread {
    struct thread_id id;
    uint64_t python_state; // 0 for a native thread
    struct thread_status status;
    struct transfers transfers;
    struct observation seen;
    double looked_at, listed_at;
    bool is_dormant;                      // it has not woken lately, or waits in a library of its own
    double times_out_at;                  // its wait's timeout cannot end it before this
    uint64_t cpu_nanoseconds, cpu_sleeps; // when its work between sleeps was last weighed
    int looks_at_place;                   // in a row
    int looks_since_timer;
    double busy_share; // of its recent looks, running outside any GPU wait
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

struct watched_process {
    struct member *member;
    unsigned execs;
    double visited_at, listed_at, sent_at, metered_at, queued_at;

    enum interpreter_state interpreter;
    struct python_layout layout;
    double search_at, search_pause; // for the interpreter
    bool is_refused, is_toolkit_known, is_script_read;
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
    double child_slept_at, polled_at;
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
    struct map loop_places;           // from a hash of a line to a place in `loops`, from 1
    LIST(struct loop_reading) loops;
    struct map header_places; // likewise, in `headers`
    LIST(struct loop_headers) headers;
    struct unwinder *unwinder;
    int unwinder_process;
    double unwinder_opened_at;
    socket_list sockets;
    double sockets_at;

    double progress_at, quiet, quiet_sent;
    struct map socket_bytes; // by inode, plus 1
    struct meter traffic;
    double traffic_at;

    struct cpu_quota quota;
    double limits_at, throttling_at, queued_seconds;
};

static inline struct watched_process *watched(const struct member *member) {
    return member->sampler_state[SAMPLER_THREADS];
}

// The job has been quiet for long enough to justify what is costly: socket tables, native stacks.
bool job_is_quiet(const struct threads *threads);

// roster.c: keeps the process's interpreter and its list of threads up to date.
void roster_update(struct threads *threads, struct watched_process *process);

void record_time_asleep(struct threads *threads, const struct watched_process *process); // on attaching

// look.c
void look_at_threads(struct threads *threads, struct watched_process *process);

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
size_t innermost_user_frame(const struct sampled_stack *stack); // `count` if there is none
bool stack_has_user_code(const struct sampled_stack *stack);
// The user's frames, and those of libraries that tell a phase. Call it before native frames are added.
int outline_id(struct threads *threads, const struct sampled_stack *stack);
// A rare stack may get no id, unless it `matters`, so that their number stays bounded.
int stack_id(struct threads *threads, struct sampled_stack *stack, bool matters);

// loops.c
struct loop_reading stack_loop(struct threads *threads, const struct sampled_stack *stack); // around a sleep
// Around a timed wait on an event that takes the place of a sleep between turns of work; LOOP_NONE for other waits.
struct loop_reading stack_loop_of_wait(struct threads *threads, const struct sampled_stack *stack);

// iterations.c: tells the process's slot reader how far the user's `for` loops on this stack have got.
void see_iterations(struct threads *threads, const struct watched_process *process, const struct sampled_stack *stack);

// native.c: puts the native frames inside the Python ones, if any. False if there are none to be had.
bool stack_add_native(struct threads *threads, const struct watched_process *process, struct watched_thread *thread,
                      struct sampled_stack *stack);
void unwinder_expire(struct threads *threads);

// peers.c: who or what is at the other end of the wait.
void find_peer(struct threads *threads, struct watched_process *process, struct observation *seen);
void find_toolkit(struct threads *threads, struct watched_process *process);
void find_script_loop(struct threads *threads, struct watched_process *shell);
const end_list *ends_of(const struct threads *threads, struct watched_process *process);

// progress.c
void made_progress(struct threads *threads,
                   const struct watched_process *process); // ignored for a bystander; may be NULL
void progress_of_process(struct threads *threads, struct watched_process *process);
void progress_of_ending(struct threads *threads, const struct watched_process *process);
void progress_of_job(struct threads *threads);

// progress_thread.c: `before` is the thread as it was at the last look.
void progress_of_thread(struct threads *threads, struct watched_process *process, struct watched_thread *thread,
                        const struct watched_thread *before);

// cpu_limits.c
void sample_cpu_limits(struct threads *threads);
void sample_cpu_queue(struct threads *threads, struct watched_process *process);
