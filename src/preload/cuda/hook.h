// What the files of CUDA hooks share.
#pragma once
#include "preload/core/hooks.h"
#include "preload/core/objects.h"
#include "preload/core/sites.h"
#include "preload/cuda/api.h"
#include "preload/cuda/cuda.h"
#include "preload/cuda/waits.h"

extern const struct hook_family cuda_driver;

// Every argument of the hooked calls is an integer or a pointer, and travels in a register or stack slot of its own.
// So a hook needs only their number to pass them on untouched. They are named a, b, c and so on.
typedef uintptr_t word;
#define PARAMETERS_0 void
#define PARAMETERS_1 word a
#define PARAMETERS_2 PARAMETERS_1, word b
#define PARAMETERS_3 PARAMETERS_2, word c
#define PARAMETERS_4 PARAMETERS_3, word d
#define PARAMETERS_5 PARAMETERS_4, word e
#define PARAMETERS_6 PARAMETERS_5, word f
#define PARAMETERS_8 PARAMETERS_6, word g, word h
#define PARAMETERS_9 PARAMETERS_8, word i
#define PARAMETERS_10 PARAMETERS_9, word j
#define PARAMETERS_11 PARAMETERS_10, word k
#define ARGUMENTS_0
#define ARGUMENTS_1 a
#define ARGUMENTS_2 a, b
#define ARGUMENTS_3 a, b, c
#define ARGUMENTS_4 a, b, c, d
#define ARGUMENTS_5 a, b, c, d, e
#define ARGUMENTS_6 a, b, c, d, e, f
#define ARGUMENTS_8 a, b, c, d, e, f, g, h
#define ARGUMENTS_9 ARGUMENTS_8, i
#define ARGUMENTS_10 ARGUMENTS_9, j
#define ARGUMENTS_11 ARGUMENTS_10, k

// A hook that runs `before`, then the driver's function, then `after`, which sees `call` (the name) and `result`.
#define CUDA_HOOK(name, arity, before, after)                     \
    HOOK(cuda_driver, int, name, (PARAMETERS_##arity)) {          \
        __attribute__((unused)) static const char call[] = #name; \
        __typeof__(&hook_##name) real = REAL(name);               \
        if (!real) return CU_NO_DEVICE;                           \
        before;                                                   \
        int result = real(ARGUMENTS_##arity);                     \
        after;                                                    \
        return result;                                            \
    }

// Calls a driver function for our own purposes, unhooked. A missing one gives CU_NOT_FOUND.
#define DRIVER_CALL(name, ...)                                               \
    ({                                                                       \
        static struct hook entry = {#name, &cuda_driver, NULL, NULL, false}; \
        int (*function)() = (int (*)())hook_real(&entry);                    \
        function ? function(__VA_ARGS__) : CU_NOT_FOUND;                     \
    })

// For a question of our own, in the mode in which no call can spoil a stream capture.
#define RELAXED_CALL(name, ...)                                                           \
    ({                                                                                    \
        int mode = CU_CAPTURE_RELAXED;                                                    \
        bool is_relaxed = DRIVER_CALL(cuThreadExchangeStreamCaptureMode, &mode) == CU_OK; \
        int answer = DRIVER_CALL(name, __VA_ARGS__);                                      \
        if (is_relaxed) DRIVER_CALL(cuThreadExchangeStreamCaptureMode, &mode);            \
        answer;                                                                           \
    })

// These go between hook_enter and hook_leave.
word cuda_current_context(void);
word cuda_primary_context(int device); // 0 unless it is active
void cuda_describe_devices(void);
void cuda_allocator_settings(char *text, size_t size);

// These enter by themselves.

// Reports a failure, if `result` is one. `bytes` is the size asked for, and `kernel` may be NULL.
void cuda_report_failure(const char *call, int result, int device, uint64_t bytes, const char *kernel);
enum { CURRENT_DEVICE = -2 };

static inline void cuda_check(const char *call, int result) {
    if (__builtin_expect(result != CU_OK, 0)) cuda_report_failure(call, result, CURRENT_DEVICE, 0, NULL);
}

// After a call that makes something and stores its handle through `out`.
struct creation {
    enum site_kind kind;
    enum object_space space;
    uint64_t bytes;
    bool outlives_context;
    bool has_device; // else it is on the current one
    int device;
    const void *pool; // the stream-ordered one that it is from
};
void cuda_created(const char *call, int result, word out, struct creation creation);

// Around a call that frees something. The object is put back if the call fails.
struct object cuda_destroying(enum object_space space, word handle);
void cuda_destroyed(const char *call, int result, struct object object);

// The ordinal of a location's device; -1 for the host, and CURRENT_DEVICE if it names neither.
int cuda_device_at(struct cu_location location);

// captures.c
bool cuda_is_capturing(void); // on any stream of the process
void cuda_stream_ends(word stream);

// pools.c
void cuda_pool_takes_back(struct object freed);
// After a call in which the driver may have shrunk its pools: a wait, or a request that needed their memory.
void cuda_pools_may_have_shrunk(bool even_below_threshold);
void cuda_pools_lose_context(void);

// For a call that is followed only to see it block or fail.
#define MAY_BLOCK(name, arity) CUDA_HOOK(name, arity, BEGIN_CALL, cuda_call_ends(waiter); cuda_check(call, result))
#define MAY_FAIL(name, arity) CUDA_HOOK(name, arity, , cuda_check(call, result))

// Freeing waits for the work that is in flight.
#define DESTROYS(name, arity, space)                                                                             \
    CUDA_HOOK(name, arity, struct object object = cuda_destroying(space, a); BEGIN_WAIT, cuda_call_ends(waiter); \
              cuda_destroyed(call, result, object))
