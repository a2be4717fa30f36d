// Asks NVML about the GPUs. Any of these calls may hang on a sick GPU: go through nvml_watch.h.
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"
#include "probe/gpu/nvml_api.h"

enum { NVML_MOST_DEVICES = 64, NVML_MOST_INSTANCES = 32 };

struct gpu {
    bool is_readable, is_lost, is_exclusive, has_mig;
    bool shares_host_memory; // it has none of its own, and its total is the machine's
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
    bool has_worked;    // since nvml_read_work was last called
    uint32_t instances; // a bit for each of the reading's that it is on
};

struct gpu_memory {
    double total_bytes, used_bytes;
};

struct gpu_reading {
    enum nvml_result memory_result, processes_result;
    double used_bytes;                  // NAN when unknown
    LIST(struct gpu_process) processes; // each pid once, the largest first
    // MIG splits a GPU into instances, each with memory of its own. The mask and the array go by their ids.
    uint32_t readable_instances;
    struct gpu_memory instances[NVML_MOST_INSTANCES];
};

// The library stays loaded and initialised until gpuwhy exits. Call these from one thread.
void nvml_start(struct gpu_inventory *inventory);
// The clients of MPS are asked for if any other process is listed, as their server would be, or if `insists_on_mps`.
void nvml_read(int device, bool insists_on_mps, struct gpu_reading *reading);
bool nvml_read_work(int device, struct gpu_reading *reading); // for a fresh reading; false if NVML does not tell
double nvml_utilization(int device);                          // 0 to 1; NAN when unknown

// Each is from 0 to 1, and NAN when unknown.
struct gpu_speed {
    double too_hot, braked;               // whether that holds its clock down now
    double clock;                         // of its highest
    double multiprocessors, tensor_cores; // how much of them was at work since the last call
};

struct gpu_speed nvml_speed(int device, bool with_counters);

// Each is NAN when unknown, and the last three are 0 or 1.
struct gpu_health {
    double ecc_errors, remapped_rows, remap_pending, remap_failed, exclusive;
};

struct gpu_health nvml_health(int device);
double nvml_exclusive(int device);

struct gpu_xid {
    int device;
    int64_t code;
};

// Those that have come since the last call, on any device that a call has named by its bit.
size_t nvml_xids(uint64_t devices, struct gpu_xid *xids, size_t capacity);

// For the files of this folder, each of which has a table `nvml` of functions. Any may be missing from an old driver.
#define NVML_CALL(function, ...) (nvml.function ? nvml.function(__VA_ARGS__) : NVML_NOT_SUPPORTED)
void nvml_find_speed_functions(void *library);
void nvml_find_health_functions(void *library);
void *nvml_handle(int device);

const char *nvml_explain(enum nvml_result result);
