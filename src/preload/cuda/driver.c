// How programs find and start the driver, and which devices it shows them.
#include <stdlib.h>
#include <string.h>

#include "preload/cuda/hook.h"

const struct hook_family cuda_driver = {.libraries = {"libcuda.so.1", "libcuda.so"}};

static _Atomic bool devices_described, start_reported;

static void list_variables(const char *const *names, char *text, size_t size) {
    char *end = text;
    *end = '\0';
    for (; *names; names++) {
        const char *value = getenv(*names);
        if (value && strlen(*names) + strlen(value) + 3 <= size - (size_t)(end - text))
            end = stpcpy(stpcpy(stpcpy(stpcpy(end, *names), "="), value), "\n");
    }
}

void cuda_allocator_settings(char *text, size_t size) {
    static const char *const NAMES[] = {"PYTORCH_CUDA_ALLOC_CONF",
                                        "PYTORCH_ALLOC_CONF",
                                        "PYTORCH_NO_CUDA_MEMORY_CACHING",
                                        "XLA_PYTHON_CLIENT_PREALLOCATE",
                                        "XLA_PYTHON_CLIENT_MEM_FRACTION",
                                        "XLA_CLIENT_MEM_FRACTION",
                                        "XLA_PYTHON_CLIENT_ALLOCATOR",
                                        "TF_FORCE_GPU_ALLOW_GROWTH",
                                        "TF_GPU_ALLOCATOR",
                                        "CUPY_GPU_MEMORY_LIMIT",
                                        "CUDA_LAUNCH_BLOCKING",
                                        NULL};
    list_variables(NAMES, text, size);
}

void cuda_describe_devices(void) {
    int count = 0;
    if (devices_described || DRIVER_CALL(cuDeviceGetCount, &count) != CU_OK) return;
    for (int ordinal = 0; ordinal < count && ordinal < WIRE_DEVICES; ordinal++) {
        struct wire_device *device = &session_memory->devices[ordinal];
        size_t total = 0;
        if (DRIVER_CALL(cuDeviceTotalMem_v2, &total, ordinal) == CU_OK) device->total_bytes = (int64_t)total;
        // The first version names the whole GPU even under MIG, as NVML's device list does.
        device->has_uuid = DRIVER_CALL(cuDeviceGetUuid, device->uuid, ordinal) == CU_OK ||
                           DRIVER_CALL(cuDeviceGetUuid_v2, device->uuid, ordinal) == CU_OK;
    }
    char settings[512];
    cuda_allocator_settings(settings, sizeof settings);
    report_fact("gpu.allocator_settings", settings);
    devices_described = true;
}

int cuda_current_device(void) {
    int device = -1;
    cuda_describe_devices();
    return DRIVER_CALL(cuCtxGetDevice, &device) == CU_OK ? device : -1;
}

word cuda_current_context(void) {
    word context = 0;
    return DRIVER_CALL(cuCtxGetCurrent, &context) == CU_OK ? context : 0;
}

// The environment is read now, as programs change it before they start the driver.
static void report_start(const char *call, int result) {
    static const char *const NAMES[] = {"CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", NULL};
    if (!hook_enter()) return;
    if (result == CU_OK) cuda_describe_devices();
    if (!atomic_exchange(&start_reported, true)) {
        char text[512];
        list_variables(NAMES, text, sizeof text);
        uint32_t site = site_here(SITE_CALL, -1, BOTH_STACKS);
        report_event(&(struct event){
            .kind = "cuda-init", .name = call, .text = text, .site = site, .device = -1, .code = result});
    }
    hook_leave();
}

static void wrap_address(int result, word name, word out) {
    void **function = (void **)out;
    if (result == CU_OK && function) *function = hook_wrap_version(&cuda_driver, (const char *)name, *function);
}

CUDA_HOOK(cuInit, 1, , report_start(call, result))
CUDA_HOOK(cuGetProcAddress, 4, , wrap_address(result, a, b))
CUDA_HOOK(cuGetProcAddress_v2, 5, , wrap_address(result, a, b))

static void reset(void) {
    devices_described = start_reported = false;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(reset);
}
