// The events that a process has queued, with what the supervisor can add to them.
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "probe/host/file_system.h"
#include "probe/source/last_words.h"
#include "probe/source/redact.h"
#include "record/slot/private.h"
#include "schema/names.h"
#include "schema/names_endings.h"
#include "schema/names_host.h"

// Leaves the list empty if the job has overwritten the snapshot.
static void read_snapshot(struct slot_reader *reader, uint64_t number, holding_list *holdings) {
    const struct wire_snapshot *snapshot = &reader->slot->snapshots[number % WIRE_SNAPSHOTS];
    if (!number || snapshot->number != number) return;
    size_t count = at_most(snapshot->count, at_most(reader->slot->site_count, WIRE_SITES));
    struct wire_holding *copy = xcalloc(count, sizeof *copy); // resolving stacks is slow, and the ring may turn
    memcpy(copy, snapshot->holdings, count * sizeof *copy);
    if (snapshot->number != number) count = 0;
    struct map places = {0};
    for (size_t i = 0; i < count; i++) holdings_add(reader, holdings, &places, copy[i]);
    map_free(&places);
    free(copy);
}

char *masked_message(const char *text) {
    enum { LONGEST = 600 };
    struct buffer masked = {0};
    redact_text(&masked, text); // before the cut, which could leave half a secret unrecognised
    int length = masked.length < LONGEST ? (int)masked.length : LONGEST;
    while (length && (masked.data[length] & 0xC0) == 0x80) length--;
    char *message = xprintf("%.*s%s", length, buffer_text(&masked), masked.length > LONGEST ? "..." : "");
    buffer_free(&masked);
    return message;
}

char *slot_stderr(const struct wire_stderr *ring, uint64_t end) {
    uint64_t written = ring->bytes, start = written > WIRE_STDERR_BYTES ? written - WIRE_STDERR_BYTES : 0;
    size_t length = end > start && end <= written ? end - start : 0;
    char *text = xcalloc(length + 1, 1);
    for (size_t i = 0; i < length; i++) text[i] = ring->text[(start + i) % WIRE_STDERR_BYTES];
    for (size_t i = 0; i < length; i++) text[i] = (char)(text[i] ? text[i] : ' ');
    return text;
}

static char *abort_message(const struct wire_slot *slot, uint64_t end) {
    char *text = slot_stderr(&slot->standard_error, end);
    struct buffer found = {0};
    find_abort_message(text, &found);
    char *message = masked_message(buffer_text(&found));
    buffer_free(&found);
    free(text);
    return message;
}

static void find_disk(const struct member *member, struct row_event *event, struct file_system *disk) {
    if (event->code != ENOSPC && event->code != EDQUOT) return;
    char *path = xprintf("%s/%s", *event->text == '/' ? "" : or_empty(member->directory), event->text);
    bool is_found = *event->text && file_system_of(path + (path[1] == '/'), disk);
    free(path);
    event->name = is_found ? disk->mount_point : NULL;
    if (!is_found) return;
    event->free_bytes = disk->free_bytes;
    event->total_bytes = disk->total_bytes;
    event->target = disk->lacks_inodes;
}

static void send_event(struct slot_reader *reader, struct wire_event *shared) {
    char kind[sizeof shared->kind];
    if (!slot_name(kind, shared->kind, sizeof kind)) return;
    shared->name[sizeof shared->name - 1] = shared->text[sizeof shared->text - 1] = '\0';
    holding_list holdings = {0};
    read_snapshot(reader, shared->snapshot, &holdings);
    struct buffer text = {0};
    redact_text(&text, shared->text);
    struct frame frames[MAX_STACK_FRAMES];
    struct row_event event = {
        .process = reader->member->row.id,
        .device = slot_device(reader, shared->device),
        .stack = record_stack(reader->recorder, frames, slot_stack(reader, shared->site, frames)),
        .time = slot_time(reader, shared->nanoseconds),
        .kind = kind,
        .name = shared->name,
        .text = buffer_text(&text),
        .code = shared->code,
        .target = shared->target,
        .bytes = shared->bytes,
        .free_bytes = shared->total_bytes ? (double)shared->free_bytes : NAN,
        .total_bytes = shared->total_bytes ? (double)shared->total_bytes : NAN,
        .launches = reader->launches_before + (double)shared->launches,
        .holding_count = holdings.count,
        .holdings = holdings.items,
    };
    char *message = text_is(kind, EVENT_RAISED) ? abort_message(reader->slot, shared->bytes) : NULL;
    if (message) event.text = message, event.bytes = 0;
    struct file_system disk;
    if (text_is(kind, EVENT_NO_ROOM)) find_disk(reader->member, &event, &disk);
    record_event(reader->recorder, event);
    if (text_is(kind, EVENT_CUDA_ERROR)) slot_notice_cuda_error(reader, &event);
    free(message);
    if (text_is(kind, EVENT_REAPED)) tree_note_status(reader->recorder, (int)event.target, (int)event.code);
    buffer_free(&text);
    free(holdings.items);
}

void slot_read_events(struct slot_reader *reader) {
    uint64_t written = reader->slot->event_count;
    uint64_t unread = written - reader->events_read;
    for (uint64_t left = unread < WIRE_EVENTS ? unread : WIRE_EVENTS; left; left--) {
        uint64_t number = written - left + 1;
        const struct wire_event *shared = &reader->slot->events[number % WIRE_EVENTS];
        struct wire_event copy;
        memcpy(&copy, (const void *)shared, sizeof copy);
        atomic_thread_fence(memory_order_acquire);
        if (shared->number == number) send_event(reader, &copy);
    }
    reader->events_read = written;
}
