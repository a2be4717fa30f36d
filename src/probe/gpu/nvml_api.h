// The little of NVML's interface that gpuwhy uses. A test holds it against nvml.h where that is installed.
#pragma once

enum nvml_result {
    NVML_OK = 0,
    NVML_NOT_SUPPORTED = 3,
    NVML_NO_PERMISSION = 4,
    NVML_NOT_FOUND = 6,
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

struct nvml_process_use {
    unsigned pid;
    unsigned long long time;                            // in microseconds since the epoch
    unsigned multiprocessors, memory, encoder, decoder; // percentages
};

enum { NVML_SM_CLOCK = 1, NVML_HARDWARE_SLOWDOWN = 0x8, NVML_TOO_HOT = 0x20 | 0x40, NVML_POWER_BRAKE = 0x80 };
enum { NVML_METRICS_VERSION = 1, NVML_SM_ACTIVITY = 2, NVML_TENSOR_ACTIVITY = 5 };

enum { NVML_UNCORRECTED = 1, NVML_SINCE_DRIVER_LOAD = 0, NVML_EXCLUSIVE_PROCESS = 3, NVML_XID_EVENT = 0x8 };

struct nvml_event {
    void *device;
    unsigned long long type, data;
    unsigned instances[2];
};

// The array grows with each release, so this one has room to spare.
struct nvml_metrics {
    unsigned version, count;
    void *earlier, *later;
    struct nvml_metric {
        unsigned id;
        enum nvml_result result;
        double value;
        char *names[3];
    } metrics[1024];
};

// How an entry of a process list starts. The later versions of the call add fields.
struct nvml_process_entry {
    unsigned pid;
    unsigned long long bytes; // all ones when unknown
};
enum { NVML_ENTRY_V1_BYTES = 16, NVML_ENTRY_V2_BYTES = 24, NVML_ENTRY_MOST_BYTES = 32 };
