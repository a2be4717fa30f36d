// This process's link to the supervisor, and the guard that every hook's bookkeeping runs under.
// Code in this library never calls malloc or stdio, and never holds a lock across a call into the job or the loader.
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "schema/wire.h"

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

// Points into a page that the kernel zeroes in any kind of child, so one that skipped the fork handlers is just off.
extern struct wire_slot *_Atomic *session_link;

// NULL before the constructor has run, and when there is no supervisor.
static inline struct wire_slot *session_slot(void) {
    return atomic_load_explicit(session_link, memory_order_acquire);
}

// The same slot, for code between hook_enter and hook_leave, where it is never NULL.
extern struct wire_slot *session_memory;

// The constructor, for a hook that another library's constructor reaches first. Not from inside malloc.
void session_start(void);

// False when nothing is recorded, when this thread is already inside bookkeeping (a signal handler, the job's own
// malloc), or when another is frozen inside it. Otherwise the caller may use the tables, then must call hook_leave,
// which restores errno. The real function is called outside the pair: it may throw, or call other hooks.
bool hook_enter(void);
void hook_leave(void);

// One lock for the sites, objects, strings and events. Their functions take it themselves, unless named *_locked.
void tables_lock(void);
void tables_unlock(void);

// Runs `reset` in the child of each fork, where the tables start empty. Call it from a constructor.
void session_on_fork(void (*reset)(void));

// Zeroed private memory straight from the kernel, past any hook. NULL on failure.
void *pages_map(size_t bytes);
void pages_unmap(void *pages, size_t bytes);
// For what the job has written, as /dev/null takes any address without reading it. It costs a system call a page.
bool is_readable(const void *bytes, size_t length);
uint64_t now_nanoseconds(void);
