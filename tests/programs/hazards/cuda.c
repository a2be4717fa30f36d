// Look-ups of the driver's functions, and calls that a careless hook would break.
#include "hazard.h"

static const char *file_of(void *function) {
    Dl_info module;
    return function && dladdr(function, &module) ? strrchr(module.dli_fname, '/') : "nothing";
}

// These have the driver's prefix, or begin with a hook's whole name.
int cudnnCreate(void) {
    return 11;
}

int cuInitialise(void) {
    return 12;
}

SCENARIO(similar_names_are_left_alone) {
    printf("%d %d\n", dlsym(RTLD_DEFAULT, "cudnnCreate") == cudnnCreate,
           dlsym(RTLD_DEFAULT, "cuInitialise") == cuInitialise);
}

SCENARIO(null_out_pointers) {
    void *function;
    assert(!fake_start(0));
    printf("%d\n", cuMemAlloc_v2(NULL, 10));
    printf("%d\n", cuStreamCreate(NULL, 0));
    printf("%d\n", cuArrayCreate_v2(&function, NULL));
    printf("%d\n", cuMemCreate(NULL, 10, NULL, 0));
    printf("%d\n", cuCtxCreate_v2(NULL, 0, 0));
    printf("%d\n", cuGetProcAddress_v2("cuInit", NULL, 13000, 0, NULL));
    printf("%d\n", cuGetProcAddress_v2(NULL, &function, 13000, 0, NULL));
    printf("%d\n", cuGetProcAddress_v2("cuInit", &function, 13000, 0, NULL));
    printf("%d\n", cuMemFree_v2(0));
}

SCENARIO(unknown_versions_pass_through) {
    void *function;
    int status;
    cuGetProcAddress_v2("cuMemAlloc", &function, 2000, 0, &status);
    printf("%d %s\n", status, file_of(function));
    cuGetProcAddress_v2("cuGraphClone", &function, 13000, 0, &status); // hooked, but not in this driver
    printf("%d %s\n", status, file_of(function));
}

SCENARIO(look_up_finds_itself) {
    __typeof__(&cuGetProcAddress_v2) look_up = cuGetProcAddress_v2;
    for (int i = 0; i < 3; i++) assert(!look_up("cuGetProcAddress", (void **)&look_up, 13000, 0, NULL));
    int (*start)(unsigned);
    assert(!look_up("cuInit", (void **)&start, 13000, 0, NULL));
    printf("%d\n", start(0));
}

SCENARIO(capture_is_not_spoilt) {
    CUhandle stream, event, graph;
    CUdeviceptr pointer;
    assert(!fake_start(0) && !cuStreamCreate(&stream, 0) && !cuStreamBeginCapture_v2(stream, 0));
    printf("%d\n", cuEventCreate(&event, 0) + cuMemAllocAsync(&pointer, 100, stream) + fake_launch(NULL, 0, stream));
    printf("%d\n", cuMemCreate(&pointer, SIZE_MAX / 4, &(CUmemAllocationProp){1, 0, 1, 0, {0}}, 0));
    printf("%d\n", cuStreamEndCapture(stream, &graph));
}
