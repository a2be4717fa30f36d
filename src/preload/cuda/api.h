// The little of cuda.h that the hooks rely on. A test holds it against the real header where that is installed.
#pragma once
#include <stddef.h>
#include <stdint.h>

enum {
    CU_OK = 0,
    CU_OUT_OF_MEMORY = 2,
    CU_DEINITIALIZED = 4,
    CU_NO_DEVICE = 100,
    CU_NOT_FOUND = 500,
    CU_NOT_READY = 600,
    CU_ASSERT = 710,
    CU_CAPTURE_WRONG_THREAD = 908,
};

enum { CU_CAPTURE_RELAXED = 2, CU_LAST_SPECIAL_STREAM = 2, CU_ALLOCATION_MANAGED = 2 };
enum { CU_POOL_RELEASE_THRESHOLD = 4, CU_POOL_RESERVED = 5 };
enum { CU_LOCATION_DEVICE = 1, CU_LOCATION_HOST = 2, CU_LOCATION_LAST_HOST = 4, CU_LOCATION_DOMAIN = 6 };

struct cu_launch_config {
    unsigned grid[3], block[3], shared_bytes;
    uintptr_t stream;
};

struct cu_location { // CUmemLocation
    int type;
    union {
        int id;
        unsigned char domain_device;
    };
};

struct cu_array_descriptor { // CUDA_ARRAY_DESCRIPTOR
    size_t width, height;
    int format;
    unsigned channels;
};

struct cu_array3d_descriptor { // CUDA_ARRAY3D_DESCRIPTOR
    size_t width, height, depth;
    int format;
    unsigned channels, flags;
};

enum { CU_ARRAY_LAYERED = 0x01, CU_ARRAY_CUBEMAP = 0x04, CU_ARRAY_SPARSE = 0x40, CU_ARRAY_DEFERRED = 0x80 };

struct cu_allocation_properties { // the start of CUmemAllocationProp and of CUmemPoolProps
    int type, handle_types;
    struct cu_location location;
};

struct cu_ipc_handle { // CUipcMemHandle
    char bytes[64];
};
