// Who waits for what among a Python process's threads and tasks, as its objects show it.
#pragma once
#include "probe/heap/objects.h"
#include "probe/thread/interpreter.h"

typedef LIST(uint64_t) address_list;

bool object_is(struct objects *objects, uint64_t object, const char *const *classes); // patterns, and then NULL
uint64_t variable_named(struct objects *objects, uint64_t frame, const char *name);   // 0 for none

// reach.c: the objects that some code can get at, through its variables and the globals that it names.
struct reach {
    // The globals of a library's code lead everywhere, and never to the user's queue.
    bool (*is_own)(void *context, uint64_t code);
    void *context;
    size_t most_objects;

    struct map seen, names, own_globals;
    LIST(struct edge) found;
    address_list modules;
    size_t followed;
    uint64_t sizes; // changes when a container gains or loses items
};

void reach_add_frame(struct objects *objects, struct reach *reach, uint64_t frame, uint64_t code);
bool reach_follow(struct objects *objects, struct reach *reach); // false if there were too many
void reach_free(struct reach *reach);

// locks.c. The frames are a thread's, innermost first.
uint64_t awaited_lock(struct objects *objects, struct running_frame innermost, uint64_t futex); // 0 for none
uint64_t awaited_native_queue(struct objects *objects, struct running_frame innermost); // its `get` has no frame
// Whether it is inside a `with` on the lock. One that it is only entering does not count.
bool holds_lock(struct objects *objects, const struct running_frame *frames, size_t count, uint64_t lock);

// tasks.c
enum { TASK_DEPTH = 48 };

struct python_task {
    struct running_frame frames[TASK_DEPTH]; // innermost first: its awaits, or its exception's traceback
    size_t depth;
    uint64_t awaited;                   // a future
    const char *name, *error, *message; // the last two are NULL unless it has failed
};

bool task_read(struct objects *objects, uint64_t object, struct python_task *task); // false once it has ended well
// Appends the tasks that asyncio knows of. Until 3.14 those are the whole process's, and then only this thread's.
void tasks_registered(struct objects *objects, uint64_t thread_state, address_list *tasks);
// Appends those that it waits for. `in_library` if its innermost frame is not the user's.
void tasks_awaited(struct objects *objects, const struct python_task *task, bool in_library, address_list *tasks);
