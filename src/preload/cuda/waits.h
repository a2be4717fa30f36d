// Shows the supervisor which driver call a thread is in, so that one that spins there is not taken for work.
#pragma once
#include "preload/core/session.h"

struct caller {
    const void *pc, *sp, *fp;
};

struct own_entry {
    int32_t thread_id;
    unsigned index; // in the slot's threads
};
extern THREAD_LOCAL struct own_entry cuda_own_entry;

// NULL if every entry is in use. `name` caches the call's name in the slot.
struct wire_thread *cuda_claim_entry(struct wire_slot *slot, const char *call, _Atomic wire_string *name);

// A few plain stores, as every launch comes this way.
static inline struct wire_thread *cuda_call_begins(const char *call, _Atomic wire_string *name, struct caller caller,
                                                   uint64_t since) {
    struct wire_slot *slot = session_slot();
    if (!slot) return NULL;
    struct wire_thread *thread = &slot->threads[cuda_own_entry.index];
    bool is_ready = cuda_own_entry.thread_id && thread->id == cuda_own_entry.thread_id && *name;
    if (__builtin_expect(!is_ready, 0) && !(thread = cuda_claim_entry(slot, call, name))) return NULL;
    atomic_store_explicit(&thread->since_nanoseconds, since, memory_order_relaxed);
    atomic_store_explicit(&thread->seen_nanoseconds, 0, memory_order_relaxed);
    atomic_store_explicit(&thread->caller_pc, (uint64_t)caller.pc, memory_order_relaxed);
    atomic_store_explicit(&thread->caller_sp, (uint64_t)caller.sp, memory_order_relaxed);
    atomic_store_explicit(&thread->caller_fp, (uint64_t)caller.fp, memory_order_relaxed);
    atomic_store_explicit(&thread->call, *name, memory_order_release);
    return thread;
}

static inline void cuda_call_ends(struct wire_thread *thread) {
    if (thread) atomic_store_explicit(&thread->call, 0, memory_order_release);
}

// Ends a call that began with BEGIN_WAIT, and counts it as a wait.
void cuda_waited(const char *call, struct wire_thread *waiter);

#define BEGIN_CALL_AT(since)                                                                                       \
    static _Atomic wire_string call_name;                                                                          \
    struct wire_thread *waiter = cuda_call_begins(                                                                 \
        call, &call_name,                                                                                          \
        (struct caller){__builtin_return_address(0), __builtin_dwarf_cfa(), *(void **)__builtin_frame_address(0)}, \
        since)

// For a call that blocks only when a queue is full or a resource is busy, and for one that is meant to wait.
#define BEGIN_CALL BEGIN_CALL_AT(0)
#define BEGIN_WAIT BEGIN_CALL_AT(now_nanoseconds())
