// The calls that wait for the GPU, or ask whether it has finished.
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/cuda/streams.h"

static struct counter waits = {.name = "gpu.waits", .device = -1};
static struct counter wait_nanoseconds = {.name = "gpu.wait_ns", .device = -1};

THREAD_LOCAL struct own_entry cuda_own_entry;

// Takes over the entry of a thread that is in no call, so threads that have ended need no clean-up.
struct wire_thread *cuda_claim_entry(struct wire_slot *slot, const char *call, _Atomic wire_string *name) {
    static _Atomic unsigned next;
    struct own_entry *own = &cuda_own_entry;
    if (!*name && hook_enter()) {
        *name = string_intern(call);
        hook_leave();
    }
    if (!own->thread_id) own->thread_id = (int32_t)syscall(SYS_gettid);
    if (slot->threads[own->index].id == own->thread_id) return &slot->threads[own->index];
    for (unsigned tries = 0; tries < WIRE_THREADS; tries++) {
        own->index = next++ % WIRE_THREADS;
        if (slot->threads[own->index].call) continue;
        slot->threads[own->index].id = own->thread_id;
        return &slot->threads[own->index];
    }
    return NULL;
}

// Names the line of a job that waits very often, at a cost that vanishes: about once each time the count doubles. The
// offset keeps a loop with several waits from always showing the same one.
static void sample_wait(const char *call) {
    static THREAD_LOCAL uint64_t count;
    unsigned doublings = 63 - (unsigned)__builtin_clzll(++count);
    if (doublings < 10 || count != (1ULL << doublings) + doublings * 7919 % 61 || !hook_enter()) return;
    uint32_t site = site_here(SITE_CALL, -1, BOTH_STACKS);
    report_event(&(struct event){.kind = "gpu-wait-sample", .name = call, .site = site, .device = -1});
    hook_leave();
}

void cuda_waited(const char *call, struct wire_thread *waiter) {
    uint64_t since = waiter ? waiter->since_nanoseconds : 0;
    cuda_call_ends(waiter);
    counter_add(&wait_nanoseconds, since ? (int64_t)(now_nanoseconds() - since) : 0);
    counter_add(&waits, 1);
    sample_wait(call);
    cuda_pools_may_have_shrunk(false);
}

#define WAITS(name, arity, finished) \
    PROVES(name, arity, BEGIN_WAIT, cuda_waited(call, waiter); cuda_check(call, result), finished)

WAITS(cuCtxSynchronize, 0, context_has_finished(launches))
WAITS(cuCtxSynchronize_v2, 1, context_has_finished(launches))
WAITS(cuStreamSynchronize, 1, stream_has_finished(stream_key(a), launches))
WAITS(cuStreamSynchronize_ptsz, 1, stream_has_finished(stream_key_ptsz(a), launches))
WAITS(cuEventSynchronize, 1, event_has_finished(a))

// A program that polls learns of a kernel's fault here.
#define POLLS(name, finished) PROVES(name, 1, , cuda_check(call, result), finished)

POLLS(cuEventQuery, event_has_finished(a))
POLLS(cuStreamQuery, stream_has_finished(stream_key(a), launches))
POLLS(cuStreamQuery_ptsz, stream_has_finished(stream_key_ptsz(a), launches))

static void reset(void) {
    cuda_own_entry.thread_id = 0;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(reset);
}
