// What a frame of someone else's code shows a thread to be doing. Analysis asks for these tags, never for names.
#pragma once
#include <stddef.h>

#include "base/frame.h"

typedef uint64_t tag_set;
#define TAG(name) ((tag_set)1 << TAG_##name)

enum frame_tag {
    // Work.
    TAG_FORWARD,         // a model's forward pass
    TAG_BACKWARD,        // its backward pass
    TAG_OPTIMIZER,       // an update of its weights
    TAG_TENDS_GRADIENTS, // an optimizer's work that is no update
    TAG_LOADS_MODEL,
    TAG_SAVES,
    TAG_LOGS,
    TAG_EMPTIES_CACHE, // gives a pool's idle memory back
    TAG_COLLECTS,      // asks for Python's garbage to be collected
    TAG_IMPORT,
    TAG_DYNAMIC_LINKER,
    TAG_COMPILER,
    TAG_DATA_LOADER,
    TAG_FETCHES_BATCH, // the part of a data loader that makes one
    TAG_READS_DATA,    // data or weights: nothing that it calls is computation, not even the user's code
    TAG_SETS_UP,       // a framework's work that is no computation, though it may call the user's code that is

    // Threads and workers.
    TAG_THREADING,    // any of Python's
    TAG_THREAD_START, // what calls a Python thread's target
    TAG_WORKER_START, // a worker inherited the frames outside this one from its parent
    TAG_REPORTS_THREAD_DEATH,
    TAG_LAST_HANDLER, // once this itself has reported an exception, the process exits
    TAG_PRINTS_TRACEBACK,

    // Waits.
    TAG_SLEEP,
    TAG_LOCK,
    TAG_MUTEX,
    TAG_JOIN,           // for a thread to finish
    TAG_HANDOVER,       // for a thread to hand over work
    TAG_AWAITS_FUTURES, // any or all of several
    TAG_BARRIER,
    TAG_SHARED_WAIT, // on something that other processes have too
    TAG_QUEUE,
    TAG_QUEUE_FLUSH, // at its exit, for the thread that writes what a process has queued
    TAG_NEXT_TASK,   // a worker that has nothing to do
    TAG_CHILD_WAIT,
    TAG_EVENT_LOOP,
    TAG_RUNS_TASK, // runs an event loop until one task is done
    TAG_COLLECTIVE,
    TAG_GPU_WAIT,
    TAG_MEMORY_WAIT, // an allocator that hopes for memory to be freed before it fails
    TAG_WINDOW,
    TAG_DEBUGGER,
    TAG_PROMPT,
    TAG_READS_LINE, // from the terminal, for a prompt or for the program
    TAG_NOTEBOOK,
    TAG_RUNS_CELL,
    TAG_SERVER,
    TAG_HANDLES_REQUEST,
    TAG_PRIVATE_LISTENER, // one that serves only the job itself

    // Calls to the GPU.
    TAG_GPU_RUNTIME,     // any function of the runtime that a program can call
    TAG_GPU_GLUE,        // what the compiler adds to call the runtime
    TAG_ASKS_VERSION,    // needs no driver
    TAG_ASKS_FOR_GPU,    // takes no for an answer
    TAG_NEEDS_GPU,       // does not
    TAG_TRIES_KERNELS,   // looks up all that it has, and does without those that are not built for the GPU
    TAG_EVENT_PER_ARRAY, // keeps a GPU event for as long as an array lives

    // Code that only stands between a caller and what it calls.
    TAG_PLUMBING,       // every allocation or wait passes through it, so naming it says nothing
    TAG_NATIVE_BINDING, // calls the driver only when the program asks
    TAG_PYTHON_BINDING, // likewise
    TAG_FOREIGN_CALL,   // lets Python call any library
    TAG_PROGRESS_BAR,   // yields each item of what it was given
    TAG_PASSES_ON,      // allocates only on behalf of its caller
    TAG_COUNT
};
_Static_assert(TAG_COUNT <= 64, "a set of tags must fit in a tag_set");

// Either part may be NULL, for any. A list of patterns ends with one that has no tags.
struct frame_pattern {
    const char *path;     // a part of its file's or its module's path; with a *, a pattern for its module's file name
    const char *function; // a shell pattern
    tag_set tags;
};

// Those of the wanted tags that the frame has. The user's own frames have none, whatever they are called.
tag_set frame_tags(const struct frame *frame, tag_set wanted);
// Likewise for what a line of source calls, as built-in functions have no frame.
tag_set line_tags(const char *source, tag_set wanted);
