// stream_leak [STEPS]: a simulation that makes a CUDA stream for every step and never destroys it. Its work buffer is
// never freed either, but that is harmless: it does not grow.
//
// It opens the driver itself and carries its kernel as PTX, so that it builds without the CUDA toolkit.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char KERNEL[] = ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry advance() { ret; }\n";

static void *driver;

static void *driver_function(const char *name) {
    void *function = driver ? dlsym(driver, name) : NULL;
    if (function) return function;
    fprintf(stderr, "no CUDA driver with %s\n", name);
    exit(1);
}

static void check(const char *name, int status) {
    if (status == 0) return;
    fprintf(stderr, "%s failed with error %d\n", name, status);
    exit(1);
}

#define CALL(name, types, ...) check(#name, ((int(*) types)driver_function(#name))(__VA_ARGS__))

static void simulate_step(void *kernel) {
    void *stream;
    CALL(cuStreamCreate, (void **, unsigned), &stream, 0);
    CALL(cuLaunchKernel, (void *, int, int, int, int, int, int, int, void *, void **, void **), kernel, 1, 1, 1, 32, 1,
         1, 0, stream, NULL, NULL);
    CALL(cuStreamSynchronize, (void *), stream);
}

int main(int argc, char **argv) {
    long steps = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;
    int device;
    void *context, *module, *kernel;
    unsigned long long work_buffer;

    driver = dlopen("libcuda.so.1", RTLD_NOW);
    CALL(cuInit, (unsigned), 0);
    CALL(cuDeviceGet, (int *, int), &device, 0);
    if (steps == 0) return 0;

    CALL(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
    CALL(cuCtxSetCurrent, (void *), context);
    CALL(cuModuleLoadData, (void **, const void *), &module, KERNEL);
    CALL(cuModuleGetFunction, (void **, void *, const char *), &kernel, module, "advance");
    CALL(cuMemAlloc_v2, (unsigned long long *, size_t), &work_buffer, 256 << 20);
    for (long step = 0; step < steps; step++) {
        simulate_step(kernel);
        usleep(6000);
    }
    printf("simulated %ld steps\n", steps);
    return 0;
}
