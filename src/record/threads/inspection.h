// One look into a Python process's objects.
#pragma once
#include "base/buffer.h"
#include "probe/heap/waits.h"
#include "record/threads/state.h"

// A thread or a task.
struct actor {
    int id; // a thread's, or a task's number negated
    const struct watched_thread *thread;
    struct sampled_stack *stack;
    uint64_t lock, awaited; // the lock or the other object that it waits on; 0 for none
    int peer;               // the lock's holder, or the thread that it joins
    struct buffer wakers, channels;
};

struct inspection {
    struct threads *threads;
    struct watched_process *process;
    struct objects objects;
    LIST(struct actor) actors;
    address_list futures; // tasks too, as they were found
    struct map future_numbers, future_types;
    size_t events, objects_left;
};

struct actor *add_actor(struct inspection *inspection, int id); // with an empty stack
// Follows its frames, and notes the futures that turn up. False if it can get at too much to tell.
bool follow_actor(struct inspection *inspection, const struct actor *actor, size_t most_objects, struct reach *reach);

// channels.c
void list_channels(struct inspection *inspection, const struct reach *reach, struct buffer *list);
void record_channels(struct inspection *inspection);

// tasks.c
int future_number(struct inspection *inspection, uint64_t future); // it is added if it is new
void add_tasks(struct inspection *inspection);                     // those of its event loops become actors
void record_failed_futures(struct inspection *inspection);
