// An entry of the table of live objects. The table is in the process's own memory, where the supervisor reads it.
#pragma once
#include <stdint.h>

// Keys are unique within a space.
enum object_space {
    SPACE_DEVICE_POINTER = 1,
    SPACE_CUDA_HANDLE,
    SPACE_VIRTUAL_HANDLE,
    SPACE_VIRTUAL_MAPPING,
    SPACE_PINNED,
    SPACE_CAPTURE,
    SPACE_TENSOR,
    SPACE_JAX_BUFFER,
    SPACE_GL,
    SPACE_HEAP,
    SPACE_PYTHON_OBJECT,
    SPACE_MAPPING,
    SPACE_DESCRIPTOR,
    SPACE_PROCESS,
    SPACE_THREAD,
};

struct object {
    uint64_t key;
    int64_t bytes;
    uint64_t owner; // such as a context; 0 for none
    uint32_t site;
    uint16_t space;
    uint16_t holds; // references beyond the first
};
