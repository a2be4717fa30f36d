// Failed driver calls, with the state of the GPU at that instant.
#include <string.h>

#include "preload/core/index.h"
#include "preload/core/last_look.h"
#include "preload/cuda/hook.h"

static void ask_free_memory(struct event *event) {
    // The failure may surface on a thread that has another device current, or none.
    bool elsewhere = event->device != cuda_current_device();
    word context = elsewhere ? cuda_primary_context(event->device) : 0;
    if (elsewhere && (!context || DRIVER_CALL(cuCtxPushCurrent_v2, context) != CU_OK)) return;
    size_t free_bytes = 0, total_bytes = 0;
    if (RELAXED_CALL(cuMemGetInfo_v2, &free_bytes, &total_bytes) == CU_OK) {
        event->free_bytes = (int64_t)free_bytes;
        event->total_bytes = (int64_t)total_bytes;
    }
    if (elsewhere) DRIVER_CALL(cuCtxPopCurrent_v2, &context);
}

void cuda_report_oom(struct event event) {
    char settings[512];
    cuda_allocator_settings(settings, sizeof settings);
    event.text = settings;
    if (!event.site) event.site = site_here(SITE_CALL, -1, BOTH_STACKS);
    event.with_holdings = true;
    ask_free_memory(&event);
    report_event(&event);
    last_look_arm();
}

// After a fatal error every call fails alike, so each call reports each code once. A kernel that is missing is reported
// once for each site, or a library's harmless try would hide the program's own failure.
static bool is_new_error(const char *call, int result, const char *kernel) {
    uint64_t site = kernel ? site_here(SITE_CALL, -1, BOTH_STACKS | OFTEN_SEEN) : 0;
    uint64_t hash = mix(mix(SEED_CUDA_ERROR, (uint64_t)call), site << 32 | (uint32_t)result);
    tables_lock();
    bool is_new = !index_get(hash);
    if (is_new) index_put(hash, 1);
    tables_unlock();
    return is_new;
}

void cuda_report_failure(const char *call, int result, int device, uint64_t bytes, const char *kernel) {
    bool routine = result == CU_OK || result == CU_DEINITIALIZED || result == CU_NOT_FOUND || result == CU_NOT_READY;
    if (routine || !hook_enter()) return;
    struct event event = {.name = call, .bytes = bytes};
    event.device = device == CURRENT_DEVICE ? cuda_current_device() : device;
    if (result == CU_OUT_OF_MEMORY && device != -1) { // without a device, it is host memory that ran out
        event.kind = "gpu-oom";
        cuda_report_oom(event);
    } else if (is_new_error(call, result, kernel)) {
        if (result == CU_ASSERT && !session_memory->at_device_assert.bytes)
            memcpy(&session_memory->at_device_assert, &session_memory->standard_error, sizeof(struct wire_stderr));
        event.kind = "cuda-error";
        event.code = result;
        event.text = kernel;
        event.site = site_here(SITE_CALL, -1, BOTH_STACKS);
        report_event(&event);
    }
    hook_leave();
}
