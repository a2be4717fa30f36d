// JAX's live device buffers, by the Python line that made them.
#include <string.h>

#include "preload/core/objects.h"
#include "preload/core/sites.h"
#include "preload/pjrt/pjrt.h"

static bool is_in_host_memory(void *buffer) {
    struct pjrt_query memory, kind;
    return pjrt_ask(PJRT_BUFFER_MEMORY, buffer, &memory) && pjrt_ask(PJRT_MEMORY_KIND, memory.pointer, &kind) &&
           memmem(kind.text.start, kind.text.length, "host", strlen("host")); // "pinned_host", "unpinned_host"
}

int64_t pjrt_buffer_bytes(void *buffer) {
    struct pjrt_query size;
    if (is_in_host_memory(buffer) || !pjrt_ask(PJRT_BUFFER_SIZE, buffer, &size)) return -1;
    return size.size <= INT64_MAX ? (int64_t)size.size : -1;
}

int pjrt_buffer_ordinal(void *buffer) {
    struct pjrt_query device;
    if (!pjrt_ask(PJRT_BUFFER_DEVICE, buffer, &device)) return -1;
    int ordinal = pjrt_device_ordinal(device.pointer);
    pjrt_pool_sample(device.pointer, ordinal);
    return ordinal;
}

void pjrt_buffer_made(void *buffer) {
    int64_t bytes = pjrt_buffer_bytes(buffer);
    if (bytes < 0) return;
    int ordinal = pjrt_buffer_ordinal(buffer);
    if (!pjrt_pool_could_hold(ordinal, bytes) || !hook_enter()) return;
    uint32_t site = site_here(SITE_JAX_BUFFER, ordinal, PYTHON_STACK);
    object_add((struct object){.space = SPACE_JAX_BUFFER, .key = (uintptr_t)buffer, .bytes = bytes, .site = site});
    hook_leave();
    pjrt_note_success(site);
}

void pjrt_buffer_forget(void *buffer) {
    if (!buffer || !hook_enter()) return;
    object_remove(SPACE_JAX_BUFFER, (uintptr_t)buffer, NULL);
    hook_leave();
}

// A donated buffer's memory has gone to an output, though its handle lives as long as the Python array.
bool pjrt_buffer_forget_if_donated(void *buffer) {
    struct pjrt_query deleted;
    if (!pjrt_ask(PJRT_BUFFER_IS_DELETED, buffer, &deleted) || !deleted.flag) return false;
    pjrt_buffer_forget(buffer);
    return true;
}
