// Every way to get memory from the driver.
#include "preload/cuda/hook.h"

#define MEMORY(what, size, ...) \
    ((struct creation){.kind = what, .space = SPACE_DEVICE_POINTER, .bytes = (size), __VA_ARGS__})
#define ALLOCATES(name, arity, creation) CUDA_HOOK(name, arity, , cuda_created(call, result, a, creation))

static uint64_t pitched_bytes(int result, word pitch, word width, word height) {
    return (result == CU_OK && pitch ? *(size_t *)pitch : width) * height;
}

ALLOCATES(cuMemAlloc_v2, 2, MEMORY(SITE_ALLOCATION, b))
ALLOCATES(cuMemAllocPitch_v2, 5, MEMORY(SITE_ALLOCATION, pitched_bytes(result, b, c, d)))
ALLOCATES(cuMemAllocManaged, 3, MEMORY(SITE_MANAGED, b))
DESTROYS(cuMemFree_v2, 1, SPACE_DEVICE_POINTER)

// Stream-ordered memory. During a capture these calls only add a node to the graph, and allocate nothing.

static void allocated_in_stream(const char *call, int result, word out, word bytes, word stream, bool per_thread) {
    int capturing = 0;
    if (result == CU_OK && per_thread) DRIVER_CALL(cuStreamIsCapturing_ptsz, stream, &capturing);
    if (result == CU_OK && !per_thread && stream) DRIVER_CALL(cuStreamIsCapturing, stream, &capturing);
    if (!capturing) cuda_created(call, result, out, MEMORY(SITE_STREAM_ORDERED, bytes, .outlives_context = true));
}

CUDA_HOOK(cuMemAllocAsync, 3, , allocated_in_stream(call, result, a, b, c, false))
CUDA_HOOK(cuMemAllocAsync_ptsz, 3, , allocated_in_stream(call, result, a, b, c, true))
CUDA_HOOK(cuMemAllocFromPoolAsync, 4, , allocated_in_stream(call, result, a, b, d, false))
CUDA_HOOK(cuMemAllocFromPoolAsync_ptsz, 4, , allocated_in_stream(call, result, a, b, d, true))
DESTROYS(cuMemFreeAsync, 2, SPACE_DEVICE_POINTER)
DESTROYS(cuMemFreeAsync_ptsz, 2, SPACE_DEVICE_POINTER)

// Arrays. The driver pads them, so these sizes are lower bounds.

static uint64_t bits_per_element(int format, uint64_t channels) {
    static const struct {
        int first, last, bits;
        bool per_channel;
    } FORMATS[] = {
        {0x02, 0x02, 16, true}, {0x09, 0x09, 16, true}, {0x10, 0x10, 16, true}, {0x03, 0x03, 32, true},
        {0x0a, 0x0a, 32, true}, {0x20, 0x20, 32, true}, {0xc3, 0xc5, 16, true}, {0xc9, 0xcb, 16, true},
        {0x91, 0x92, 4, false}, {0x97, 0x98, 4, false}, {0x93, 0x9e, 8, false}, // compressed blocks
    };
    for (size_t i = 0; i < sizeof FORMATS / sizeof *FORMATS; i++)
        if (format >= FORMATS[i].first && format <= FORMATS[i].last)
            return (uint64_t)FORMATS[i].bits * (FORMATS[i].per_channel ? channels : 1);
    return 8 * channels;
}

static uint64_t extent(size_t size, unsigned level) {
    return size >> level ? size >> level : 1;
}

static struct creation array_of(const struct cu_array3d_descriptor *shape, unsigned levels) {
    struct creation array = {.kind = SITE_ARRAY, .space = SPACE_CUDA_HANDLE};
    if (!shape || (shape->flags & (CU_ARRAY_SPARSE | CU_ARRAY_DEFERRED))) return array; // backed by cuMemCreate
    bool layered = shape->flags & (CU_ARRAY_LAYERED | CU_ARRAY_CUBEMAP);
    for (unsigned level = 0; level == 0 || (level < levels && level < 32); level++)
        array.bytes += extent(shape->width, level) * extent(shape->height, level) *
                       extent(shape->depth, layered ? 0 : level) * bits_per_element(shape->format, shape->channels) / 8;
    return array;
}

static struct creation flat_array_of(const struct cu_array_descriptor *flat) {
    if (!flat) return array_of(NULL, 1);
    return array_of(&(struct cu_array3d_descriptor){flat->width, flat->height, 0, flat->format, flat->channels, 0}, 1);
}

ALLOCATES(cuArrayCreate_v2, 2, flat_array_of((void *)b))
ALLOCATES(cuArray3DCreate_v2, 2, array_of((void *)b, 1))
ALLOCATES(cuMipmappedArrayCreate, 3, array_of((void *)b, (unsigned)c))
DESTROYS(cuArrayDestroy, 1, SPACE_CUDA_HANDLE)
DESTROYS(cuMipmappedArrayDestroy, 1, SPACE_CUDA_HANDLE)

// Virtual memory lives until its handle is released and its last mapping is gone, in either order.

static struct creation physical_memory(word bytes, const struct cu_allocation_properties *properties) {
    bool on_device = properties && properties->location_type == CU_LOCATION_DEVICE;
    return (struct creation){.kind = on_device ? SITE_VIRTUAL : SITE_PINNED,
                             .space = SPACE_VIRTUAL_HANDLE,
                             .bytes = bytes,
                             .outlives_context = true,
                             .has_device = true,
                             .device = on_device ? properties->location_id : -1};
}

// A mapping has no site. Its owner is the handle, inverted so that it cannot be taken for a context.
static void mapped(const char *call, int result, word address, word bytes, word handle) {
    cuda_check(call, result);
    if (result != CU_OK || !hook_enter()) return;
    if (object_add((struct object){address, (int64_t)bytes, ~handle, 0, SPACE_VIRTUAL_MAPPING, 0}))
        object_hold(SPACE_VIRTUAL_HANDLE, handle);
    hook_leave();
}

static void unmapping(word address, word bytes) {
    if (!hook_enter()) return;
    struct object mapping;
    for (word at = address; at - address < bytes && object_remove(SPACE_VIRTUAL_MAPPING, at, &mapping);
         at += (word)mapping.bytes)
        object_remove(SPACE_VIRTUAL_HANDLE, ~mapping.owner, NULL);
    hook_leave();
}

static void handle_retained(int result, word out) {
    if (result != CU_OK || !out || !hook_enter()) return;
    object_hold(SPACE_VIRTUAL_HANDLE, *(word *)out);
    hook_leave();
}

ALLOCATES(cuMemCreate, 4, physical_memory(b, (void *)c))
CUDA_HOOK(cuMemMap, 5, , mapped(call, result, a, b, d))
CUDA_HOOK(cuMemUnmap, 2, unmapping(a, b), cuda_check(call, result))
CUDA_HOOK(cuMemRetainAllocationHandle, 2, , handle_retained(result, a))
DESTROYS(cuMemRelease, 1, SPACE_VIRTUAL_HANDLE)

// Pinned host memory.

#define PINNED(size) \
    ((struct creation){.kind = SITE_PINNED, .space = SPACE_PINNED, .bytes = (size), .has_device = true, .device = -1})

ALLOCATES(cuMemAllocHost_v2, 2, PINNED(b))
ALLOCATES(cuMemHostAlloc, 3, PINNED(b))
CUDA_HOOK(cuMemHostRegister_v2, 3, , cuda_created(call, result, (word)&a, PINNED(b)))
DESTROYS(cuMemFreeHost, 1, SPACE_PINNED)
DESTROYS(cuMemHostUnregister, 1, SPACE_PINNED)
