// What a recording holds. The recorder sends rows to a sink; the writer and the model are both sinks, and the reader
// replays a file into one. A row borrows its text for the call. Sending a row again with the same id replaces it.
// Ids count up from 1 and 0 means none; a row follows the rows that it refers to. Times are seconds since the start.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/frame.h"
#include "schema/site_kinds.h"

enum { NO_DEVICE = -1, MAX_DEVICES = 64, MAX_STACK_FRAMES = 192 };

// A statement about the run (process 0) or one process. The process and the key identify it.
struct row_fact {
    int process;
    const char *key, *value;
};

struct row_device {
    int index; // NVML's numbering, from 0
    const char *uuid, *name;
    double total_bytes;     // NAN when unknown
    int compute_capability; // 90 for sm_90; 0 when unknown
};

struct row_process {
    int id, pid, parent;
    bool in_job;           // false for a neighbour on the GPU or the host
    bool hooked;           // libgpuwhy.so runs in it
    double started, ended; // ended is NAN while it lives, and if it outlives the job
    int exit_code;         // -1 when unknown or killed
    int signal;            // 0 unless a signal is known to have ended it
    const char *name;      // as users know it: "train.py", "rank 3", "DataLoader worker 1"
    const char *command, *user;
};

struct row_frame {
    int id;
    struct frame frame;
};

struct row_stack {
    int id;
    size_t count;
    const int *frames; // innermost first
};

// A place that makes things of one kind. Stacks that agree in the user's own frames share a site.
struct row_site {
    int id, process, device, stack;
    enum site_kind kind;
    const char *pool;    // "pytorch", "jax", "cupy", "tensorflow" or "onnxruntime": the memory feeds or is in that pool
    const char *library; // the file name of the module that asked the driver or the allocator; NULL when unknown
    bool in_backward;    // made on an autograd thread; the stack is that of the call that started the pass
};

// A place to which a thread keeps coming back. Its METRIC_LOOP_TURNS says how often.
struct row_loop {
    int id, process, parent; // the parent is the loop around it
    int stack;               // ends at the loop's first line
    bool is_repeat;          // all that shows is one call again and again, which may be several times in a turn
    bool has_forward, has_backward, has_optimizer, has_launches;
    // Tensors made, programs run, kernels launched and driver objects made, in a turn that has any. 0 for a loop that
    // is seen only by its iterator.
    double calls_per_turn;
    double updates_per_turn; // by an optimizer; NAN when unknown
};

// A path from a variable of a Python process to something that keeps memory. Its series say how much.
struct row_holder {
    int id, process, parent; // the parent is the holder that leads to it
    int stack;               // the function or the module in which its variable lives
    const char *path;
    const char *classes;  // its class and the bases, with their modules, parted by spaces
    const char *contents; // "tensors", "strings"; NULL for nothing in particular
    const char *form;     // "graphs", "views", "exceptions" or "garbage"; NULL for none of these
    double objects;       // how many the path stands for
    double max_items;     // NAN unless they are containers with a limit
    bool is_unused;       // the process died, in code that could not have come to this variable again
};

struct row_series {
    int id, process, site, device;
    const char *metric;
    int loop, holder;
};

// The series holds `value` from `time` until its next sample. Since the sample before, it stayed within low and high.
struct row_sample {
    int series;
    double time, value, low, high;
};

struct holding {
    int site;
    double bytes, count;
};

// Something rare. The headers that name the kinds say what the fields mean for each.
struct row_event {
    int id, process, device, stack;
    double time;
    const char *kind, *name, *text;
    int64_t code, target;
    uint64_t bytes;
    double free_bytes, total_bytes; // NAN when unknown
    double launches;                // by that process so far
    size_t holding_count;
    const struct holding *holdings; // the process's sites at that instant
};

// Between `from` and `to`, a thread spent `seconds` at this stack in this state. Seconds of 0 remove the row.
struct row_activity {
    int id, process, thread, stack;
    bool is_main;
    const char *thread_name;
    const char *state;  // running, sleeping, disk, stopped
    const char *call;   // the system call or GPU call that it was in
    const char *object; // the kind of thing waited on
    const char *detail; // which one: a path, an address, a kernel's name
    int64_t peer;       // the pid or thread waited for; 0 when unknown
    double from, to, seconds;
};

// An alarm that was announced while the job ran.
struct row_alert {
    int id;
    double time, withdrawn; // `withdrawn` is NAN if it stood until the job ended
    const char *finding, *cause, *summary;
    const char *file; // of the blamed line
    int line;
    const char *reason; // for which it was withdrawn
};

enum row_kind {
    ROW_FACT,
    ROW_DEVICE,
    ROW_PROCESS,
    ROW_FRAME,
    ROW_STACK,
    ROW_SITE,
    ROW_LOOP,
    ROW_HOLDER,
    ROW_SERIES,
    ROW_SAMPLE,
    ROW_EVENT,
    ROW_ACTIVITY,
    ROW_ALERT,
    ROW_CLOCK,  // everything up to this time has been sent
    ROW_FORGET, // drops an ended process with all that belongs to it, which keeps long runs bounded
};

struct row {
    enum row_kind kind;
    union {
        struct row_fact fact;
        struct row_device device;
        struct row_process process;
        struct row_frame frame;
        struct row_stack stack;
        struct row_site site;
        struct row_loop loop;
        struct row_holder holder;
        struct row_series series;
        struct row_sample sample;
        struct row_event event;
        struct row_activity activity;
        struct row_alert alert;
        double clock;
        int forgotten_process;
    };
};

struct row_sink {
    void (*put)(void *context, const struct row *row);
    void *context;
};

// Both are false for NAN. Figures beyond them come only from damage, and would overflow later sums and conversions.
static inline bool is_time(double seconds) {
    return seconds > -1e9 && seconds < 1e9;
}

static inline bool is_amount(double amount) {
    return amount > -2e19 && amount < 2e19;
}

enum { MAX_TEXT_BYTES = 64 << 10 };

// Copies a row with its text and lists into one block, to be released with free. Longer text is cut to the limit.
struct row *row_clone(const struct row *row);
