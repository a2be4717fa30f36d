// A fake libc10_cuda.so. Each segment from the driver is cut into blocks of one size, and is cached when they are free.
#include <stdbool.h>
#include <stdlib.h>

#include "fake_cuda.h"
#include "fake_torch.h"

enum { ROUNDING = 512, SMALLEST_SEGMENT = 2 << 20, TORCH_CUDA = 1, CAPTURE_RELAXED = 2, RELEASED = -1 };

struct segment {
    struct segment *next;
    CUdeviceptr memory;
    int device, pool;
    size_t bytes, block_bytes, live_count;
    struct block {
        struct segment *segment; // NULL while it is free
    } blocks[];
};

static struct segment *segments;
static size_t allocated[8], reserved[8];
static int current_pool;
static uint64_t (*users_allocator)(size_t bytes);

void torch_use_pool(int pool) {
    current_pool = pool;
}

void torch_release_pool(int pool) {
    for (struct segment *segment = segments; segment; segment = segment->next)
        if (segment->pool == pool) segment->pool = RELEASED;
}

void torch_use_allocator(uint64_t (*allocate)(size_t bytes)) {
    users_allocator = allocate;
}

static int current_device(void) {
    int device = 0;
    cuCtxGetDevice(&device);
    return device;
}

static struct segment *add_segment(size_t block_bytes, int device) {
    size_t bytes = block_bytes < SMALLEST_SEGMENT ? SMALLEST_SEGMENT : block_bytes;
    CUdeviceptr memory = users_allocator ? users_allocator(bytes) : 0;
    int mode = CAPTURE_RELAXED;
    cuThreadExchangeStreamCaptureMode(&mode);
    bool has_failed = !memory && cuMemAlloc_v2(&memory, bytes);
    cuThreadExchangeStreamCaptureMode(&mode);
    if (has_failed) return NULL;
    struct segment *segment = calloc(1, sizeof *segment + bytes / block_bytes * sizeof segment->blocks[0]);
    if (!segment) abort();
    *segment = (struct segment){segments, memory, device, current_pool, bytes, block_bytes, 0};
    reserved[device] += bytes;
    return segments = segment;
}

static bool has_room(const struct segment *segment, size_t bytes, int device) {
    return segment->device == device && segment->pool == current_pool && segment->block_bytes == bytes &&
           segment->live_count < segment->bytes / bytes;
}

void *torch_allocate(size_t bytes) {
    int device = current_device();
    struct c10_device where = {TORCH_CUDA, (int8_t)device};
    bytes = bytes ? (bytes + ROUNDING - 1) / ROUNDING * ROUNDING : ROUNDING;
    struct segment *segment = segments;
    while (segment && !has_room(segment, bytes, device)) segment = segment->next;
    if (!segment && !(segment = add_segment(bytes, device))) {
        torch_empty_cache();
        segment = add_segment(bytes, device);
    }
    if (!segment) {
        c10_report_failure((int64_t)bytes, allocated[device], reserved[device], where);
        return NULL;
    }
    struct block *block = segment->blocks;
    while (block->segment) block++;
    block->segment = segment;
    segment->live_count++;
    allocated[device] += bytes;
    c10_report_block(block, (int64_t)bytes, allocated[device], reserved[device], where);
    return block;
}

void torch_free(void *pointer) {
    struct block *block = pointer;
    if (!block) return;
    struct segment *segment = block->segment;
    int device = segment->device;
    block->segment = NULL;
    segment->live_count--;
    allocated[device] -= segment->block_bytes;
    c10_report_block(block, -(int64_t)segment->block_bytes, allocated[device], reserved[device],
                     (struct c10_device){TORCH_CUDA, (int8_t)device});
}

void torch_empty_cache(void) {
    for (struct segment **link = &segments; *link;) {
        struct segment *segment = *link;
        if (segment->live_count || segment->pool > 0) {
            link = &segment->next;
            continue;
        }
        *link = segment->next;
        reserved[segment->device] -= segment->bytes;
        cuMemFree_v2(segment->memory);
        free(segment);
    }
}

size_t torch_allocated(void) {
    return allocated[current_device()];
}

size_t torch_reserved(void) {
    return reserved[current_device()];
}
