// The failures of a job's processes, and which of them came first.
#pragma once
#include "analysis/exceptions.h"
#include "knowledge/fault.h"

enum crash_kind {
    CRASH_CUDA,
    CRASH_SIGNAL,
    CRASH_EXCEPTION,
    CRASH_THREAD, // an exception ended one thread
    CRASH_EXIT,   // a status other than 0, perhaps just after a handler printed an exception
};

struct crash {
    const struct process *process;
    enum crash_kind kind;
    double time;
    const struct fault *fault;          // for a CUDA error or a signal
    const struct row_event *cuda_error; // likewise
    struct raised exception;
    const struct row_event *no_room; // the call that a full disk or a limit failed, if that is why
    bool lost_peer;
};

typedef LIST(struct crash) crash_list;

// find.c. Left out are processes that were being ended, by the job or from outside. Free the items.
crash_list list_crashes(const struct model *model);
const struct row_event *abort_of(const struct crash *crash); // the call that raised its signal; may be NULL

// first.c. Each gives NULL for none.
const struct crash *job_ending(const crash_list *crashes);                               // that of its first process
const struct crash *first_failure(const struct model *model, const crash_list *crashes); // which led to that
bool is_consequence(const struct crash *crash, const struct crash *first);
// A death test or a probe of the CPU: a brief child that aborts or traps, in a job that goes on.
bool looks_intended(const struct model *model, const struct crash *crash);

// kernels.c
struct suspects {
    const struct row_event *assertion; // may be NULL
    event_list launches;               // that may be at fault, the likeliest first, then the latest; free the items
    bool has_forgotten;                // older ones may be, too
};

struct suspects suspects_of(const struct model *model, const struct crash *crash);

// hardware.c
struct gpu_fault {
    int device;
    double time;                   // NAN if no GPU of the job's had one
    const struct row_event *xid;   // may be NULL
    const char *metric;            // the figure that rose, where no Xid came
    bool is_whole_gpu;             // else it ends only the process that meets it, which may be another job's
    const struct row_event *error; // the first that the driver then returned to the job; may be NULL
};

struct gpu_fault gpu_fault_of(const struct model *model);
bool came_of_gpu_fault(const struct model *model, const struct crash *crash);
const struct row_event *application_xid(const struct model *model, const struct row_event *cuda_error); // may be NULL
