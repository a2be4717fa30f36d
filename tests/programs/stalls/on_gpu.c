// Hangs or starves the fake GPU in the way that the first argument names, which also marks the line at fault.
#include <string.h>
#include <time.h>

#include "fake_cuda.h"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void launch_and_wait(const char *name) {
    CUhandle module, kernel;
    cuModuleLoadData(&module, "image");
    cuModuleGetFunction(&kernel, module, name);
    fake_launch(kernel, 600000000, NULL);
    cuCtxSynchronize(); // kernel
}

static void queue_behind_a_hung_kernel(const char *how, CUdeviceptr values) {
    fake_launch(NULL, 600000000, NULL);
    if (strcmp(how, "upload") == 0) cuMemcpyHtoD_v2(values, how, 1);               // upload
    while (!cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL)) continue; // launch
}

int main(int argc, char **argv) {
    CUdeviceptr values;
    if (argc < 2 || fake_start(0) || cuMemAlloc_v2(&values, 1 << 20)) return 2;
    if (strcmp(argv[1], "kernel") == 0) launch_and_wait(argv[2]);
    if (strcmp(argv[1], "behind") == 0) queue_behind_a_hung_kernel(argv[2], values);
    if (strcmp(argv[1], "full_queue") == 0) {
        for (int i = 0; i < 1030; i++) fake_launch(NULL, 600000, NULL);
        return 0;
    }
    volatile double sum = 0;
    for (double start = now(); now() - start < 5.6;) {
        fake_launch(NULL, 1, NULL);
        if (strcmp(argv[1], "small_waits") == 0)
            for (int i = 0; i < 10; i++) cuCtxSynchronize(); // small_waits
        else
            for (int i = 0; i < 10000000; i++) sum += i; // host_work
    }
    return 0;
}
