// Which launches are known to have ended well. A later fault comes from one of the others.
#pragma once
#include "preload/cuda/hook.h"

extern THREAD_LOCAL char own_default_stream;

static inline word stream_key(word stream) {
    if (stream == CU_LAST_SPECIAL_STREAM) return (word)&own_default_stream;
    return stream > CU_LAST_SPECIAL_STREAM ? stream : 0;
}

static inline word stream_key_ptsz(word stream) {
    return stream_key(stream ? stream : CU_LAST_SPECIAL_STREAM);
}

// Read it before the call, as other threads may launch meanwhile.
static inline int64_t launches_so_far(void) {
    struct wire_slot *slot = session_slot();
    return slot ? atomic_load_explicit(&slot->launches, memory_order_relaxed) : 0;
}

void context_has_finished(int64_t launches);
void stream_has_finished(word key, int64_t launches);
void event_was_recorded(word event, word key, int64_t launches);
void event_has_finished(word event);

// A hook for a call whose success shows that work has ended. `finished` may use `launches`.
#define PROVES(name, arity, before, after, finished)                                                    \
    CUDA_HOOK(name, arity, __attribute__((unused)) int64_t launches = launches_so_far(); before, after; \
              if (result == CU_OK) finished)
