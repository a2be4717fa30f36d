// Streams, events, graphs, modules and contexts, and the bookkeeping that they share with memory.
#include "preload/core/steps.h"
#include "preload/cuda/hook.h"

void cuda_created(const char *call, int result, word out, struct creation creation) {
    if (result != CU_OK)
        cuda_report_failure(call, result, creation.has_device ? creation.device : CURRENT_DEVICE, creation.bytes, NULL);
    if (result != CU_OK || !out || !*(word *)out || !hook_enter()) return;
    object_expect(creation.space, *(word *)out);
    cuda_describe_devices();
    int device = creation.has_device ? creation.device : cuda_current_device();
    uint32_t site = site_here(creation.kind, device, BOTH_STACKS | OFTEN_SEEN);
    steps_note_object(site);
    object_add((struct object){.key = *(word *)out,
                               .bytes = (int64_t)creation.bytes,
                               .owner = creation.outlives_context ? (word)creation.pool : cuda_current_context(),
                               .site = site,
                               .space = (uint16_t)creation.space});
    hook_leave();
}

struct object cuda_destroying(enum object_space space, word handle) {
    struct object object = {0};
    if (!hook_enter()) return object;
    object_remove(space, handle, &object);
    hook_leave();
    return object;
}

void cuda_destroyed(const char *call, int result, struct object object) {
    cuda_check(call, result);
    if (result == CU_OK) cuda_pool_takes_back(object);
    if (result == CU_OK || !object.space || !hook_enter()) return;
    object_restore(object);
    hook_leave();
}

#define HANDLE(what, ...) ((struct creation){.kind = what, .space = SPACE_CUDA_HANDLE, __VA_ARGS__})
#define CREATES(name, arity, out, creation) CUDA_HOOK(name, arity, , cuda_created(call, result, out, creation))
#define DESTROYS_HANDLE(name)                                                        \
    CUDA_HOOK(name, 1, struct object object = cuda_destroying(SPACE_CUDA_HANDLE, a), \
              cuda_destroyed(call, result, object))
#define DESTROYS_STREAM(name)               \
    CUDA_HOOK(name, 1, cuda_stream_ends(a); \
              struct object object = cuda_destroying(SPACE_CUDA_HANDLE, a), cuda_destroyed(call, result, object))

CREATES(cuStreamCreate, 2, a, HANDLE(SITE_STREAM))
CREATES(cuStreamCreateWithPriority, 3, a, HANDLE(SITE_STREAM))
DESTROYS_STREAM(cuStreamDestroy)
DESTROYS_STREAM(cuStreamDestroy_v2)

CREATES(cuEventCreate, 2, a, HANDLE(SITE_EVENT))
DESTROYS_HANDLE(cuEventDestroy)
DESTROYS_HANDLE(cuEventDestroy_v2)

CREATES(cuGraphCreate, 2, a, HANDLE(SITE_GRAPH))
CREATES(cuGraphClone, 2, a, HANDLE(SITE_GRAPH))
CREATES(cuGraphInstantiate, 5, a, HANDLE(SITE_GRAPH))
CREATES(cuGraphInstantiate_v2, 5, a, HANDLE(SITE_GRAPH))
CREATES(cuGraphInstantiateWithFlags, 3, a, HANDLE(SITE_GRAPH))
CREATES(cuGraphInstantiateWithParams, 3, a, HANDLE(SITE_GRAPH))
CREATES(cuGraphInstantiateWithParams_ptsz, 3, a, HANDLE(SITE_GRAPH))
DESTROYS_HANDLE(cuGraphDestroy)
DESTROYS_HANDLE(cuGraphExecDestroy)

CREATES(cuModuleLoad, 2, a, HANDLE(SITE_MODULE))
CREATES(cuModuleLoadData, 2, a, HANDLE(SITE_MODULE))
CREATES(cuModuleLoadDataEx, 5, a, HANDLE(SITE_MODULE))
CREATES(cuModuleLoadFatBinary, 2, a, HANDLE(SITE_MODULE))
CREATES(cuLibraryLoadData, 8, a, HANDLE(SITE_MODULE, .outlives_context = true))
CREATES(cuLibraryLoadFromFile, 8, a, HANDLE(SITE_MODULE, .outlives_context = true))
DESTROYS_HANDLE(cuModuleUnload)
DESTROYS_HANDLE(cuLibraryUnload)

#define CONTEXT(ordinal) HANDLE(SITE_CONTEXT, .outlives_context = true, .has_device = true, .device = (int)(ordinal))

static _Atomic word primary_contexts[WIRE_DEVICES];

word cuda_primary_context(int device) {
    return device >= 0 && device < WIRE_DEVICES ? primary_contexts[device] : 0;
}

// Before the real call, as afterwards another thread may be handed the same addresses.
static void forget_context(word context) {
    cuda_pools_lose_context();
    if (!context || !hook_enter()) return;
    objects_remove_owned(context);
    while (object_remove(SPACE_CUDA_HANDLE, context, NULL)) continue; // however often it was attached
    hook_leave();
}

static void attached(int result, word out) {
    if (result != CU_OK || !out || !hook_enter()) return;
    object_hold(SPACE_CUDA_HANDLE, *(word *)out);
    hook_leave();
}

// The last detach destroys a context, unless it is a primary one.
static void detaching(word context) {
    struct object found = {0};
    if (!hook_enter()) return;
    bool is_last = object_find(SPACE_CUDA_HANDLE, context, &found) && !found.holds;
    if (found.holds) object_remove(SPACE_CUDA_HANDLE, context, NULL);
    hook_leave();
    for (int device = 0; device < WIRE_DEVICES; device++) is_last &= primary_contexts[device] != context;
    if (is_last) forget_context(context);
}

// It is on its green context's device, which need not be the current one, and only cuStreamDestroy ends it.
static struct creation green_stream(word green) {
    struct creation stream = HANDLE(SITE_STREAM, .outlives_context = true);
    struct object found;
    if (!hook_enter()) return stream;
    stream.has_device = object_find(SPACE_CUDA_HANDLE, green, &found) && found.site;
    if (stream.has_device) stream.device = session_memory->sites[found.site].device;
    hook_leave();
    return stream;
}

// A device has one primary context, however often it is retained.
static void primary_retained(const char *call, int result, word out, int device) {
    bool known = result == CU_OK && out && device >= 0 && device < WIRE_DEVICES &&
                 atomic_exchange(&primary_contexts[device], *(word *)out) == *(word *)out;
    if (!known) cuda_created(call, result, out, CONTEXT(device));
}

static void primary_released(int result, int device, bool was_reset) {
    unsigned flags;
    int active = 1;
    if (result != CU_OK || !cuda_primary_context(device)) return;
    if (was_reset || (DRIVER_CALL(cuDevicePrimaryCtxGetState, device, &flags, &active) == CU_OK && !active))
        forget_context(atomic_exchange(&primary_contexts[device], 0));
}

CREATES(cuCtxCreate, 3, a, CONTEXT(c))
CREATES(cuCtxCreate_v2, 3, a, CONTEXT(c))
CREATES(cuCtxCreate_v3, 5, a, CONTEXT(e))
CREATES(cuCtxCreate_v4, 4, a, CONTEXT(d))
CUDA_HOOK(cuCtxDestroy, 1, forget_context(a), cuda_check(call, result))
CUDA_HOOK(cuCtxDestroy_v2, 1, forget_context(a), cuda_check(call, result))
CUDA_HOOK(cuCtxAttach, 2, , attached(result, a))
CUDA_HOOK(cuCtxDetach, 1, detaching(a), cuda_check(call, result))
CREATES(cuGreenCtxCreate, 4, a, CONTEXT(c))
CREATES(cuGreenCtxStreamCreate, 4, a, green_stream(b))
DESTROYS_HANDLE(cuGreenCtxDestroy)
CUDA_HOOK(cuDevicePrimaryCtxRetain, 2, , primary_retained(call, result, a, (int)b))
CUDA_HOOK(cuDevicePrimaryCtxRelease, 1, , primary_released(result, (int)a, false))
CUDA_HOOK(cuDevicePrimaryCtxRelease_v2, 1, , primary_released(result, (int)a, false))
CUDA_HOOK(cuDevicePrimaryCtxReset, 1, , primary_released(result, (int)a, true))
CUDA_HOOK(cuDevicePrimaryCtxReset_v2, 1, , primary_released(result, (int)a, true))
