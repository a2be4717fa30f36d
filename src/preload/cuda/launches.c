// Launches, and the names of their kernels. These are the hot calls: they count, and unwind a stack only once.
#include <string.h>

#include "preload/core/steps.h"
#include "preload/cuda/hook.h"

enum { MAX_KERNEL_NAME = 400 };

static inline void launched(const char *call, int result, word kernel) {
    struct wire_slot *slot = session_slot();
    cuda_check(call, result);
    if (!slot || result != CU_OK) return;
    atomic_fetch_add_explicit(&slot->launches, 1, memory_order_relaxed);
    atomic_store_explicit(&slot->last_kernel, kernel, memory_order_relaxed);
    steps_note_launch(kernel);
}

// Calls that take a stream have a twin for the per-thread default stream; its suffix is _ptsz or _ptds.
#define LAUNCHES(name, arity, kernel)                                                          \
    CUDA_HOOK(name, arity, BEGIN_CALL, cuda_call_ends(waiter); launched(call, result, kernel)) \
    CUDA_HOOK(name##_ptsz, arity, BEGIN_CALL, cuda_call_ends(waiter); launched(call, result, kernel))

LAUNCHES(cuLaunchKernel, 11, a)
LAUNCHES(cuLaunchKernelEx, 4, b)
LAUNCHES(cuLaunchCooperativeKernel, 10, a)
LAUNCHES(cuGraphLaunch, 2, 0)

// These queue behind kernels and return their faults, but give the GPU no work.
#define QUEUES(name, arity) MAY_BLOCK(name, arity) MAY_BLOCK(name##_ptsz, arity)

QUEUES(cuLaunchHostFunc, 3)
QUEUES(cuLaunchHostFunc_v2, 4)
QUEUES(cuStreamAddCallback, 4)
QUEUES(cuEventRecord, 2)
QUEUES(cuEventRecordWithFlags, 3)
QUEUES(cuStreamWaitEvent, 3)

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
MAY_FAIL(cuLibraryGetModule, 2)
MAY_FAIL(cuFuncLoad, 1)
MAY_FAIL(cuLinkAddData_v2, 8)
MAY_FAIL(cuLinkAddFile_v2, 6)
MAY_FAIL(cuLinkComplete, 3)
