// A program with a GPU path and a CPU path. Its argument says what it does when the GPU is refused, or instead of it.
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "fake_cuda.h"

static void compute_on_cpu(void) {
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do {
        clock_gettime(CLOCK_MONOTONIC, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < 3000);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (cuInit(0) != 0) { // INIT
        if (strcmp(mode, "compute") == 0) compute_on_cpu();
        return strcmp(mode, "give-up") == 0;
    }
    fake_start(0);
    CUdeviceptr memory;
    cuMemAlloc_v2(&memory, 64 << 20);
    if (strcmp(mode, "memory-only") == 0) {
        compute_on_cpu();
        return 0;
    }
    CUhandle kernel = NULL, module;
    if (strcmp(mode, "second-image") == 0) cuModuleLoadData(&module, "for another GPU");
    if (cuLibraryGetKernel(&kernel, NULL, "_Z5scalePf") != 0) return 0; // KERNEL
    for (int i = 0; i < 20; i++) fake_launch(kernel, 100, NULL);
    if (argc > 2) usleep((unsigned)atoi(argv[2]) * 1000);
    return 0;
}
