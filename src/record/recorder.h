// What samplers share: the job's processes, and the means to write rows about them.
#pragma once
#include "base/alloc.h"
#include "base/map.h"
#include "probe/symbols/symbols.h"
#include "record/requests.h"
#include "schema/rows.h"
#include "schema/wire.h"

enum sampler_id { SAMPLER_NVML, SAMPLER_ENVIRONMENT, SAMPLER_HOST, SAMPLER_THREADS, SAMPLER_HEAP, SAMPLER_COUNT };

// A live process of the job.
struct member {
    struct row_process row; // after changing it, call record_process
    struct wire_slot *slot; // NULL unless hooked. The job can scribble on it: check every index.
    unsigned execs;         // rises when it starts another program, which voids what was learnt of its memory
    bool is_copy;           // of its parent, by its addresses; a slot says so for certain
    char *directory;        // its working directory when first seen; may be NULL
    // From /proc/PID/stat, fresh at each tick.
    char state;
    int threads;
    double cpu_seconds;
    uint64_t minor_faults, major_faults, resident_bytes, virtual_bytes;
    // From its slot: the least that it held since the last tick.
    double gpu_bytes, gpu_objects;
    bool has_closed_pool; // one whose buffers the hooks cannot see
    bool is_importing;    // its main thread, when last seen
    bool may_be_polling;
    bool has_rank; // from its launcher, or from its communicator

    void *sampler_state[SAMPLER_COUNT]; // each sampler's own; NULL at first
    struct member_private *own;
};

struct recorder {
    double now; // the time of this tick
    double stall_after;
    double host_room;              // the bytes left under the job's limit
    bool attached;                 // watching a job that gpuwhy did not start: no hooks
    LIST(struct member *) members; // parents before their children
    struct symbols *symbols;
    struct recorder_requests *requests;
    void *sampler_state[SAMPLER_COUNT];
    struct recorder_private *own;
};

// Every function may be NULL. All run on one thread, and none may block. Ticks come every 0.1 s; they spread out, to
// 1 s at most, when the samplers together use more CPU than the supervisor's budget.
struct sampler {
    void (*open)(struct recorder *recorder); // just after the job has started
    void (*tick)(struct recorder *recorder);
    // The process has ended, or the recording ends before it does (row.ended is NAN). Release its state.
    void (*member_left)(struct recorder *recorder, struct member *member);
    void (*close)(struct recorder *recorder); // after the last member_left
};

extern const struct sampler nvml_sampler, environment_sampler, host_sampler, threads_sampler, heap_sampler;

// Ids are those of rows, where 0 is none. Text is copied.
void record_row(struct recorder *recorder, const struct row *row);
// A fact or a sample that says nothing new is dropped here, so samplers need not remember what they sent.
void record_fact(struct recorder *recorder, int process, const char *key, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
void record_sample(struct recorder *recorder, const char *metric, int process, int device, double value);
void record_earlier(struct recorder *recorder, struct row_series key, double time, double value); // not before its last
// Gives the event its id. Of one kind in one process, the first few and the latest few are kept.
void record_event(struct recorder *recorder, struct row_event event);
// For events that replace earlier ones: `id` is 0 at first, and then keeps the row's.
void record_event_as(struct recorder *recorder, int *id, struct row_event event);
// An event of this kind at this tick, with every other field empty or unknown.
struct row_event event_now(const struct recorder *recorder, const char *kind, int process);
int record_stack(struct recorder *recorder, const struct frame *frames, size_t count); // equal stacks share an id
void record_process(struct recorder *recorder, const struct member *member);
// Gives a process the name that users know it by, in place of the one made from its command.
void record_name(struct recorder *recorder, struct member *member, const char *name);
// The id for a process outside the job. The first call for a pid writes its row, with its name and user.
int record_neighbour(struct recorder *recorder, int pid);
// Writes a device's row. The hooks' devices are matched to these by UUID, in NVML's form ("GPU-8f6c...").
void record_device(struct recorder *recorder, const struct row_device *device);

struct member *recorder_member(const struct recorder *recorder, int pid); // NULL if it is not a live member

// The driver call in which this thread waits for the GPU, and for how long so far. NULL if it is in none. The text of
// these two holds until the next call.
const char *member_gpu_wait(const struct member *member, int thread, double *seconds);
// The mangled name of a collective's kernel that may not have ended, or else of the last. NULL when unknown.
const char *member_last_kernel(const struct member *member);

// The recording's site for one of the job's; NULL if it has none yet.
const struct row_site *member_site(const struct member *member, uint32_t number);
struct python_layout;
bool member_python(const struct member *member, struct python_layout *layout); // false unless it is known
struct frame member_python_frame(struct recorder *recorder, const struct member *member, const char *file,
                                 const char *function, int line);

// A `for` loop that the main thread is in.
struct loop_sighting {
    struct frame line;
    const struct frame *callers;
    size_t caller_count;
    uint64_t iterator;
    double position, start, left; // the last two may be NAN
};

void member_see_loops(const struct member *member, const struct loop_sighting *loops, size_t count); // outermost first
void member_loops_stand_still(const struct member *member); // its main thread has not woken since the last look
