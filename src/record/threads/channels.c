// Processes wake each other through semaphores and pipes, and an inode names one alike in all of them.
#include <math.h>

#include "base/strings.h"
#include "knowledge/waits.h"
#include "record/threads/inspection.h"
#include "schema/names_threads.h"
#include "schema/names_waits.h"

// The two ends of a pair of sockets have different inodes, so all such pairs pass for one.
enum { ANY_SOCKET_PAIR = 1 };

static uint64_t awaited_channel(const struct inspection *inspection, const struct observation *seen) {
    if (seen->wait.kind == WAIT_LOCK) return pages_shared_inode(inspection->objects.pages, seen->wait.futex);
    return text_is(seen->object, OBJECT_SOCKET) ? ANY_SOCKET_PAIR : seen->wait.pipe;
}

static uint64_t channel_of(struct inspection *inspection, uint64_t object) {
    struct objects *objects = &inspection->objects;
    if (object_is(objects, object, SEMAPHORE_CLASSES))
        return pages_shared_inode(objects->pages, field_of(objects, object, 0));
    if (!object_is(objects, object, CONNECTION_CLASSES)) return 0;
    double descriptor = integer_value(objects, attribute_named(objects, object, DESCRIPTOR_ATTRIBUTE));
    const end_list *ends = ends_of(inspection->threads, inspection->process);
    for (size_t i = 0; i < ends->count; i++)
        if (ends->items[i].descriptor == descriptor)
            return ends->items[i].is_socket ? ANY_SOCKET_PAIR : ends->items[i].inode;
    return 0;
}

void list_channels(struct inspection *inspection, const struct reach *reach, struct buffer *list) {
    for (size_t i = 0; i < reach->followed; i++) {
        uint64_t channel = channel_of(inspection, reach->found.items[i].object);
        if (channel) buffer_printf(list, "%ld ", (long)channel);
    }
}

void record_channels(struct inspection *inspection) {
    struct recorder *recorder = inspection->threads->recorder;
    for (size_t i = 0; i < inspection->actors.count; i++) {
        const struct actor *actor = &inspection->actors.items[i];
        struct row_event event = event_now(recorder, EVENT_CHANNELS, inspection->process->member->row.id);
        event.target = actor->id;
        event.code = actor->thread ? (int64_t)awaited_channel(inspection, &actor->thread->seen) : 0;
        event.bytes = actor->thread && !isinf(actor->thread->seen.wait.timeout);
        event.text = buffer_text(&actor->channels);
        if (event.code || actor->channels.length)
            record_next(inspection->threads, &inspection->process->inspection, &inspection->events, event);
    }
}
