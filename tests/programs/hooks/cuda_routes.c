// Makes two of everything and frees one, through functions found by the route that its argument names.
#include <assert.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "fake_cuda.h"

static struct {
#define X(name, suffix, version, parameters) __typeof__(&name##suffix) name##suffix;
    CUDA_FUNCTIONS(X)
#undef X
} cu;

#ifdef LINKED
static void find_functions(const char *route) {
    (void)route;
#define X(name, suffix, version, parameters) cu.name##suffix = name##suffix;
    CUDA_FUNCTIONS(X)
}
#else
static void *find(const char *route, const char *name, const char *exported, int version) {
    void *driver = dlopen("libcuda.so.1", strcmp(route, "default") ? RTLD_NOW : RTLD_NOW | RTLD_GLOBAL), *found = NULL;
    if (!strcmp(route, "dlsym")) return dlsym(driver, exported);
    if (!strcmp(route, "default")) return dlsym(RTLD_DEFAULT, exported);
    // Like the CUDA runtime: one dlsym, and then the look-up function is asked for itself.
    __typeof__(&cuGetProcAddress_v2) look_up = dlsym(driver, "cuGetProcAddress_v2");
    assert(!look_up("cuGetProcAddress", (void **)&look_up, strcmp(route, "address-11") ? 12000 : 11030, 0, NULL));
    uint64_t flags = strstr(exported, "_ptsz") ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0;
    assert(!look_up(name, &found, version, flags, NULL));
    return found;
}

static void find_functions(const char *route) {
#define X(name, suffix, version, parameters) cu.name##suffix = find(route, #name, #name #suffix, version);
    CUDA_FUNCTIONS(X)
}
#endif

#define OK(call) assert((cu.call) == 0)

static void make_everything(bool keeps) {
    CUdeviceptr pointer;
    CUhandle handle, graph;
    size_t pitch;
    OK(cuMemAlloc_v2(&pointer, 1000)); // allocation 1000
    if (!keeps) OK(cuMemFree_v2(pointer));
    OK(cuMemAllocPitch_v2(&pointer, &pitch, 500, 10, 4)); // allocation 5120
    if (!keeps) OK(cuMemFree_v2(pointer));
    OK(cuMemAllocManaged(&pointer, 2000, 1)); // managed 2000
    if (!keeps) OK(cuMemFree_v2(pointer));
    OK(cuMemAllocAsync(&pointer, 3000, NULL)); // stream-ordered 3000
    if (!keeps) OK(cuMemFreeAsync(pointer, NULL));
    OK(cuMemAllocAsync_ptsz(&pointer, 4000, NULL)); // stream-ordered 4000
    if (!keeps) OK(cuMemFreeAsync_ptsz(pointer, NULL));
    OK(cuArrayCreate_v2(&handle, &(CUDA_ARRAY_DESCRIPTOR){10, 20, CU_AD_FORMAT_FLOAT, 2})); // array 1600
    if (!keeps) OK(cuArrayDestroy(handle));
    OK(cuArray3DCreate_v2(&handle, &(CUDA_ARRAY3D_DESCRIPTOR){2, 3, 4, CU_AD_FORMAT_FLOAT, 1, 0})); // array 96
    if (!keeps) OK(cuArrayDestroy(handle));

    CUmemAllocationProp on_device = {1, 0, CU_MEM_LOCATION_TYPE_DEVICE, 0, {0}};
    OK(cuMemCreate(&pointer, 1 << 21, &on_device, 0)); // virtual 2097152
    OK(cuMemMap(1 << 30, 1 << 21, 0, pointer, 0));
    OK(cuMemRelease(pointer)); // the mapping keeps it
    if (!keeps) OK(cuMemUnmap(1 << 30, 1 << 21));
    OK(cuMemHostAlloc(&handle, 6000, 0)); // pinned 6000
    if (!keeps) OK(cuMemFreeHost(handle));

    OK(cuStreamCreate(&handle, 0)); // stream 0
    if (!keeps) OK(cuStreamDestroy_v2(handle));
    OK(cuStreamCreateWithPriority(&handle, 0, 0)); // stream 0
    if (!keeps) OK(cuStreamDestroy_v2(handle));
    OK(cuEventCreate(&handle, 0)); // event 0
    if (!keeps) OK(cuEventDestroy_v2(handle));
    OK(cuGraphCreate(&graph, 0));                       // graph 0
    OK(cuGraphInstantiateWithFlags(&handle, graph, 0)); // graph 0
    OK(cuGraphLaunch(handle, NULL));
    if (!keeps) OK(cuGraphExecDestroy(handle));
    if (!keeps) OK(cuGraphDestroy(graph));
    OK(cuModuleLoadData(&handle, "")); // module 0
    if (!keeps) OK(cuModuleUnload(handle));
    OK(cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    OK(cuLaunchKernel_ptsz(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    OK(cuStreamSynchronize_ptsz(NULL));
}

int main(int argc, char **argv) {
    CUhandle context;
    find_functions(argv[argc - 1]);
    OK(cuInit(0));
    OK(cuCtxCreate_v4(&context, NULL, 0, 0)); // context 0
    make_everything(false);
    make_everything(true);

    unsigned narrow[2] = {0, 77}; // a version that has no hook is passed through
    OK(cuMemAlloc(narrow, 5));
    assert(narrow[0] == 5 && narrow[1] == 77);
    puts("done");
}
