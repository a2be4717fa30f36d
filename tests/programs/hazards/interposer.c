// The user's own preloaded library, which finds what it wraps by RTLD_NEXT.
#include <dlfcn.h>
#include <stdio.h>

#include "fake_cuda.h"

int cuMemAlloc_v2(CUdeviceptr *pointer, size_t bytes) {
    printf("interposed on %zu bytes\n", bytes);
    return ((__typeof__(&cuMemAlloc_v2))dlsym(RTLD_NEXT, "cuMemAlloc_v2"))(pointer, bytes);
}

void *malloc(size_t bytes) {
    static void *(*next)(size_t);
    if (!next) next = dlsym(RTLD_NEXT, "malloc");
    if (bytes == 4 << 20) puts("interposed on malloc");
    return next(bytes);
}
