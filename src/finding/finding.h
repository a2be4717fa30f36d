// What the rules say of a run. A verdict owns all its text, so it outlives the model. Text may come from the job:
// each report format escapes it.
#pragma once
#include "base/alloc.h"
#include "base/arena.h"
#include "base/frame.h"

enum severity { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR };

struct location {
    const char *label;         // what this place is, for a finding's further locations
    const struct frame *where; // NULL when there is no stack
    const struct frame *stack; // innermost first
    size_t depth;
    int process, pid; // 0 when it concerns no one process
    const char *process_name;
    int device; // -1 for none
};

struct evidence {
    const char *key;
    const char *text; // if NULL, the value is `number`, where NAN is unknown
    double number;
};

struct ledger_row {
    // tensors, cache, direct, driver, job-process, other-process, free, unattributed; for the host, process and shared
    const char *group;
    const char *label;
    const struct frame *where; // may be NULL
    int pid;
    double bytes;
    const char *path; // of the variable, for a part that has one
};

typedef LIST(struct ledger_row) ledger_rows;

// A variable that keeps memory, as it was at one read of the heap. Its figures may be NAN.
struct kept_by {
    const char *path, *type, *description;
    const char *form;          // a constant, or NULL
    const struct frame *scope; // the function or the module that has the variable; may be NULL
    double items, limit, bytes, time;
};

// Who holds a device's memory, or the host's (device -1), at one time. The rows add up to the total.
struct ledger {
    int device;
    double time, total_bytes;
    ledger_rows rows;
    // The largest parts of one process's share, by name. Their groups are parameters, gradients, optimizer,
    // activations, variable and unnamed.
    ledger_rows parts;
};

typedef LIST(const char *) text_list;

// What sort of thing a finding is. All that relates, compares or draws findings goes by these, and never by an id.
enum trait {
    TRAIT_GPU = 1 << 0,  // it is about the GPU
    TRAIT_HOST = 1 << 1, // it is about the host's memory
    TRAIT_LEAK = 1 << 2,
    TRAIT_OUT_OF_MEMORY = 1 << 3,
    TRAIT_STALL = 1 << 4,
    TRAIT_CRASH = 1 << 5,
    TRAIT_OFF_GPU = 1 << 6,  // the work is done without the GPU
    TRAIT_IDLE_GPU = 1 << 7, // the GPU waits for work

    TRAIT_PER_PROCESS = 1 << 8,     // like ones in other processes fold into one
    TRAIT_CIRCUMSTANTIAL = 1 << 9,  // any other fault may account for it
    TRAIT_DOUBTFUL = 1 << 10,       // a note that whoever knows the job can judge at a glance
    TRAIT_GPU_REFUSED = 1 << 11,    // the job tried the GPU, and failed
    TRAIT_GPU_OBJECTS = 1 << 12,    // what leaks is the driver's objects, which hold host memory too
    TRAIT_IN_DRIVER = 1 << 13,      // the host memory is a GPU library's, or has no line of the user's
    TRAIT_IN_FRAMEWORK = 1 << 14,   // the host memory is a framework's own, such as its graphs
    TRAIT_SLEEPS_IN_LOOP = 1 << 15, // this and the next two say how it stalls
    TRAIT_AWAITS_CHILD = 1 << 16,
    TRAIT_COLLECTIVE = 1 << 17,
    TRAIT_LIKE_WATCHDOG = 1 << 18, // it died of a signal that watchdogs use
    TRAIT_COMPILES = 1 << 19,      // the line compiles new programs all the time
    TRAIT_SLOW = 1 << 20,
    TRAIT_SLOWS_DOWN = 1 << 21,
    TRAIT_EXPLAINS_ONLY = 1 << 22, // a note that is needless where an alarm says why the GPU is idle
    TRAIT_HARDWARE = 1 << 23,
    TRAIT_LOST_PEER = 1 << 24,    // the failure says only that another process is gone
    TRAIT_SURVIVED = 1 << 25,     // an exception after which the job went on
    TRAIT_JUST_PRINTED = 1 << 26, // the job's own traceback stands right above it
    TRAIT_DESCRIPTORS = 1 << 27,  // what leaks, or ran out, is open files
    TRAIT_GOES_ON = 1 << 28,      // the stall had not ended
    TRAIT_AWAITS_DEAD = 1 << 29,  // it names the exception of which its holdup died
};

struct finding {
    const char *id, *cause;
    unsigned traits;
    enum severity severity;
    const char *summary, *fix;
    struct location location;
    LIST(struct location) related;  // the other side of a deadlock, the failed request of a leak
    LIST(struct kept_by) kept_by;   // the one that best explains it first
    LIST(struct evidence) evidence; // for programs
    text_list details;              // the evidence in sentences, for people
    text_list notes;
    struct ledger *ledger; // may be NULL
    double from, to;       // when it held; equal for an instant, NAN for the whole run
    struct {
        const char *metric; // NULL unless something grows: the series that shows it, and the line through from..to
        int process, site, device;
        double start_value, slope;
    } fit;
    const char *ranks, *hosts; // in a verdict on several recordings: "0-63"
};

struct not_checked {
    const char *what, *why;
};

// Something that a rule considered, and that is no finding of its own.
struct excused {
    const char *id, *cause;
    const char *what, *why;
    struct location location;
    bool is_absorbed; // another alarm tells of it
};

// What became of an alarm that was announced while the job ran.
struct alert_outcome {
    const char *id, *cause, *summary;
    const char *file;
    int line;
    double time;
    const char *withdrawn; // the reason; NULL if it is confirmed
};

struct steps {
    struct location location; // of the loop
    double count, seconds;    // the median turn; NAN when unknown
    double from, to;
    bool is_stage; // its turns are steps of the job, and it is neither a part of one nor a round of many
};

struct time_share {
    const char *phase; // a constant; NULL for code that is in none
    struct location location;
    double share;
};

// How fast one process went in its steady state, and where the time went. Any figure may be NAN.
struct pace {
    struct location location; // of its loop
    int thread;
    bool is_in_group; // it was seen to work with other processes
    bool has_gap;     // it made no step in the middle third of its time
    double rank, from, to;
    double start_up, steps;                              // the time of its first step, and how many there were in all
    double step_seconds, step_error, usual_step_seconds; // the mean with half its 95% interval, and the median
    double gpu_busy, multiprocessors, tensor_cores;      // shares
    double waiting[3];                                   // for its GPU or other ranks, as a share of each third
    struct time_share *phases, *lines;                   // the largest few of each; only the first pace has phases
    size_t phase_count, line_count;
};

// A collective, or the last of the sends or the receives with one peer.
struct collective_call {
    int64_t number, rank; // the root or the peer; -1 for none
    uint64_t items;
    const char *what; // "all-reduce float32"
    const struct location *location;
};

// One rank's end of a communicator, as it was when the recording ended.
struct communicator_end {
    const char *id;
    int rank, size, job_rank;
    int64_t count;
    struct collective_call *calls, *transfers; // the first are the latest, in order
    size_t call_count, transfer_count;
    struct location place; // of its process; the label says what it is doing
    bool waits;            // in a collective
};

struct verdict {
    LIST(struct finding *) findings; // worst first
    LIST(struct not_checked) not_checked;
    LIST(struct excused) excused;
    LIST(struct alert_outcome) alerts;
    LIST(struct steps) steps; // the main loop first
    LIST(struct pace) paces;  // of the processes that run it
    LIST(struct communicator_end) communicators;
    const char *clock;           // what growth was judged against: "steps", "objects", "launches" or "seconds"
    struct location last_seen;   // of a job whose failure nothing explains; its label is NULL otherwise
    const char *first_recording; // in a verdict on several
    bool shows_excused;          // the reader asked for them
    text_list checked;           // "GPU memory", "stalls"
    text_list cleared;           // what looks alarming and is not, in sentences
    LIST(struct ledger *) peaks; // a ledger per device that the job used, at its peak
    ledger_rows host_parts;      // of the largest process, at its peak
    LIST(struct finding *) owned_findings; // removed ones too, so that pointers to them stay good
    LIST(struct ledger *) owned_ledgers;
    struct arena arena;
};

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

// `id`, `cause`, `key` and `group` must be constants. All other text is copied.
struct finding *verdict_add(struct verdict *verdict, const char *id, const char *cause, enum severity severity);
void verdict_remove(struct verdict *verdict, struct finding *finding);
struct finding *verdict_alarm(const struct verdict *verdict, const char *id); // the first above a note; any id if NULL
// Any alarm with all these traits.
bool verdict_has(const struct verdict *verdict, unsigned traits);
// Takes a finding out, and keeps it among the excused. `why` must be a constant or the verdict's own.
void verdict_excuse(struct verdict *verdict, struct finding *finding, const char *why, bool is_absorbed);
// Makes it a note that says why, and lists it among the excused too.
void verdict_demote(struct verdict *verdict, struct finding *finding, const char *why);
void verdict_not_checked(struct verdict *verdict, const char *what, const char *why_format, ...) PRINTF_LIKE(3);
void verdict_sort(struct verdict *verdict);
void verdict_free(struct verdict *verdict);

const char *verdict_text(struct verdict *verdict, const char *format, ...) PRINTF_LIKE(2);
// Appends a sentence to a finding's details or notes, or to the verdict's lists, unless it is there already.
void verdict_say(struct verdict *verdict, text_list *list, const char *format, ...) PRINTF_LIKE(3);
struct frame verdict_copy_frame(struct verdict *verdict, const struct frame *frame);
struct ledger *verdict_new_ledger(struct verdict *verdict, int device, double time, double total_bytes);

// Setting a key again replaces its value.
void evidence_number(struct finding *finding, const char *key, double number);
void evidence_text(struct verdict *verdict, struct finding *finding, const char *key, const char *text);
double finding_number(const struct finding *finding, const char *key);    // NAN when absent
const char *finding_text(const struct finding *finding, const char *key); // NULL when absent
// For a leak on a GPU. The first rate that is given stands.
void finding_add_host_growth(struct verdict *verdict, struct finding *finding, double bytes_per_second);

static inline bool finding_is(const struct finding *finding, unsigned traits) {
    return (finding->traits & traits) == traits;
}

const char *severity_name(enum severity severity);
