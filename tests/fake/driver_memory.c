// The fake driver's memory.
#include <stdlib.h>
#include <string.h>

#include "driver.h"

static int allocate(void *out, uint64_t bytes) {
    OR_RETURN(unsafe_in_capture());
    if (bytes > (uint64_t)gpu_free_bytes(current_context()->gpu)) pools_shrink(true);
    return bytes ? thing_make(out, current_context(), 0, bytes) : INVALID_VALUE;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
    ENTER_CONTEXT;
    OR_RETURN(unsafe_in_capture());
    if (free_bytes) *free_bytes = (size_t)gpu_free_bytes(current_context()->gpu);
    if (total_bytes) *total_bytes = (size_t)gpu_total_bytes();
    return 0;
}

// The first version has a 32-bit pointer, so a hook that took it for the second would read past it.
int cuMemAlloc(unsigned *pointer, unsigned bytes) {
    *pointer = bytes;
    return 0;
}

int cuMemAlloc_v2(CUdeviceptr *pointer, size_t bytes) {
    ENTER_CONTEXT;
    return allocate(pointer, bytes);
}

int cuMemAllocPitch_v2(CUdeviceptr *pointer, size_t *pitch, size_t width, size_t height, unsigned element) {
    ENTER_CONTEXT;
    *pitch = (width + 511) / 512 * 512;
    return allocate(pointer, *pitch * height);
}

int cuMemAllocManaged(CUdeviceptr *pointer, size_t bytes, unsigned flags) {
    ENTER_CONTEXT;
    return allocate(pointer, bytes);
}

int cuMemFree_v2(CUdeviceptr pointer) {
    ENTER;
    return pointer && thing_release((void *)pointer) ? INVALID_VALUE : 0;
}

int cuArray3DCreate_v2(CUhandle *array, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    ENTER_CONTEXT;
    if (!shape) return INVALID_VALUE;
    size_t elements = shape->width * (shape->height ? shape->height : 1) * (shape->depth ? shape->depth : 1);
    return allocate(array, elements * shape->channels * (shape->format == CU_AD_FORMAT_FLOAT ? 4 : 1));
}

int cuArrayCreate_v2(CUhandle *array, const CUDA_ARRAY_DESCRIPTOR *shape) {
    if (!shape) return INVALID_VALUE;
    return cuArray3DCreate_v2(
        array, &(CUDA_ARRAY3D_DESCRIPTOR){shape->width, shape->height, 0, shape->format, shape->channels, 0});
}

int cuArrayDestroy(CUhandle array) {
    return thing_release(array);
}

int device_at(const CUmemAllocationProp *where) {
    enum { LOCALITY_DOMAIN = 6 };
    if (where->location_type == LOCALITY_DOMAIN) return where->location_id & 0xff;
    return where->location_type == CU_MEM_LOCATION_TYPE_DEVICE ? where->location_id : -1;
}

int cuMemCreate(CUdeviceptr *handle, size_t bytes, const CUmemAllocationProp *where, uint64_t flags) {
    ENTER;
    if (!where) return INVALID_VALUE;
    return device_at(where) < 0 ? thing_make(handle, NULL, 0, 0) : thing_make(handle, NULL, device_at(where), bytes);
}

// What is imported stays charged to the process that made it.
int cuMemImportFromShareableHandle(CUdeviceptr *handle, void *shared, int type) {
    return thing_make(handle, NULL, 0, 0);
}

int cuIpcOpenMemHandle_v2(CUdeviceptr *pointer, CUipcMemHandle shared, unsigned flags) {
    ENTER_CONTEXT;
    bool came_whole = shared.bytes[0] && shared.bytes[0] == shared.bytes[sizeof shared.bytes - 1] && flags == 1;
    return came_whole ? thing_make(pointer, current_context(), 0, 0) : INVALID_VALUE;
}

int cuIpcCloseMemHandle(CUdeviceptr pointer) {
    return thing_release((void *)pointer);
}

int cuMemRelease(CUdeviceptr handle) {
    return thing_release((void *)handle);
}

// Any address but 0 may be mapped, and each handle once.
int cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUdeviceptr handle, uint64_t flags) {
    struct thing *memory = (struct thing *)handle;
    if (!memory || memory->address || !address) return INVALID_VALUE;
    memory->references++;
    memory->address = address;
    return 0;
}

static bool is_mapped_in(const struct thing *thing, const void *range) {
    const uint64_t *bounds = range;
    return thing->address && thing->address >= bounds[0] && thing->address < bounds[1];
}

int cuMemUnmap(CUdeviceptr address, size_t bytes) {
    const uint64_t range[] = {address, address + bytes};
    for (struct thing *memory; (memory = thing_where(is_mapped_in, range));) {
        memory->address = 0;
        thing_release(memory);
    }
    return 0;
}

int cuMemAllocHost_v2(void **pointer, size_t bytes) {
    ENTER_CONTEXT;
    struct thing *pinned;
    OR_RETURN(thing_make((void *)&pinned, current_context(), 0, 0));
    *pointer = pinned->host = malloc(bytes);
    if (!*pointer) return CUDA_ERROR_OUT_OF_MEMORY;
    memset(*pointer, 1, bytes); // pinned memory is resident
    return 0;
}

int cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags) {
    return cuMemAllocHost_v2(pointer, bytes);
}

static bool is_pinned_at(const struct thing *thing, const void *pointer) {
    return thing->host == pointer;
}

int cuMemFreeHost(void *pointer) {
    return pointer ? thing_release(thing_where(is_pinned_at, pointer)) : 0;
}
