// The little of NVML's interface that gpuwhy uses. A test holds it against nvml.h where that is installed.
#pragma once

enum nvml_result {
    NVML_OK = 0,
    NVML_NOT_SUPPORTED = 3,
    NVML_NO_PERMISSION = 4,
    NVML_TOO_SMALL = 7,
    NVML_NO_DRIVER = 9,
    NVML_GPU_LOST = 15,
    NVML_BLOCKED = 17,
    NVML_VERSION_MISMATCH = 18,
};

enum { NVML_TEXT_BYTES = 96 }; // enough for a name, a UUID or a version

struct nvml_memory {
    unsigned long long total, free, used;
};

struct nvml_memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};
#define NVML_MEMORY_VERSION_2 ((unsigned)sizeof(struct nvml_memory_v2) | 2U << 24)

struct nvml_utilization {
    unsigned gpu, memory;
};

// How an entry of a process list starts. The later versions of the call add fields.
struct nvml_process_entry {
    unsigned pid;
    unsigned long long bytes; // all ones when unknown
};
enum { NVML_ENTRY_V1_BYTES = 16, NVML_ENTRY_V2_BYTES = 24, NVML_ENTRY_MOST_BYTES = 32 };
