// The ways to get memory from the driver, other than from its pools.
#include "preload/cuda/hook.h"

#define MEMORY(what, size, ...) \
    ((struct creation){.kind = what, .space = SPACE_DEVICE_POINTER, .bytes = (size), __VA_ARGS__})
#define ALLOCATES(name, arity, creation) \
    CUDA_HOOK(name, arity, BEGIN_CALL, cuda_call_ends(waiter); allocated(call, result, a, creation))

// The driver takes idle memory back from its pools when another request needs it.
static void allocated(const char *call, int result, word out, struct creation creation) {
    if ((creation.kind == SITE_ALLOCATION || creation.kind == SITE_VIRTUAL) && cuda_is_capturing())
        creation.kind = SITE_CAPTURED;
    cuda_pools_may_have_shrunk(true);
    cuda_created(call, result, out, creation);
}

static uint64_t pitched_bytes(int result, word pitch, word width, word height) {
    return (result == CU_OK && pitch ? *(size_t *)pitch : width) * height;
}

ALLOCATES(cuMemAlloc_v2, 2, MEMORY(SITE_ALLOCATION, b))
ALLOCATES(cuMemAllocPitch_v2, 5, MEMORY(SITE_ALLOCATION, pitched_bytes(result, b, c, d)))
ALLOCATES(cuMemAllocManaged, 3, MEMORY(SITE_MANAGED, b))
DESTROYS(cuMemFree_v2, 1, SPACE_DEVICE_POINTER)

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

int cuda_device_at(struct cu_location location) {
    if (location.type == CU_LOCATION_DEVICE) return location.id;
    if (location.type == CU_LOCATION_DOMAIN) return location.domain_device;
    return location.type >= CU_LOCATION_HOST && location.type <= CU_LOCATION_LAST_HOST ? -1 : CURRENT_DEVICE;
}

static struct creation physical_memory(word bytes, const struct cu_allocation_properties *properties) {
    int device = properties ? cuda_device_at(properties->location) : CURRENT_DEVICE;
    return (struct creation){.kind = device == -1 ? SITE_PINNED : SITE_VIRTUAL,
                             .space = SPACE_VIRTUAL_HANDLE,
                             .bytes = bytes,
                             .outlives_context = true,
                             .has_device = device != CURRENT_DEVICE,
                             .device = device};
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

// An import keeps alive memory that another process or interface made. Its bytes are that one's, so it is only counted.

#define IMPORTS(name, arity, where, outlives) \
    CUDA_HOOK(name, arity, ,                  \
              cuda_created(call, result, a, (struct creation){SITE_IMPORT, where, .outlives_context = (outlives)}))

IMPORTS(cuMemImportFromShareableHandle, 3, SPACE_VIRTUAL_HANDLE, true)
IMPORTS(cuMemPoolImportPointer, 3, SPACE_DEVICE_POINTER, true)
IMPORTS(cuImportExternalMemory, 2, SPACE_CUDA_HANDLE, false)
DESTROYS(cuDestroyExternalMemory, 1, SPACE_CUDA_HANDLE)
DESTROYS(cuIpcCloseMemHandle, 1, SPACE_DEVICE_POINTER)

// The one hooked call that takes a structure by value.
HOOK(cuda_driver, int, cuIpcOpenMemHandle_v2, (word out, struct cu_ipc_handle handle, word flags)) {
    __typeof__(&hook_cuIpcOpenMemHandle_v2) real = REAL(cuIpcOpenMemHandle_v2);
    if (!real) return CU_NO_DEVICE;
    int result = real(out, handle, flags);
    cuda_created("cuIpcOpenMemHandle_v2", result, out,
                 (struct creation){.kind = SITE_IMPORT, .space = SPACE_DEVICE_POINTER});
    return result;
}

// Pinned host memory.

#define PINNED(size) \
    ((struct creation){.kind = SITE_PINNED, .space = SPACE_PINNED, .bytes = (size), .has_device = true, .device = -1})

ALLOCATES(cuMemAllocHost_v2, 2, PINNED(b))
ALLOCATES(cuMemHostAlloc, 3, PINNED(b))
CUDA_HOOK(cuMemHostRegister_v2, 3, , cuda_created(call, result, (word)&a, PINNED(b)))
DESTROYS(cuMemFreeHost, 1, SPACE_PINNED)
DESTROYS(cuMemHostUnregister, 1, SPACE_PINNED)
