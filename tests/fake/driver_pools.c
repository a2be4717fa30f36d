// The fake driver's stream-ordered memory. A pool keeps what is freed until a wait finds it above its threshold.
#include <pthread.h>
#include <stdlib.h>

#include "driver.h"

enum { MOST_POOLS = 256, RELEASE_THRESHOLD = 4, RESERVED = 5, GRANULE = 32 << 20 };

static struct pool {
    int device; // -1 for the host
    int64_t reserved, used;
    uint64_t threshold;
    bool is_destroyed;
} pools[MOST_POOLS]; // the devices' own come first
static int pool_count = MAX_GPUS;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool resize(struct pool *pool, int64_t bytes) {
    bytes = (bytes + GRANULE - 1) / GRANULE * GRANULE;
    if (pool->device >= 0 && bytes != pool->reserved && !gpu_take(gpu_of(pool->device), bytes - pool->reserved))
        return false;
    pool->reserved = bytes;
    return true;
}

static void trim(struct pool *pool, uint64_t kept) {
    pthread_mutex_lock(&lock);
    if ((uint64_t)pool->reserved > kept) resize(pool, (int64_t)kept > pool->used ? (int64_t)kept : pool->used);
    pthread_mutex_unlock(&lock);
}

void pools_shrink(bool even_below_threshold) {
    for (int i = 0; i < pool_count; i++) trim(&pools[i], even_below_threshold ? 0 : pools[i].threshold);
}

void pool_take_back(const struct thing *memory) {
    pthread_mutex_lock(&lock);
    memory->pool->used -= memory->pooled_bytes;
    pthread_mutex_unlock(&lock);
}

int cuDeviceGetDefaultMemPool(CUhandle *pool, int device) {
    if (gpu_of(device) < 0) return INVALID_DEVICE;
    pools[device].device = device;
    *pool = &pools[device];
    return 0;
}

int cuDeviceGetMemPool(CUhandle *pool, int device) {
    return cuDeviceGetDefaultMemPool(pool, device);
}

int cuMemPoolCreate(CUhandle *pool, const CUmemAllocationProp *where) {
    if (!where || pool_count == MOST_POOLS) return INVALID_VALUE;
    pools[pool_count].device = device_at(where);
    *pool = &pools[pool_count++];
    return 0;
}

int cuMemPoolTrimTo(CUhandle pool, size_t bytes) {
    trim(pool, bytes);
    return 0;
}

int cuMemPoolDestroy(CUhandle handle) {
    struct pool *pool = handle;
    pool->is_destroyed = true;
    pool->threshold = 0;
    return cuMemPoolTrimTo(pool, 0);
}

// NVIDIA does not say whether this is safe during a capture, so here it is not.
int cuMemPoolGetAttribute(CUhandle handle, int attribute, void *value) {
    const struct pool *pool = handle;
    if (pool->is_destroyed) abort();
    OR_RETURN(unsafe_in_capture());
    *(int64_t *)value = attribute == RESERVED ? pool->reserved : pool->used;
    return 0;
}

int cuMemPoolSetAttribute(CUhandle pool, int attribute, void *value) {
    if (attribute == RELEASE_THRESHOLD) ((struct pool *)pool)->threshold = *(uint64_t *)value;
    return 0;
}

int cuMemAllocFromPoolAsync(CUdeviceptr *pointer, size_t bytes, CUhandle handle, CUhandle stream) {
    ENTER_CONTEXT;
    struct pool *pool = handle;
    int is_capturing;
    cuStreamIsCapturing(stream, &is_capturing);
    if (bytes > INT64_MAX / 2) return CUDA_ERROR_OUT_OF_MEMORY;
    int64_t taken = is_capturing ? 0 : (int64_t)bytes;
    pthread_mutex_lock(&lock);
    bool fits = pool->used + taken <= pool->reserved || resize(pool, pool->used + taken);
    if (fits) pool->used += taken;
    pthread_mutex_unlock(&lock);
    OR_RETURN(fits ? thing_make(pointer, NULL, 0, 0) : CUDA_ERROR_OUT_OF_MEMORY);
    struct thing *memory = (struct thing *)*pointer;
    memory->pool = pool;
    memory->pooled_bytes = taken;
    return 0;
}

int cuMemAllocAsync(CUdeviceptr *pointer, size_t bytes, CUhandle stream) {
    ENTER_CONTEXT;
    int device;
    CUhandle pool;
    cuStreamGetDevice(stream, &device);
    OR_RETURN(cuDeviceGetMemPool(&pool, device));
    return cuMemAllocFromPoolAsync(pointer, bytes, pool, stream);
}

int cuMemAllocAsync_ptsz(CUdeviceptr *pointer, size_t bytes, CUhandle stream) {
    return cuMemAllocAsync(pointer, bytes, stream);
}

int cuMemFreeAsync(CUdeviceptr pointer, CUhandle stream) {
    return cuMemFree_v2(pointer);
}

int cuMemFreeAsync_ptsz(CUdeviceptr pointer, CUhandle stream) {
    return cuMemFree_v2(pointer);
}
