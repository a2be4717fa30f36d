// Hooks on the C library: plain exported functions that pass each call on to the next definition of their name.
#pragma once
#include <dlfcn.h>

#include "preload/core/hooks.h"
#include "schema/requests.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define CALLER ((uintptr_t)__builtin_return_address(0))

struct next {
    const char *name;
    void *_Atomic address;
};

// A constructor resolves every one of these, because dlsym is not safe in a signal handler or after vfork.
#define DECLARE_NEXT(name)                          \
    static struct next next_##name = {#name, NULL}; \
    static struct next *const listed_##name __attribute__((section("gpuwhy_next"), used)) = &next_##name

#define NEXT(name) ((__typeof__(&(name)))next_address(&next_##name))

void *next_address(struct next *next);

static inline bool is_requested(enum wire_request request) {
    struct wire_slot *slot = session_slot();
    return slot && (atomic_load_explicit(&slot->requests, memory_order_relaxed) & request);
}

// The addresses of one loaded executable or library.
struct extent {
    uintptr_t start, end;
};

struct extent extent_of_module(const void *address); // empty for NULL. It takes the loader's lock.

static inline bool extent_holds(struct extent extent, uintptr_t address) {
    return address >= extent.start && address < extent.end;
}

// A look-up that may fail, and leaves no error behind for the job's dlerror. For constructors.
void *optional_symbol(void *handle, const char *name);
