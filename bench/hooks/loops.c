// Loops of hooked calls, for Python to call from under a realistic stack.
#include <stddef.h>
#include <stdint.h>

int cuLaunchKernel(void *, int, int, int, int, int, int, int, void *, void *, void *);
int cuStreamSynchronize(void *);
int cuEventCreate(void **, int);
int cuEventDestroy_v2(void *);
void report_block(uintptr_t block, int64_t bytes, size_t allocated, size_t reserved,
                  int device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

enum { CUDA_DEVICE_0 = 1 };

void launch(int count) {
    for (int i = 0; i < count; i++) cuLaunchKernel(&count, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

void synchronize(int count) {
    for (int i = 0; i < count; i++) cuStreamSynchronize(NULL);
}

void tensor(int count) {
    for (int i = 0; i < count; i++) {
        uintptr_t block = 512 * (uintptr_t)(1 + i % 1000);
        report_block(block, 512, 512, 512, CUDA_DEVICE_0);
        report_block(block, -512, 0, 512, CUDA_DEVICE_0);
    }
}

void keep_tensors(int count) {
    for (int i = 1; i <= count; i++) report_block(512 * (uintptr_t)i, 512, 512, 512, CUDA_DEVICE_0);
}

void event(int count) {
    for (int i = 0; i < count; i++) {
        void *handle;
        cuEventCreate(&handle, 0);
        cuEventDestroy_v2(handle);
    }
}
