// A GPU's own reports of its errors.
#include <dlfcn.h>
#include <math.h>

#include "probe/gpu/nvml.h"

static struct {
    enum nvml_result (*ecc_errors)(void *device, int type, int counter, unsigned long long *count);
    enum nvml_result (*remapped_rows)(void *device, unsigned *corrected, unsigned *uncorrected, unsigned *is_pending,
                                      unsigned *has_failed);
    enum nvml_result (*compute_mode)(void *device, int *mode);
    enum nvml_result (*new_set)(void **set);
    enum nvml_result (*subscribe)(void *device, unsigned long long types, void *set);
    enum nvml_result (*next_event)(void *set, struct nvml_event *event, unsigned milliseconds);
    void *set;
    uint64_t tried, subscribed; // a bit for each device
} nvml;

void nvml_find_health_functions(void *library) {
    nvml.ecc_errors = dlsym(library, "nvmlDeviceGetTotalEccErrors");
    nvml.remapped_rows = dlsym(library, "nvmlDeviceGetRemappedRows");
    nvml.compute_mode = dlsym(library, "nvmlDeviceGetComputeMode");
    nvml.new_set = dlsym(library, "nvmlEventSetCreate");
    nvml.subscribe = dlsym(library, "nvmlDeviceRegisterEvents");
    nvml.next_event = dlsym(library, "nvmlEventSetWait_v2");
}

double nvml_exclusive(int device) {
    int mode = 0;
    return NVML_CALL(compute_mode, nvml_handle(device), &mode) == NVML_OK ? (double)(mode == NVML_EXCLUSIVE_PROCESS)
                                                                          : NAN;
}

struct gpu_health nvml_health(int device) {
    struct gpu_health health = {NAN, NAN, NAN, NAN, nvml_exclusive(device)};
    void *handle = nvml_handle(device);
    unsigned long long errors = 0;
    unsigned corrected = 0, uncorrected = 0, is_pending = 0, has_failed = 0;
    if (NVML_CALL(ecc_errors, handle, NVML_UNCORRECTED, NVML_SINCE_DRIVER_LOAD, &errors) == NVML_OK)
        health.ecc_errors = (double)errors;
    if (NVML_CALL(remapped_rows, handle, &corrected, &uncorrected, &is_pending, &has_failed) == NVML_OK) {
        health.remapped_rows = uncorrected;
        health.remap_pending = is_pending != 0;
        health.remap_failed = has_failed != 0;
    }
    return health;
}

static void subscribe(int device) {
    if (nvml.tried >> device & 1) return;
    nvml.tried |= 1ULL << device;
    if ((nvml.set || NVML_CALL(new_set, &nvml.set) == NVML_OK) &&
        NVML_CALL(subscribe, nvml_handle(device), NVML_XID_EVENT, nvml.set) == NVML_OK)
        nvml.subscribed |= 1ULL << device;
}

size_t nvml_xids(uint64_t devices, struct gpu_xid *xids, size_t capacity) {
    for (int i = 0; i < NVML_MOST_DEVICES; i++)
        if (devices >> i & 1) subscribe(i);
    size_t count = 0;
    struct nvml_event event;
    for (size_t seen = 0; nvml.subscribed && seen < capacity && NVML_CALL(next_event, nvml.set, &event, 0) == NVML_OK;
         seen++)
        for (int i = 0; i < NVML_MOST_DEVICES; i++)
            if (event.type == NVML_XID_EVENT && nvml.subscribed >> i & 1 && event.device == nvml_handle(i))
                xids[count++] = (struct gpu_xid){i, (int64_t)event.data};
    return count;
}
