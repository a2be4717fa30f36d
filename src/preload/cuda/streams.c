// The tables forget on a collision, which only leaves more launches under suspicion.
#include "preload/cuda/streams.h"

THREAD_LOCAL char own_default_stream;

enum { EVENTS = 256 };

static struct recorded_event {
    _Atomic word handle, stream;
    _Atomic int64_t launches;
} events[EVENTS];

#define LOAD(cell) atomic_load_explicit(&(cell), memory_order_acquire)
#define STORE(cell, value) atomic_store_explicit(&(cell), value, memory_order_release)

void context_has_finished(int64_t launches) {
    struct wire_slot *slot = session_slot();
    if (slot) STORE(slot->finished_launches, launches);
}

void stream_has_finished(word key, int64_t launches) {
    struct wire_slot *slot = session_slot();
    struct wire_stream *stream = slot ? &slot->streams[wire_stream_place(key)] : NULL;
    if (!stream || (LOAD(stream->handle) == key && LOAD(stream->finished) >= launches)) return;
    STORE(stream->handle, key);
    STORE(stream->finished, launches);
}

void event_was_recorded(word event, word key, int64_t launches) {
    struct recorded_event *entry = &events[wire_kernel_home(event) % EVENTS];
    STORE(entry->handle, event);
    STORE(entry->stream, key);
    STORE(entry->launches, launches);
}

void event_has_finished(word event) {
    struct recorded_event *entry = &events[wire_kernel_home(event) % EVENTS];
    word stream = LOAD(entry->stream);
    int64_t launches = LOAD(entry->launches);
    if (event && LOAD(entry->handle) == event) stream_has_finished(stream, launches);
}
