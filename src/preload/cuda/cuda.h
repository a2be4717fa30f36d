// What other hooks need of the CUDA ones.
#pragma once
#include "preload/core/events.h"
#include "preload/core/steps.h"

static inline void count_launch(uint64_t kernel, uint64_t stream) {
    struct wire_slot *slot = session_slot();
    if (!slot) return;
    uint64_t number = (uint64_t)atomic_fetch_add_explicit(&slot->launches, 1, memory_order_relaxed);
    slot->recent_launches[number % WIRE_LAUNCHES] = (struct wire_launch){kernel, stream, steps_note_launch(kernel)};
}

// The rest go between hook_enter and hook_leave.

// The ordinal of the calling thread's device, or -1.
int cuda_current_device(void);
// Sends an out-of-memory event, with the stack, the holdings, the allocators' settings and the device's free memory
// added. The caller gives kind, name, device and bytes, and code and target if it has them.
void cuda_report_oom(struct event event);
