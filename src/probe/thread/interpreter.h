// Another process's Python interpreter and its threads.
#pragma once
#include "probe/thread/memory.h"
#include "probe/thread/status.h"
#include "python/walk.h"

enum interpreter_state { INTERPRETER_ABSENT, INTERPRETER_KNOWN, INTERPRETER_UNKNOWN };

// Looks in the executable and in any libpython. A process that is still starting may have neither mapped yet.
enum interpreter_state interpreter_find(struct remote *remote, struct python_layout *layout);

struct python_thread {
    int tid;
    uint64_t state; // the address of its PyThreadState
};

size_t interpreter_threads(const struct python_layout *layout, struct remote *remote, struct python_thread *threads,
                           size_t capacity);

bool interpreter_is_collecting(const struct python_layout *layout, struct python_memory memory); // garbage

struct running_frame {
    struct python_frame frame;
    uint64_t address;
};

// Innermost first.
size_t interpreter_frames(const struct python_layout *layout, struct python_memory memory, uint64_t thread_state,
                          struct running_frame *frames, size_t capacity);

struct python_place {
    char file[512], function[128];
    int line;
};

bool interpreter_describe(const struct python_layout *layout, struct python_memory memory, struct python_frame frame,
                          struct python_place *place);
