// Inside PyTorch's pool. Its allocator reports every block to the profiler through two functions of libc10, whether or
// not a profiler is on. They run under the allocator's mutex, so nothing here may wait for the GIL.
#include "preload/core/hooks.h"
#include "preload/core/objects.h"
#include "preload/core/sites.h"
#include "preload/core/steps.h"
#include "preload/cuda/cuda.h"

static const struct hook_family libc10 = {.libraries = {"libc10.so"}};

// c10::Device, which is passed in one register.
struct torch_device {
    int8_t type, index;
};
enum { TORCH_CUDA = 1 };

static struct counter allocated_bytes[WIRE_DEVICES], reserved_bytes[WIRE_DEVICES];

static void note_block(void *block, int64_t bytes, size_t allocated, size_t reserved, struct torch_device device) {
    if (device.type != TORCH_CUDA || device.index < 0 || device.index >= WIRE_DEVICES || !hook_enter()) return;
    int ordinal = (unsigned char)device.index;
    if (bytes > 0) {
        object_expect(SPACE_TENSOR, (uint64_t)block);
        uint32_t site = site_here(SITE_TENSOR, ordinal, PYTHON_STACK);
        object_add((struct object){.key = (uint64_t)block, .bytes = bytes, .site = site, .space = SPACE_TENSOR});
        steps_note_tensor(site);
    } else {
        object_remove(SPACE_TENSOR, (uint64_t)block, NULL);
    }
    if (!reserved_bytes[ordinal].name) { // the allocator's mutex is per device, so this cannot race
        allocated_bytes[ordinal] = (struct counter){.name = "pytorch.allocated", .device = ordinal};
        reserved_bytes[ordinal] = (struct counter){.name = "pytorch.reserved", .device = ordinal};
    }
    counter_set(&allocated_bytes[ordinal], (int64_t)allocated);
    counter_set(&reserved_bytes[ordinal], (int64_t)reserved);
    hook_leave();
}

static void note_failure(int64_t bytes, size_t allocated, size_t reserved, struct torch_device device) {
    if (device.type != TORCH_CUDA || !hook_enter()) return;
    cuda_report_oom((struct event){.kind = "pool-oom",
                                   .name = "pytorch",
                                   .device = device.index,
                                   .bytes = (uint64_t)bytes,
                                   .code = (int64_t)allocated,
                                   .target = (int64_t)reserved});
    hook_leave();
}

#define BLOCK_HOOK(name)                                                                                \
    HOOK(libc10, void, name,                                                                            \
         (void *block, int64_t bytes, size_t allocated, size_t reserved, struct torch_device device)) { \
        __typeof__(&hook_##name) real = REAL(name);                                                     \
        note_block(block, bytes, allocated, reserved, device);                                          \
        if (real) real(block, bytes, allocated, reserved, device);                                      \
    }

#define FAILURE_HOOK(name)                                                                                     \
    HOOK(libc10, void, name, (int64_t bytes, size_t allocated, size_t reserved, struct torch_device device)) { \
        __typeof__(&hook_##name) real = REAL(name);                                                            \
        note_failure(bytes, allocated, reserved, device);                                                      \
        if (real) real(bytes, allocated, reserved, device);                                                    \
    }

// c10::reportMemoryUsageToProfiler and c10::reportOutOfMemoryToProfiler, as of PyTorch 2, then as of 1.13.
BLOCK_HOOK(_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE)
FAILURE_HOOK(_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE)
BLOCK_HOOK(_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE)
FAILURE_HOOK(_ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE)
