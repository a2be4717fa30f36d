// Stream-ordered memory. It comes from a pool of the driver's, which keeps what is freed up to its release threshold.
#include <sched.h>
#include <string.h>

#include "preload/cuda/hook.h"

enum { MOST_POOLS = 64 };

// Changed under the tables' lock.
static struct pool {
    _Atomic word handle; // 0 once it is destroyed
    _Atomic int askers;  // threads that are asking the driver about it
    enum site_kind kind; // of what is allocated from it
    int device;
    uint32_t idle_site;
    int64_t used;
    _Atomic int64_t reserved, idle;
    _Atomic uint64_t threshold;
} pools[MOST_POOLS];
static _Atomic size_t pool_count;

static struct pool *pool_with(word handle) {
    for (size_t i = 0; handle && i < pool_count; i++)
        if (pools[i].handle == handle) return &pools[i];
    return NULL;
}

// NULL when there are too many, and then only its allocations are counted.
static struct pool *learn(word handle, int type, int device) {
    struct pool *pool = pool_with(handle);
    if (pool || !handle) return pool;
    enum site_kind kind = type == CU_ALLOCATION_MANAGED ? SITE_MANAGED
                          : device == -1                ? SITE_PINNED
                                                        : SITE_STREAM_ORDERED;
    if (device == CURRENT_DEVICE) device = cuda_current_device();
    uint32_t idle_site = kind == SITE_STREAM_ORDERED ? site_here(SITE_POOL_IDLE, device, 0) : 0;
    tables_lock();
    size_t at = 0;
    while (at < pool_count && (pools[at].handle || pools[at].used || pools[at].askers)) at++;
    if (!(pool = pool_with(handle)) && at < MOST_POOLS) {
        pool = &pools[at];
        pool->kind = kind;
        pool->device = device;
        pool->idle_site = idle_site;
        pool->threshold = 0;
        pool->handle = handle;
        if (at == pool_count) pool_count++;
    }
    tables_unlock();
    return pool;
}

// A negative `reserved` leaves it as it was.
static void settle(struct pool *pool, int64_t more_used, int64_t reserved) {
    tables_lock();
    pool->used += more_used;
    if (reserved >= 0 || !pool->handle) pool->reserved = pool->handle ? reserved : 0;
    int64_t before = pool->idle, idle = pool->reserved > pool->used ? pool->reserved - pool->used : 0;
    site_add_locked(pool->idle_site, idle - before, (idle > 0) - (before > 0));
    pool->idle = idle;
    tables_unlock();
}

// -1 if it cannot be asked now. The driver is left alone during a capture.
static int64_t ask_reserved(struct pool *pool) {
    int64_t reserved = -1;
    if (!pool->idle_site || cuda_is_capturing()) return -1;
    pool->askers++;
    word handle = pool->handle;
    if (handle && RELAXED_CALL(cuMemPoolGetAttribute, handle, CU_POOL_RESERVED, &reserved) != CU_OK) reserved = -1;
    pool->askers--;
    return reserved;
}

void cuda_pools_may_have_shrunk(bool even_below_threshold) {
    for (size_t i = 0; i < pool_count; i++) {
        struct pool *pool = &pools[i];
        if (!pool->idle || !(even_below_threshold || (uint64_t)pool->reserved > pool->threshold) || !hook_enter())
            continue;
        settle(pool, 0, ask_reserved(pool));
        hook_leave();
    }
}

void cuda_pool_takes_back(struct object freed) {
    if (freed.owner < (word)pools || freed.owner >= (word)(pools + MOST_POOLS) || !hook_enter()) return;
    settle((struct pool *)freed.owner, -freed.bytes, -1);
    hook_leave();
}

// Nothing promises that a handle outlives the context, so none is used until the job has used it again.
void cuda_pools_lose_context(void) {
    if (!hook_enter()) return;
    for (size_t i = 0; i < pool_count; i++) settle(&pools[i], 0, 0);
    hook_leave();
}

// Before the real call, so that no other thread asks about a pool that is gone.
static void forget(word handle) {
    struct pool *pool = pool_with(handle);
    if (!pool) return;
    pool->handle = 0;
    while (pool->askers) sched_yield();
    if (!hook_enter()) return;
    settle(pool, 0, 0);
    hook_leave();
}

static void pool_given(const char *call, int result, word out, int type, const struct cu_location *location) {
    cuda_check(call, result);
    if (result != CU_OK || !out || !location || !hook_enter()) return;
    cuda_describe_devices();
    learn(*(word *)out, type, cuda_device_at(*location));
    hook_leave();
}

static void pool_created(const char *call, int result, word out, const struct cu_allocation_properties *properties) {
    bool has_properties = result == CU_OK && properties;
    pool_given(call, result, out, has_properties ? properties->type : 0, has_properties ? &properties->location : NULL);
}

static void attribute_set(int result, word handle, int attribute, const uint64_t *value) {
    struct pool *pool = result == CU_OK && attribute == CU_POOL_RELEASE_THRESHOLD ? pool_with(handle) : NULL;
    if (pool) pool->threshold = *value;
}

#define ON_DEVICE(ordinal) (&(struct cu_location){CU_LOCATION_DEVICE, {(int)(ordinal)}})

CUDA_HOOK(cuMemPoolCreate, 2, , pool_created(call, result, a, (void *)b))
CUDA_HOOK(cuDeviceGetDefaultMemPool, 2, , pool_given(call, result, a, 0, ON_DEVICE(b)))
CUDA_HOOK(cuDeviceGetMemPool, 2, , pool_given(call, result, a, 0, ON_DEVICE(b)))
CUDA_HOOK(cuMemGetDefaultMemPool, 3, , pool_given(call, result, a, (int)c, (void *)b))
CUDA_HOOK(cuMemGetMemPool, 3, , pool_given(call, result, a, (int)c, (void *)b))
CUDA_HOOK(cuMemPoolSetAttribute, 3, , attribute_set(result, a, (int)b, (void *)c))
CUDA_HOOK(cuMemPoolTrimTo, 2, , cuda_pools_may_have_shrunk(true))
CUDA_HOOK(cuMemPoolDestroy, 1, forget(a), cuda_check(call, result))

// A request that names no pool goes to the current one of the stream's device. A driver before 12.8 cannot name that.
static struct pool *pool_of_stream(word stream, int *device) {
    word handle = 0;
    if (stream <= CU_LAST_SPECIAL_STREAM || RELAXED_CALL(cuStreamGetDevice, stream, device) != CU_OK)
        *device = cuda_current_device();
    return RELAXED_CALL(cuDeviceGetMemPool, &handle, *device) == CU_OK ? learn(handle, 0, *device) : NULL;
}

// During a capture these calls only add a node to the graph, and allocate nothing.
static bool is_captured(word stream, bool per_thread) {
    int status = 0;
    if (per_thread)
        DRIVER_CALL(cuStreamIsCapturing_ptsz, stream, &status);
    else if (stream)
        DRIVER_CALL(cuStreamIsCapturing, stream, &status);
    return status;
}

static void allocated(const char *call, int result, word out, word bytes, word handle, word stream, bool per_thread) {
    // A call that failed may have been given a bad stream, which is not asked about.
    if (result != CU_OK) stream = 0;
    if ((result == CU_OK && is_captured(stream, per_thread)) || !hook_enter()) return;
    struct creation memory = {SITE_STREAM_ORDERED, SPACE_DEVICE_POINTER, bytes, .outlives_context = true,
                              .has_device = true};
    struct pool *pool = handle ? pool_with(handle) : pool_of_stream(stream, &memory.device);
    if (handle && !pool) memory.device = cuda_current_device();
    if (pool) memory.kind = pool->kind, memory.device = pool->device, memory.pool = pool;
    // The idle part falls first, so that no peak holds these bytes twice.
    if (pool && result == CU_OK && bytes) settle(pool, (int64_t)bytes, ask_reserved(pool));
    hook_leave();
    cuda_created(call, result, out, memory);
}

#define ALLOCATES_IN_STREAM(name, arity, pool, stream)                                                             \
    CUDA_HOOK(name, arity, BEGIN_CALL, cuda_call_ends(waiter); allocated(call, result, a, b, pool, stream, false)) \
    CUDA_HOOK(name##_ptsz, arity, BEGIN_CALL, cuda_call_ends(waiter); allocated(call, result, a, b, pool, stream, true))

ALLOCATES_IN_STREAM(cuMemAllocAsync, 3, 0, c)
ALLOCATES_IN_STREAM(cuMemAllocFromPoolAsync, 4, c, d)
DESTROYS(cuMemFreeAsync, 2, SPACE_DEVICE_POINTER)
DESTROYS(cuMemFreeAsync_ptsz, 2, SPACE_DEVICE_POINTER)

static void reset(void) {
    memset(pools, 0, pool_count * sizeof *pools);
    pool_count = 0;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(reset);
}
