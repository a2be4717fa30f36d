// Asks NVML about the GPUs. Any of these calls may hang on a sick GPU: go through nvml_watch.h.
#pragma once
#include <stdbool.h>

#include "base/alloc.h"
#include "probe/gpu/nvml_api.h"

enum { NVML_MOST_DEVICES = 64 };

struct gpu {
    bool is_readable, has_mig;
    char uuid[NVML_TEXT_BYTES], name[NVML_TEXT_BYTES];
    double total_bytes, reserved_bytes; // NAN when unknown
    int compute_capability;             // 0 when unknown
};

struct gpu_inventory {
    const char *problem; // why NVML cannot be used; NULL if it can
    char driver[NVML_TEXT_BYTES];
    int cuda_version; // 13000 for 13.0; 0 when unknown
    int count;
    struct gpu gpus[NVML_MOST_DEVICES];
};

struct gpu_process {
    int pid;
    double bytes; // NAN when unknown
    bool is_graphics;
};

struct gpu_reading {
    enum nvml_result memory_result, processes_result;
    double used_bytes;                  // NAN when unknown
    LIST(struct gpu_process) processes; // each pid once, the largest first
};

// The library stays loaded and initialised until gpuwhy exits. Call these from one thread.
void nvml_start(struct gpu_inventory *inventory);
void nvml_read(int device, struct gpu_reading *reading);
double nvml_utilization(int device); // 0 to 1; NAN when unknown

const char *nvml_explain(enum nvml_result result);
