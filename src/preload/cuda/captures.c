// Stream captures. Memory that a framework takes during one may be set aside for the graph.
#include "preload/cuda/streams.h"

static _Atomic int captures;

bool cuda_is_capturing(void) {
    return atomic_load_explicit(&captures, memory_order_relaxed) > 0;
}

// Of the special streams, only the per-thread one can be captured.
static word key_of(word stream) {
    return stream > CU_LAST_SPECIAL_STREAM ? stream : (word)&own_default_stream;
}

// `graph` is the one that it adds to; 0 if it makes a new one.
static void capture_began(const char *call, int result, word stream, word graph) {
    cuda_check(call, result);
    if (result != CU_OK || !hook_enter()) return;
    bool was_known = object_find(SPACE_CAPTURE, key_of(stream), NULL);
    if (object_add((struct object){.key = key_of(stream), .owner = graph, .space = SPACE_CAPTURE}) && !was_known)
        captures++;
    hook_leave();
}

static struct object end_capture(word stream) {
    struct object capture = {0};
    if (!cuda_is_capturing() || !hook_enter()) return capture;
    if (object_remove(SPACE_CAPTURE, key_of(stream), &capture)) captures--;
    hook_leave();
    return capture;
}

void cuda_stream_ends(word stream) {
    end_capture(stream);
}

// A graph that was there before is counted already, or belongs to another as a conditional node's body does.
static void capture_ended(const char *call, int result, word stream, word out) {
    if (result != CU_CAPTURE_WRONG_THREAD && end_capture(stream).owner)
        cuda_check(call, result);
    else
        cuda_created(call, result, out, (struct creation){.kind = SITE_GRAPH, .space = SPACE_CUDA_HANDLE});
}

#define BEGINS(name, arity, graph)                                  \
    CUDA_HOOK(name, arity, , capture_began(call, result, a, graph)) \
    CUDA_HOOK(name##_ptsz, arity, , capture_began(call, result, a, graph))

BEGINS(cuStreamBeginCapture_v2, 2, 0)
BEGINS(cuStreamBeginCaptureToGraph, 6, b)
BEGINS(cuStreamBeginRecaptureToGraph, 5, c)
CUDA_HOOK(cuStreamEndCapture, 2, , capture_ended(call, result, a, b))
CUDA_HOOK(cuStreamEndCapture_ptsz, 2, , capture_ended(call, result, a, b))

static void reset(void) {
    captures = 0;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(reset);
}
