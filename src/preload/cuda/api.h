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
};

enum { CU_LOCATION_DEVICE = 1, CU_CAPTURE_RELAXED = 2 };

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

struct cu_allocation_properties { // the start of CUmemAllocationProp
    int type, handle_types;
    int location_type, location_id;
};
