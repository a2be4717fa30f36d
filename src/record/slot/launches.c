// The launches that a process remembers, and which of them a kernel's fault may have come from.
#include <stdlib.h>

#include "knowledge/cuda.h"
#include "probe/source/last_words.h"
#include "record/slot/private.h"
#include "schema/names_endings.h"

static const char *kernel_name(const struct wire_slot *slot, uint64_t handle) {
    static char name[512];
    for (uint32_t probe = 0; handle && probe < WIRE_KERNEL_PROBES; probe++) {
        const struct wire_kernel *kernel = &slot->kernels[(wire_kernel_home(handle) + probe) % WIRE_KERNELS];
        if (kernel->handle == handle) return slot_text(slot, kernel->name, name, sizeof name);
    }
    return NULL;
}

// Each GPU has a context and a default stream of its own, and a launch does not say which it was on.
static bool has_finished(const struct wire_slot *slot, uint64_t stream, int64_t number) {
    int devices = 0;
    for (size_t i = 0; i < WIRE_DEVICES; i++) devices += slot->devices[i].peak_number != 0;
    const struct wire_stream *known = &slot->streams[wire_stream_place(stream)];
    if (devices > 1 && !stream) return false;
    return (devices <= 1 && number < slot->finished_launches) || (known->handle == stream && number < known->finished);
}

const char *member_last_kernel(const struct member *member) {
    const struct wire_slot *slot = member->slot;
    int64_t launches = slot ? slot->launches : 0;
    if (launches <= 0) return NULL;
    for (int64_t number = launches; slot->communicator_count && number-- > 0 && launches - number <= WIRE_LAUNCHES;) {
        struct wire_launch launch = slot->recent_launches[number % WIRE_LAUNCHES];
        const char *name = has_finished(slot, launch.stream, number) ? NULL : kernel_name(slot, launch.kernel);
        if (kernel_is_collective(name)) return name;
    }
    return kernel_name(slot, slot->recent_launches[(launches - 1) % WIRE_LAUNCHES].kernel);
}

static void send_unfinished(struct slot_reader *reader, struct row_event event) {
    const struct wire_slot *slot = reader->slot;
    LIST(struct row_event) found = {0};
    struct map places = {0};
    int64_t launches = slot->launches, oldest = launches > WIRE_LAUNCHES ? launches - WIRE_LAUNCHES : 0;
    bool has_forgotten = false;
    for (int64_t number = launches > 0 ? launches : 0; number-- > oldest;) {
        struct wire_launch launch = slot->recent_launches[number % WIRE_LAUNCHES];
        if (has_finished(slot, launch.stream, number)) continue;
        has_forgotten = number && number == oldest;
        uint64_t key = hash_number(hash_number(0, launch.kernel), launch.site);
        if (!found.items || !map_get(&places, key)) {
            struct frame frames[MAX_STACK_FRAMES];
            event.stack = record_stack(reader->recorder, frames, slot_stack(reader, launch.site, frames));
            event.text = xstrdup(kernel_name(slot, launch.kernel));
            *LIST_PUSH(&found) = event;
            map_set(&places, key, found.count);
        }
        found.items[map_get(&places, key) - 1].code++;
    }
    for (size_t i = 0; i < found.count; i++) { // past record_event, which keeps only a few of a kind
        found.items[i].id = next_id(reader->recorder, ROW_EVENT);
        found.items[i].target = has_forgotten;
        record_row(reader->recorder, &(struct row){ROW_EVENT, .event = found.items[i]});
        free((char *)found.items[i].text);
    }
    map_free(&places);
    free(found.items);
}

static void send_assert(struct slot_reader *reader, struct row_event event) {
    const struct wire_stderr *ring = &reader->slot->at_device_assert;
    char *text = slot_stderr(ring, ring->bytes);
    struct device_assert found;
    if (find_device_assert(text, &found)) {
        char *condition = masked_message(found.condition), *function = masked_message(found.function);
        struct frame frame = {.function = function, .file = found.file, .line = found.line};
        event.name = function;
        event.text = condition;
        event.stack = record_stack(reader->recorder, &frame, 1);
        record_event(reader->recorder, event);
        free(condition);
        free(function);
    }
    free(text);
}

// No launch succeeds after a fatal error, so the ring is as it was then.
void slot_notice_cuda_error(struct slot_reader *reader, const struct row_event *error) {
    if (reader->has_faulted || !cuda_fault(error->code, CUDA_STICKY)) return;
    reader->has_faulted = true;
    struct row_event event = event_now(reader->recorder, EVENT_UNFINISHED_LAUNCH, error->process);
    event.time = error->time;
    event.device = error->device;
    send_unfinished(reader, event);
    event.kind = EVENT_DEVICE_ASSERT;
    if (cuda_fault(error->code, CUDA_ASSERT)) send_assert(reader, event);
}
