// The driver functions that the fake has, under their exported names, for test programs that need no CUDA toolkit.
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef unsigned long long CUdeviceptr;
typedef void *CUhandle; // a context, stream, event, graph, module, function or array

typedef struct {
    size_t width, height;
    int format;
    unsigned channels;
} CUDA_ARRAY_DESCRIPTOR;

typedef struct {
    size_t width, height, depth;
    int format;
    unsigned channels, flags;
} CUDA_ARRAY3D_DESCRIPTOR;

typedef struct {
    int type, handle_types, location_type, location_id;
    uint64_t rest[2];
} CUmemAllocationProp;

typedef struct {
    char bytes[64];
} CUipcMemHandle;

enum { CUDA_ERROR_OUT_OF_MEMORY = 2, CU_AD_FORMAT_FLOAT = 0x20, CU_MEM_LOCATION_TYPE_DEVICE = 1 };
enum { CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM = 2 };

#define LAUNCH_PARAMETERS                                                                                            \
    (CUhandle function, unsigned microseconds, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
     unsigned block_z, unsigned shared_bytes, CUhandle stream, void **arguments, void **extra)

// X(name given to cuGetProcAddress, suffix of the exported name, first version of CUDA with it, parameters)
// clang-format off
#define CUDA_FUNCTIONS(X) \
    X(cuInit, , 2000, (unsigned flags)) \
    X(cuDriverGetVersion, , 2020, (int *version)) \
    X(cuGetProcAddress, , 11030, (const char *name, void **function, int version, uint64_t flags)) \
    X(cuGetProcAddress, _v2, 12000, (const char *name, void **function, int version, uint64_t flags, int *status)) \
    X(cuDeviceGetCount, , 2000, (int *count)) \
    X(cuDeviceGet, , 2000, (int *device, int ordinal)) \
    X(cuDeviceGetUuid, , 9020, (void *uuid, int device)) \
    X(cuDeviceTotalMem, _v2, 3020, (size_t *bytes, int device)) \
    X(cuCtxCreate, _v2, 3020, (CUhandle *context, unsigned flags, int device)) \
    X(cuCtxCreate, _v3, 11040, (CUhandle *context, void *affinities, int count, unsigned flags, int device)) \
    X(cuCtxCreate, _v4, 12050, (CUhandle *context, void *options, unsigned flags, int device)) \
    X(cuCtxDestroy, _v2, 4000, (CUhandle context)) \
    X(cuCtxAttach, , 2000, (CUhandle *context, unsigned flags)) \
    X(cuCtxDetach, , 2000, (CUhandle context)) \
    X(cuGreenCtxCreate, , 12040, (CUhandle *green, void *resources, int device, unsigned flags)) \
    X(cuGreenCtxDestroy, , 12040, (CUhandle green)) \
    X(cuGreenCtxStreamCreate, , 12050, (CUhandle *stream, CUhandle green, unsigned flags, int priority)) \
    X(cuCtxGetCurrent, , 4000, (CUhandle *context)) \
    X(cuCtxSetCurrent, , 4000, (CUhandle context)) \
    X(cuCtxPushCurrent, _v2, 4000, (CUhandle context)) \
    X(cuCtxPopCurrent, _v2, 4000, (CUhandle *context)) \
    X(cuCtxGetDevice, , 2000, (int *device)) \
    X(cuDevicePrimaryCtxRetain, , 7000, (CUhandle *context, int device)) \
    X(cuDevicePrimaryCtxRelease, _v2, 11000, (int device)) \
    X(cuDevicePrimaryCtxReset, _v2, 11000, (int device)) \
    X(cuDevicePrimaryCtxGetState, , 7000, (int device, unsigned *flags, int *active)) \
    X(cuMemGetInfo, _v2, 3020, (size_t *free_bytes, size_t *total_bytes)) \
    X(cuMemAlloc, , 2000, (unsigned *pointer, unsigned bytes)) \
    X(cuMemAlloc, _v2, 3020, (CUdeviceptr *pointer, size_t bytes)) \
    X(cuMemAllocPitch, _v2, 3020, (CUdeviceptr *pointer, size_t *pitch, size_t width, size_t height, unsigned element)) \
    X(cuMemAllocManaged, , 6000, (CUdeviceptr *pointer, size_t bytes, unsigned flags)) \
    X(cuMemFree, _v2, 3020, (CUdeviceptr pointer)) \
    X(cuMemAllocAsync, , 11020, (CUdeviceptr *pointer, size_t bytes, CUhandle stream)) \
    X(cuMemAllocAsync, _ptsz, 11020, (CUdeviceptr *pointer, size_t bytes, CUhandle stream)) \
    X(cuMemFreeAsync, , 11020, (CUdeviceptr pointer, CUhandle stream)) \
    X(cuMemFreeAsync, _ptsz, 11020, (CUdeviceptr pointer, CUhandle stream)) \
    X(cuMemAllocFromPoolAsync, , 11020, (CUdeviceptr *pointer, size_t bytes, CUhandle pool, CUhandle stream)) \
    X(cuDeviceGetDefaultMemPool, , 11020, (CUhandle *pool, int device)) \
    X(cuDeviceGetMemPool, , 11020, (CUhandle *pool, int device)) \
    X(cuMemPoolCreate, , 11020, (CUhandle *pool, const CUmemAllocationProp *where)) \
    X(cuMemPoolDestroy, , 11020, (CUhandle pool)) \
    X(cuMemPoolGetAttribute, , 11020, (CUhandle pool, int attribute, void *value)) \
    X(cuMemPoolSetAttribute, , 11020, (CUhandle pool, int attribute, void *value)) \
    X(cuMemPoolTrimTo, , 11020, (CUhandle pool, size_t bytes)) \
    X(cuMemImportFromShareableHandle, , 10020, (CUdeviceptr *handle, void *shared, int type)) \
    X(cuIpcOpenMemHandle, _v2, 11000, (CUdeviceptr *pointer, CUipcMemHandle shared, unsigned flags)) \
    X(cuIpcCloseMemHandle, , 4010, (CUdeviceptr pointer)) \
    X(cuArrayCreate, _v2, 3020, (CUhandle *array, const CUDA_ARRAY_DESCRIPTOR *shape)) \
    X(cuArray3DCreate, _v2, 3020, (CUhandle *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)) \
    X(cuArrayDestroy, , 2000, (CUhandle array)) \
    X(cuMemCreate, , 10020, (CUdeviceptr *handle, size_t bytes, const CUmemAllocationProp *where, uint64_t flags)) \
    X(cuMemRelease, , 10020, (CUdeviceptr handle)) \
    X(cuMemMap, , 10020, (CUdeviceptr address, size_t bytes, size_t offset, CUdeviceptr handle, uint64_t flags)) \
    X(cuMemUnmap, , 10020, (CUdeviceptr address, size_t bytes)) \
    X(cuMemAllocHost, _v2, 3020, (void **pointer, size_t bytes)) \
    X(cuMemHostAlloc, , 2020, (void **pointer, size_t bytes, unsigned flags)) \
    X(cuMemFreeHost, , 2000, (void *pointer)) \
    X(cuStreamCreate, , 2000, (CUhandle *stream, unsigned flags)) \
    X(cuStreamCreateWithPriority, , 5050, (CUhandle *stream, unsigned flags, int priority)) \
    X(cuStreamDestroy, _v2, 4000, (CUhandle stream)) \
    X(cuStreamBeginCapture, _v2, 10010, (CUhandle stream, int mode)) \
    X(cuStreamBeginCaptureToGraph, , 12030, (CUhandle stream, CUhandle graph, void *nodes, void *edges, size_t count, int mode)) \
    X(cuStreamGetDevice, , 12080, (CUhandle stream, int *device)) \
    X(cuStreamEndCapture, , 10000, (CUhandle stream, CUhandle *graph)) \
    X(cuStreamIsCapturing, , 10000, (CUhandle stream, int *status)) \
    X(cuThreadExchangeStreamCaptureMode, , 10010, (int *mode)) \
    X(cuEventCreate, , 2000, (CUhandle *event, unsigned flags)) \
    X(cuEventDestroy, _v2, 4000, (CUhandle event)) \
    X(cuGraphCreate, , 10000, (CUhandle *graph, unsigned flags)) \
    X(cuGraphDestroy, , 10000, (CUhandle graph)) \
    X(cuGraphInstantiateWithFlags, , 11040, (CUhandle *executable, CUhandle graph, uint64_t flags)) \
    X(cuGraphExecDestroy, , 10000, (CUhandle executable)) \
    X(cuGraphLaunch, , 10000, (CUhandle executable, CUhandle stream)) \
    X(cuModuleLoadData, , 2000, (CUhandle *module, const void *image)) \
    X(cuLinkAddData, _v2, 6050, (CUhandle link, int type, void *data, size_t bytes, const char *name, unsigned count, void *options, void *values)) \
    X(cuModuleUnload, , 2000, (CUhandle module)) \
    X(cuModuleGetFunction, , 2000, (CUhandle *function, CUhandle module, const char *name)) \
    X(cuLibraryGetKernel, , 12000, (CUhandle *kernel, CUhandle library, const char *name)) \
    X(cuLaunchKernel, , 4000, LAUNCH_PARAMETERS) \
    X(cuLaunchKernel, _ptsz, 7000, LAUNCH_PARAMETERS) \
    X(cuCtxSynchronize, , 2000, (void)) \
    X(cuStreamSynchronize, , 2000, (CUhandle stream)) \
    X(cuStreamSynchronize, _ptsz, 7000, (CUhandle stream)) \
    X(cuEventSynchronize, , 2000, (CUhandle event)) \
    X(cuEventQuery, , 2000, (CUhandle event)) \
    X(cuEventRecord, , 2000, (CUhandle event, CUhandle stream)) \
    X(cuStreamQuery, , 2000, (CUhandle stream)) \
    X(cuStreamWaitEvent, , 3020, (CUhandle stream, CUhandle event, unsigned flags)) \
    X(cuMemcpyPeer, , 4000, (CUdeviceptr to, CUhandle there, CUdeviceptr from, CUhandle here, size_t bytes)) \
    X(cuMemsetD16, _v2, 3020, (CUdeviceptr to, unsigned short value, size_t count)) \
    X(cuMemcpyHtoD, _v2, 3020, (CUdeviceptr to, const void *from, size_t bytes)) \
    X(cuMemcpyDtoH, _v2, 3020, (void *to, CUdeviceptr from, size_t bytes))
// clang-format on

#ifdef __cplusplus
extern "C" {
#endif
#define X(name, suffix, version, parameters) __attribute__((visibility("default"))) int name##suffix parameters;
CUDA_FUNCTIONS(X)
#undef X

// Makes the device's primary context current. Like all the functions, it returns 0 or an error.
static inline int fake_start(int device) {
    CUhandle context;
    int result = cuInit(0);
    if (!result) result = cuDevicePrimaryCtxRetain(&context, device);
    return result ? result : cuCtxSetCurrent(context);
}

// A kernel keeps the fake GPU busy for as many microseconds as its grid is wide.
static inline int fake_launch(CUhandle function, unsigned microseconds, CUhandle stream) {
    return cuLaunchKernel(function, microseconds, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
}
#ifdef __cplusplus
}
#endif
