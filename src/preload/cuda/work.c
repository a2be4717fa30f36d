// Launches, copies and waits. These are the hot calls: they count, and unwind a stack only once.
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/core/steps.h"
#include "preload/cuda/hook.h"

enum { MAX_KERNEL_NAME = 400 };

static struct counter copies = {.name = "gpu.copies", .device = -1};
static struct counter waits = {.name = "gpu.waits", .device = -1};
static struct counter wait_nanoseconds = {.name = "gpu.wait_ns", .device = -1};

static THREAD_LOCAL int32_t thread_id;
static THREAD_LOCAL unsigned thread_entry;

static inline void launched(const char *call, int result, word kernel) {
    struct wire_slot *slot = session_slot();
    cuda_check(call, result);
    if (!slot || result != CU_OK) return;
    atomic_fetch_add_explicit(&slot->launches, 1, memory_order_relaxed);
    atomic_store_explicit(&slot->last_kernel, kernel, memory_order_relaxed);
    steps_note_launch(kernel);
}

// Calls that take a stream have a twin for the per-thread default stream; its suffix is _ptsz or _ptds.
#define LAUNCHES(name, arity, kernel)                        \
    CUDA_HOOK(name, arity, , launched(call, result, kernel)) \
    CUDA_HOOK(name##_ptsz, arity, , launched(call, result, kernel))

LAUNCHES(cuLaunchKernel, 11, a)
LAUNCHES(cuLaunchKernelEx, 4, b)
LAUNCHES(cuLaunchCooperativeKernel, 10, a)
LAUNCHES(cuGraphLaunch, 2, 0)

// Kernels' names are noted when they are looked up, so that a launch stores only a handle.

static struct wire_kernel *kernel_entry(word handle) {
    uint32_t home = wire_kernel_home(handle);
    for (uint32_t probe = 0; probe < WIRE_KERNEL_PROBES; probe++) {
        struct wire_kernel *entry = &session_memory->kernels[(home + probe) % WIRE_KERNELS];
        if (!entry->handle || entry->handle == handle) return entry;
    }
    return &session_memory->kernels[home];
}

static void name_kernel(word handle, wire_string name) {
    struct wire_kernel *entry = kernel_entry(handle);
    entry->name = name;
    entry->handle = handle;
}

static void kernel_found(const char *call, int result, word out, const char *name) {
    if (result != CU_OK) cuda_report_failure(call, result, CURRENT_DEVICE, 0, name);
    if (result != CU_OK || !out || !name || !hook_enter()) return;
    char cut[MAX_KERNEL_NAME] = {0};
    memcpy(cut, name, strnlen(name, sizeof cut - 1));
    name_kernel(*(word *)out, string_intern(cut));
    hook_leave();
}

static void function_found(const char *call, int result, word out, word kernel) {
    cuda_check(call, result);
    if (result != CU_OK || !out || !hook_enter()) return;
    const struct wire_kernel *entry = kernel_entry(kernel);
    if (entry->handle == kernel) name_kernel(*(word *)out, entry->name);
    hook_leave();
}

CUDA_HOOK(cuModuleGetFunction, 3, , kernel_found(call, result, a, (const char *)c))
CUDA_HOOK(cuLibraryGetKernel, 3, , kernel_found(call, result, a, (const char *)c))
CUDA_HOOK(cuKernelGetFunction, 2, , function_found(call, result, a, b))
CUDA_HOOK(cuLibraryGetModule, 2, , cuda_check(call, result))

// Takes over the entry of a thread that is not waiting, so threads that have ended need no clean-up.
static struct wire_thread *entry_for_thread(struct wire_slot *slot) {
    static _Atomic unsigned next;
    if (!thread_id) thread_id = (int32_t)syscall(SYS_gettid);
    if (slot->threads[thread_entry].id == thread_id) return &slot->threads[thread_entry];
    for (unsigned tries = 0; tries < WIRE_THREADS; tries++) {
        thread_entry = next++ % WIRE_THREADS;
        if (slot->threads[thread_entry].call) continue;
        slot->threads[thread_entry].id = thread_id;
        return &slot->threads[thread_entry];
    }
    return NULL;
}

struct wire_thread *cuda_wait_begins(const char *call, _Atomic wire_string *name, struct caller caller) {
    struct wire_slot *slot = session_slot();
    struct wire_thread *thread = slot ? entry_for_thread(slot) : NULL;
    if (!thread) return NULL;
    if (!*name && hook_enter()) {
        *name = string_intern(call);
        hook_leave();
    }
    atomic_store_explicit(&thread->since_nanoseconds, now_nanoseconds(), memory_order_relaxed);
    atomic_store_explicit(&thread->caller_pc, (uint64_t)caller.pc, memory_order_relaxed);
    atomic_store_explicit(&thread->caller_sp, (uint64_t)caller.sp, memory_order_relaxed);
    atomic_store_explicit(&thread->caller_fp, (uint64_t)caller.fp, memory_order_relaxed);
    atomic_store_explicit(&thread->call, *name, memory_order_release);
    return thread;
}

uint64_t cuda_wait_ends(struct wire_thread *thread) {
    if (!thread) return 0;
    uint64_t since = thread->since_nanoseconds;
    atomic_store_explicit(&thread->call, 0, memory_order_release);
    return now_nanoseconds() - since;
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

static void waited(const char *call, int result, struct wire_thread *waiter) {
    counter_add(&wait_nanoseconds, (int64_t)cuda_wait_ends(waiter));
    counter_add(&waits, 1);
    sample_wait(call);
    cuda_check(call, result);
}

static void copied(const char *call, int result) {
    if (result == CU_OK) counter_add(&copies, 1);
    cuda_check(call, result);
}

#define WAITS(name, arity) CUDA_HOOK(name, arity, BEGIN_WAIT, waited(call, result, waiter))
// A copy to pageable host memory waits for the GPU even when it is called asynchronous.
#define COPIES_BACK(name, suffix, arity)                                                  \
    CUDA_HOOK(name, arity, BEGIN_WAIT, copied(call, result); waited(call, CU_OK, waiter)) \
    CUDA_HOOK(name##suffix, arity, BEGIN_WAIT, copied(call, result); waited(call, CU_OK, waiter))
#define COPIES(name, suffix, arity)                \
    CUDA_HOOK(name, arity, , copied(call, result)) \
    CUDA_HOOK(name##suffix, arity, , copied(call, result))

WAITS(cuCtxSynchronize, 0)
WAITS(cuCtxSynchronize_v2, 1)
WAITS(cuStreamSynchronize, 1)
WAITS(cuStreamSynchronize_ptsz, 1)
WAITS(cuEventSynchronize, 1)

COPIES_BACK(cuMemcpy, _ptds, 3)
COPIES_BACK(cuMemcpyDtoH_v2, _ptds, 3)
COPIES_BACK(cuMemcpyDtoHAsync_v2, _ptsz, 4)
COPIES(cuMemcpyAsync, _ptsz, 4)
COPIES(cuMemcpyHtoD_v2, _ptds, 3)
COPIES(cuMemcpyHtoDAsync_v2, _ptsz, 4)
COPIES(cuMemcpyDtoD_v2, _ptds, 3)
COPIES(cuMemcpyDtoDAsync_v2, _ptsz, 4)
COPIES(cuMemcpyPeerAsync, _ptsz, 6)
COPIES(cuMemcpy2D_v2, _ptds, 1)
COPIES(cuMemcpy2DUnaligned_v2, _ptds, 1)
COPIES(cuMemcpy2DAsync_v2, _ptsz, 2)
COPIES(cuMemcpy3D_v2, _ptds, 1)
COPIES(cuMemcpy3DAsync_v2, _ptsz, 2)
COPIES(cuMemsetD8_v2, _ptds, 3)
COPIES(cuMemsetD8Async, _ptsz, 4)
COPIES(cuMemsetD32_v2, _ptds, 3)
COPIES(cuMemsetD32Async, _ptsz, 4)

static void reset(void) {
    thread_id = 0;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(reset);
}
