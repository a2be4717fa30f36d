// Launches, and the names of their kernels. These are the hot calls: they count, and unwind a stack only once.
#include <string.h>

#include "preload/cuda/streams.h"

enum { MAX_KERNEL_NAME = 400 };

// Calls that take a stream have a twin for the per-thread default stream; its suffix is _ptsz or _ptds.
#define LAUNCH(name, arity, kernel, stream)                                              \
    CUDA_HOOK(name, arity, BEGIN_CALL, cuda_call_ends(waiter); cuda_check(call, result); \
              if (result == CU_OK) count_launch(kernel, stream))
#define LAUNCHES(name, arity, kernel, stream)       \
    LAUNCH(name, arity, kernel, stream_key(stream)) \
    LAUNCH(name##_ptsz, arity, kernel, stream_key_ptsz(stream))

LAUNCHES(cuLaunchKernel, 11, a, i)
LAUNCHES(cuLaunchKernelEx, 4, b, a ? ((const struct cu_launch_config *)a)->stream : 0)
LAUNCHES(cuLaunchCooperativeKernel, 10, a, i)
LAUNCHES(cuGraphLaunch, 2, 0, b)

// These queue behind kernels and return their faults, but give the GPU no work.
#define QUEUES(name, arity) MAY_BLOCK(name, arity) MAY_BLOCK(name##_ptsz, arity)

QUEUES(cuLaunchHostFunc, 3)
QUEUES(cuLaunchHostFunc_v2, 4)
QUEUES(cuStreamAddCallback, 4)
QUEUES(cuStreamWaitEvent, 3)

#define RECORD(name, arity, stream)                                                                  \
    CUDA_HOOK(name, arity, int64_t launches = launches_so_far(); BEGIN_CALL, cuda_call_ends(waiter); \
              cuda_check(call, result); if (result == CU_OK) event_was_recorded(a, stream, launches))
#define RECORDS(name, arity) RECORD(name, arity, stream_key(b)) RECORD(name##_ptsz, arity, stream_key_ptsz(b))

RECORDS(cuEventRecord, 2)
RECORDS(cuEventRecordWithFlags, 3)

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
