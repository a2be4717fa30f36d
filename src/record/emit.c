// Turns what samplers say into rows: gives out ids, drops repeats and bounds events.
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/strings.h"
#include "probe/source/redact.h"
#include "record/private.h"
#include "schema/names.h"
#include "schema/names_nvml.h"

enum { FIRST_EVENTS_KEPT = 16, LAST_EVENTS_KEPT = 48 };
enum { MOST_FRAMES = 60000, MOST_STACKS = 60000 }; // past three quarters of either, a new stack keeps only its line

struct sent_series {
    int id;
    double value;
};

struct sent_events {
    uint64_t count;
    int latest[LAST_EVENTS_KEPT]; // ids, which later events take over
};

// What has been sent for one process, or for the run.
struct sent_rows {
    struct map facts;                     // hash of the key -> hash of the value
    struct map series_index, event_index; // hash -> place in the list, plus one
    LIST(struct sent_series) series;
    LIST(struct sent_events) events;
};

static struct sent_rows *sent_for(struct recorder *recorder, int process) {
    struct sent_rows *sent = (struct sent_rows *)map_get(&recorder->own->sent, (uint64_t)process);
    if (!sent) map_set(&recorder->own->sent, (uint64_t)process, (uint64_t)(sent = xcalloc(1, sizeof *sent)));
    return sent;
}

static void sent_free(struct sent_rows *sent) {
    if (!sent) return;
    map_free(&sent->facts);
    map_free(&sent->series_index);
    map_free(&sent->event_index);
    free(sent->series.items);
    free(sent->events.items);
    free(sent);
}

void record_row(struct recorder *recorder, const struct row *row) {
    struct row_sink sink = recorder->own->options.sink;
    sink.put(sink.context, row);
}

void record_fact(struct recorder *recorder, int process, const char *key, const char *format, ...) {
    va_list arguments;
    char *value;
    va_start(arguments, format);
    int length = vasprintf(&value, format, arguments);
    va_end(arguments);
    if (length < 0) return;
    struct map *facts = &sent_for(recorder, process)->facts;
    uint64_t key_hash = hash_text(0, key), value_hash = hash_text(0, value) | 1;
    if (map_get(facts, key_hash) != value_hash) {
        map_set(facts, key_hash, value_hash);
        record_row(recorder, &(struct row){ROW_FACT, .fact = {process, key, value}});
    }
    if (!process && text_is(key, FACT_NVML_STATE)) recorder->own->devices_known = true;
    free(value);
}

static void record_point(struct recorder *recorder, struct row_series key, struct row_sample sample) {
    if (!isfinite(sample.value)) return;
    struct sent_rows *sent = sent_for(recorder, key.process);
    uint64_t hash = hash_text(
        hash_number((uint64_t)key.loop << 32 | (uint32_t)key.site, (uint64_t)key.holder << 32 | (uint32_t)key.device),
        key.metric);
    if (!map_get(&sent->series_index, hash)) {
        key.id = next_id(recorder, ROW_SERIES);
        record_row(recorder, &(struct row){ROW_SERIES, .series = key});
        *LIST_PUSH(&sent->series) = (struct sent_series){key.id, NAN};
        map_set(&sent->series_index, hash, sent->series.count);
    }
    struct sent_series *series = &sent->series.items[map_get(&sent->series_index, hash) - 1];
    if (sample.value == series->value && sample.low == sample.value && sample.high == sample.value) return;
    series->value = sample.value;
    sample.series = series->id;
    record_row(recorder, &(struct row){ROW_SAMPLE, .sample = sample});
}

void record_range(struct recorder *recorder, struct row_series key, double value, double low, double high) {
    record_point(recorder, key, (struct row_sample){0, recorder->now, value, low, high});
}

void record_earlier(struct recorder *recorder, struct row_series key, double time, double value) {
    record_point(recorder, key, (struct row_sample){0, time, value, value, value});
}

void record_sample(struct recorder *recorder, const char *metric, int process, int device, double value) {
    record_range(recorder, (struct row_series){.process = process, .device = device, .metric = metric}, value, value,
                 value);
}

struct row_event event_now(const struct recorder *recorder, const char *kind, int process) {
    return (struct row_event){.process = process,
                              .device = NO_DEVICE,
                              .time = recorder->now,
                              .kind = kind,
                              .free_bytes = NAN,
                              .total_bytes = NAN};
}

void record_event(struct recorder *recorder, struct row_event event) {
    struct sent_rows *sent = sent_for(recorder, event.process);
    uint64_t hash = hash_text(0, event.kind);
    if (!map_get(&sent->event_index, hash)) {
        LIST_PUSH(&sent->events)->count = 0;
        map_set(&sent->event_index, hash, sent->events.count);
    }
    struct sent_events *kind = &sent->events.items[map_get(&sent->event_index, hash) - 1];
    int *latest = kind->count < FIRST_EVENTS_KEPT ? NULL : &kind->latest[kind->count % LAST_EVENTS_KEPT];
    kind->count++;
    event.id = latest && *latest ? *latest : next_id(recorder, ROW_EVENT);
    if (latest) *latest = event.id;
    record_row(recorder, &(struct row){ROW_EVENT, .event = event});
}

void record_event_as(struct recorder *recorder, int *id, struct row_event event) {
    if (!*id) *id = next_id(recorder, ROW_EVENT);
    event.id = *id;
    record_row(recorder, &(struct row){ROW_EVENT, .event = event});
}

static uint64_t hash_frame(const struct frame *frame) {
    uint64_t hash = hash_text(hash_text(hash_text(frame->offset, frame->module), frame->function), frame->file);
    return hash_number(hash, (uint64_t)frame->line << 2 | (uint64_t)frame->is_user << 1 | frame->is_python);
}

static int record_frame(struct recorder *recorder, const struct frame *frame) {
    uint64_t hash = hash_frame(frame);
    int id = (int)map_get(&recorder->own->frames, hash);
    if (id) return id;
    id = next_id(recorder, ROW_FRAME);
    map_set(&recorder->own->frames, hash, (uint64_t)id);
    record_row(recorder, &(struct row){ROW_FRAME, .frame = {id, *frame}});
    return id;
}

// 0 if it is new, and more than this share of the room is taken.
static int record_stack_within(struct recorder *recorder, const struct frame *frames, size_t count, double share) {
    struct recorder_private *own = recorder->own;
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) hash = hash_number(hash, hash_frame(&frames[i]));
    int id = (int)map_get(&own->stacks, hash), ids[MAX_STACK_FRAMES];
    if (id || (double)own->frames.count > share * MOST_FRAMES || (double)own->stacks.count > share * MOST_STACKS)
        return id;
    for (size_t i = 0; i < count; i++) ids[i] = record_frame(recorder, &frames[i]);
    id = next_id(recorder, ROW_STACK);
    map_set(&own->stacks, hash, (uint64_t)id);
    record_row(recorder, &(struct row){ROW_STACK, .stack = {id, count, ids}});
    return id;
}

int record_stack(struct recorder *recorder, const struct frame *frames, size_t count) {
    if (!count) return 0;
    if (count > MAX_STACK_FRAMES) count = MAX_STACK_FRAMES;
    struct frame settled[MAX_STACK_FRAMES];
    symbols_settle(memcpy(settled, frames, count * sizeof *frames), count);
    int id = record_stack_within(recorder, settled, count, 0.75);
    if (id) return id;
    record_fact(recorder, 0, FACT_NOT_CHECKED "some stacks",
                "the job made more than a recording keeps, so later ones have one line or none");
    size_t user = 0;
    while (user < count && !settled[user].is_user) user++;
    return user < count ? record_stack_within(recorder, settled + user, 1, 1) : 0;
}

void record_process(struct recorder *recorder, const struct member *member) {
    record_row(recorder, &(struct row){ROW_PROCESS, .process = member->row});
}

void record_name(struct recorder *recorder, struct member *member, const char *name) {
    member->own->named = true;
    if (text_is(name, member->row.name)) return;
    struct buffer masked = {0};
    redact_text(&masked, name);
    free(member->own->text.name);
    member->row.name = member->own->text.name = masked.data;
    record_process(recorder, member);
}

// Other people's arguments are none of our business, so a neighbour has a name and no command.
int record_neighbour(struct recorder *recorder, int pid) {
    struct map *neighbours = &recorder->own->neighbours;
    struct process_stat stat = {0};
    int id = (int)map_get(neighbours, (uint64_t)pid);
    if (id) return id;
    id = next_id(recorder, ROW_PROCESS);
    map_set(neighbours, (uint64_t)pid, (uint64_t)id);
    struct buffer arguments = {0};
    bool visible = process_stat_read(pid, &stat);
    char *name = file_read(&arguments, 4096, "/proc/%d/cmdline", pid) && arguments.length
                     ? process_short_name(arguments.data, arguments.length)
                     : xstrdup(visible ? stat.name : NULL);
    char *user = process_user(pid);
    struct row_process row = {
        .id = id, .pid = pid, .started = recorder->now, .ended = NAN, .exit_code = -1, .name = name, .user = user};
    record_row(recorder, &(struct row){ROW_PROCESS, .process = row});
    free(name);
    free(user);
    buffer_free(&arguments);
    return id;
}

void record_device(struct recorder *recorder, const struct row_device *device) {
    struct recorder_private *own = recorder->own;
    if (device->index < 0 || device->index >= MAX_DEVICES) return;
    while (own->device_uuids.count <= (size_t)device->index) *LIST_PUSH(&own->device_uuids) = NULL;
    free(own->device_uuids.items[device->index]);
    own->device_uuids.items[device->index] = xstrdup(or_empty(device->uuid));
    record_row(recorder, &(struct row){ROW_DEVICE, .device = *device});
}

int record_hooked_device(struct recorder *recorder, const char *uuid, int ordinal, double total_bytes) {
    struct recorder_private *own = recorder->own;
    for (size_t i = 0; uuid && i < own->device_uuids.count; i++)
        if (text_is(own->device_uuids.items[i], uuid)) return (int)i;
    int index = uuid ? (int)own->device_uuids.count : ordinal;
    if ((size_t)index >= own->device_uuids.count)
        record_device(recorder, &(struct row_device){.index = index, .uuid = uuid, .total_bytes = total_bytes});
    return index < MAX_DEVICES ? index : NO_DEVICE;
}

void record_forget(struct recorder *recorder, int process) {
    sent_free((struct sent_rows *)map_get(&recorder->own->sent, (uint64_t)process));
    map_set(&recorder->own->sent, (uint64_t)process, 0);
    record_row(recorder, &(struct row){ROW_FORGET, .forgotten_process = process});
}

void emit_release(struct recorder *recorder) {
    struct recorder_private *own = recorder->own;
    for (size_t i = 0; i < own->sent.capacity; i++) sent_free((struct sent_rows *)own->sent.entries[i].value);
    for (size_t i = 0; i < own->device_uuids.count; i++) free(own->device_uuids.items[i]);
    free(own->device_uuids.items);
    map_free(&own->sent);
    map_free(&own->frames);
    map_free(&own->stacks);
    map_free(&own->cells);
    map_free(&own->neighbours);
}
