// Stands in for the driver and libc10 with functions that do nothing, so that only the hooks are timed.
#include <stdint.h>

static uintptr_t last_handle;

int cuLaunchKernel(void) {
    return 0;
}

int cuStreamSynchronize(void) {
    return 0;
}

int cuEventCreate(uintptr_t *event) {
    *event = ++last_handle;
    return 0;
}

int cuEventDestroy_v2(void) {
    return 0;
}

int cuCtxGetDevice(int *device) {
    *device = 0;
    return 0;
}

int cuCtxGetCurrent(uintptr_t *context) {
    *context = 1;
    return 0;
}

int cuDeviceGetCount(int *count) {
    *count = 0;
    return 0;
}

void report_block(void) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

void report_block(void) {}
