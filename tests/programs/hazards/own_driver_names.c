// A library that loads the driver by hand and keeps the driver's names: for a pointer, and for a stub of its own.
#include <dlfcn.h>
#include <stddef.h>

int (*cuInit)(unsigned flags);

int cuCtxSynchronize(void) {
    return 1234;
}

int start_driver(void) {
    if (cuInit) return -1;
    int stub_result = cuCtxSynchronize();
    cuInit = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");
    return stub_result + cuInit(0);
}
