// What the files of the fake libcuda.so.1 share.
#pragma once
#include "fake_cuda.h"
#include "machine.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

enum {
    INVALID_VALUE = 1,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ASSERT = 710,
    NOT_SUPPORTED = 801,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_INVALIDATED = 901,
};

// Everything that the driver hands out, device pointers included, is the address of one of these.
struct thing {
    struct thing *next, *context;
    int gpu, device; // NVML's index, and this process's ordinal
    int references;  // 0 once it is freed
    int64_t bytes;
    void *host;        // pinned memory
    uint64_t address;  // where virtual memory is mapped
    struct pool *pool; // of stream-ordered memory
    int64_t pooled_bytes;
};

struct thing *current_context(void);
int gpu_of(int device); // -1 when there is no such device

// Makes something in `context`, with which it is freed, or else on `device`.
int thing_make(void *out, struct thing *context, int device, uint64_t bytes);
int thing_release(void *handle);
struct thing *thing_where(bool (*test)(const struct thing *thing, const void *argument), const void *argument);

int device_at(const CUmemAllocationProp *where); // -1 for the host
void pool_take_back(const struct thing *memory);
void pools_shrink(bool even_below_threshold);

// Obeys FAKE_CUDA_FAIL and FAKE_CUDA_HANG.
int injected_error(const char *function, _Atomic long *calls);
// An error during a stream capture, which is spoilt, unless the thread is in the relaxed mode.
int unsafe_in_capture(void);

#define OR_RETURN(expression)        \
    do {                             \
        int failure = (expression);  \
        if (failure) return failure; \
    } while (0)

#define ENTER                  \
    static _Atomic long calls; \
    OR_RETURN(injected_error(__func__, &calls))
#define ENTER_CONTEXT \
    ENTER;            \
    OR_RETURN(current_context() ? 0 : INVALID_CONTEXT)
