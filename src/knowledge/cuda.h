// What is known of NVIDIA's driver and libraries. Their frames are in frameworks/nvidia.c.
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "knowledge/fault.h"
#include "schema/site_kinds.h"

#define DRIVER_LIBRARY "libcuda.so"
#define RUNTIME_LIBRARY "libcudart"
#define CUDA_THREAD_PREFIX "cuda" // of the names of the driver's own threads

// The classes of the driver's results. One result may be in several.
enum {
    CUDA_STICKY = 1 << 0,       // the process can make no further use of CUDA
    CUDA_REFUSAL = 1 << 1,      // of one launch or copy; libraries provoke these, and survive them
    CUDA_MEMORY_FAULT = 1 << 2, // a bad address, or the failed launch that stands for one
    CUDA_NO_MEMORY = 1 << 3,
    CUDA_NO_DEVICE = 1 << 4,
    CUDA_STUB = 1 << 5,         // the library that was loaded is only for linking
    CUDA_BAD_CODE = 1 << 6,     // GPU code that the GPU or the driver cannot take
    CUDA_VERSION = 1 << 7,      // the driver does not go with the program; the next three are kinds of this
    CUDA_NEW_PTX = 1 << 8,      // it cannot compile the program's code
    CUDA_NEW_CALL = 1 << 9,     // it lacks one call
    CUDA_MISMATCH = 1 << 10,    // its library does not go with its kernel module
    CUDA_UNAVAILABLE = 1 << 11, // there is a GPU, but the process may not use it now
    CUDA_ASSERT = 1 << 12,
    CUDA_HARDWARE = 1 << 13,
    CUDA_NO_KERNEL = 1 << 14, // a fatal error that comes from outside the process
};

// NULL unless the result is in one of these classes. Its fix may be NULL.
const struct fault *cuda_fault(int64_t result, unsigned classes);
extern const struct fault NO_PINNED_MEMORY;
const char *cuda_result_meaning(int64_t result);
bool cuda_call_does_work(const char *call); // a launch or a copy
bool cuda_call_launches(const char *call);
bool cuda_call_loads_code(const char *call);
bool kernel_is_collective(const char *kernel);
bool kernel_is_from_library(const char *kernel); // by its mangled name

int cuda_version_number(const char *text); // 1208 for "12.8"; 0 for NULL
int driver_needed_for(int cuda_version);   // the oldest driver series; 0 when unknown

// The latest toolkits to drop the GPUs below a compute capability, and to add those from one on.
struct toolkit_change {
    int version, compute_capability;
};
extern const struct toolkit_change GPUS_DROPPED, GPUS_ADDED;

// A library whose handles own GPU memory.
struct gpu_handle {
    const char *library, *plural, *release;
};

const struct gpu_handle *gpu_handle_of(const char *library); // NULL for none
bool is_gpu_vendor_library(const char *library);
// The first library named in the text that the GPU cannot be used without; NULL for none.
const char *needed_gpu_library(const char *text);
// Whether one of these libraries gives the GPU work that passes no hook.
bool has_unhooked_gpu_library(const char *libraries);
bool is_software_renderer(const char *renderer);

struct gpu_kind {
    const char *cause;
    const char *plural;
    const char *release; // the call that frees one
    double many;         // healthy programs seldom add this many, one after another, until they end; 0 for no limit
    double usual_bytes;  // only to share measured growth out between kinds of object
};

const struct gpu_kind *gpu_kind(enum site_kind kind); // all zeros for a kind that is not on the GPU
