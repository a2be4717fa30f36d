#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/strings.h"
#include "base/units.h"
#include "knowledge/frameworks.h"
#include "record/slot/iterations.h"
#include "schema/names.h"

static const double PEAK_INTERVAL = 2;     // seconds between rewrites of a peak that keeps rising
static const double WAIT_FOR_NVML = 5;     // seconds for which reading waits for NVML's numbering of the devices
static const double BLOCKED_SECONDS = 0.3; // after which a launch or a copy counts as a wait

struct slot_reader *slot_reader_new(struct recorder *recorder, struct member *member, double launches_before) {
    struct slot_reader *reader = xcalloc(1, sizeof *reader);
    reader->recorder = recorder;
    reader->member = member;
    reader->slot = member->slot;
    reader->launches_before = launches_before;
    return reader;
}

void slot_reader_free(struct slot_reader *reader) {
    if (!reader) return;
    for (size_t i = 0; i < reader->sites.count; i++) free(reader->sites.items[i].library);
    free(reader->sites.items);
    free(reader->states.items);
    map_free(&reader->sites_by_key);
    map_free(&reader->call_stacks);
    for (size_t i = 0; i < WIRE_COMMUNICATORS; i++) free(reader->communicators[i]);
    free(reader->iterated.items);
    loop_finder_free(reader->loops);
    free(reader);
}

double slot_time(const struct slot_reader *reader, uint64_t nanoseconds) {
    double started = reader->recorder->own->options.started;
    return fmax(0, fmin((double)nanoseconds / 1e9, clock_monotonic()) - started);
}

bool slot_name(char *to, const char *from, size_t size) {
    memcpy(to, from, size);
    size_t length = strnlen(to, size);
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)to[i]) && !strchr("._-", to[i])) return false;
    return length && length < size;
}

static void read_counters(struct slot_reader *reader) {
    struct wire_slot *slot = reader->slot;
    int process = reader->member->row.id;
    double launches = reader->launches_before + (double)slot->launches;
    if (launches > 0 || slot->devices[0].has_uuid)
        record_sample(reader->recorder, METRIC_LAUNCHES, process, NO_DEVICE, launches);
    for (uint32_t i = 0, count = at_most(slot->counter_count, WIRE_COUNTERS); i < count; i++) {
        const struct wire_counter *counter = &slot->counters[i];
        char name[sizeof counter->name];
        if (!slot_name(name, counter->name, sizeof name)) continue;
        double value = (double)counter->value;
        for (size_t j = 0; j < POOL_COUNT; j++)
            if (pool_at(j)->shrinks_in_silence && text_is(name, pool_at(j)->reserved_metric))
                value = fmin(value, slot_most_in_pool(reader, pool_at(j)->name, counter->device));
        record_sample(reader->recorder, name, process, slot_device(reader, counter->device), value);
    }
}

static void read_facts(struct slot_reader *reader) {
    const struct wire_slot *slot = reader->slot;
    int process = reader->member->row.id;
    for (uint32_t i = 0, count = at_most(slot->fact_count, WIRE_FACTS); i < count; i++) {
        char key[128], value[SLOT_TEXT_BYTES];
        if (slot_text(slot, slot->facts[i].key, key, sizeof key))
            record_fact(reader->recorder, process, key, "%s",
                        or_empty(slot_text(slot, slot->facts[i].value, value, sizeof value)));
    }
    if (slot->dropped_sites)
        record_fact(reader->recorder, process, FACT_NOT_CHECKED "some call sites",
                    "%s has more than the %s stacks that fit; %s objects were counted without one",
                    reader->member->row.name, count_text(WIRE_SITES).text,
                    count_text((double)slot->dropped_sites).text);
    if (slot->dropped_objects)
        record_fact(reader->recorder, process, FACT_NOT_CHECKED "some live objects",
                    "%s filled the table of %s live objects; %s more were not counted", reader->member->row.name,
                    count_text(WIRE_OBJECTS).text, count_text((double)slot->dropped_objects).text);
}

static void read_peak(struct slot_reader *reader, int ordinal) {
    struct slot_device *device = &reader->devices[ordinal];
    const struct wire_slot *slot = reader->slot;
    uint64_t peak_number = slot->devices[ordinal].peak_number;
    struct row_event event = event_now(reader->recorder, EVENT_GPU_PEAK, reader->member->row.id);
    event.time = slot_time(reader, slot->devices[ordinal].peak_nanoseconds);
    holding_list holdings = {0};
    struct map places = {0};
    for (uint32_t number = 1, count = at_most(slot->site_count, WIRE_SITES); number < count; number++) {
        const struct wire_site *site = &slot->sites[number];
        if (site->device != ordinal) continue;
        struct wire_holding held = {number, site->bytes.value, site->count.value};
        if (site->peak_number == peak_number) held = (struct wire_holding){number, site->peak_bytes, site->peak_count};
        holdings_add(reader, &holdings, &places, held);
    }
    if (!device->peak_event) device->peak_event = next_id(reader->recorder, ROW_EVENT);
    event.id = device->peak_event;
    event.device = slot_device(reader, ordinal);
    event.holdings = holdings.items;
    event.holding_count = holdings.count;
    record_row(reader->recorder, &(struct row){ROW_EVENT, .event = event});
    device->peak_number = peak_number; // if it has risen meanwhile, the next read puts this one right
    device->peak_sent_at = reader->recorder->now;
    map_free(&places);
    free(holdings.items);
}

static void read_devices(struct slot_reader *reader, bool last) {
    for (int ordinal = 0; ordinal < WIRE_DEVICES; ordinal++) {
        struct wire_device *shared = &reader->slot->devices[ordinal];
        const struct slot_device *device = &reader->devices[ordinal];
        if (!shared->peak_number && !device->known) continue;
        struct total bytes = read_gauge(&shared->driver_bytes);
        struct row_series key = {
            .process = reader->member->row.id, .device = slot_device(reader, ordinal), .metric = METRIC_DRIVER_BYTES};
        record_range(reader->recorder, key, bytes.value, bytes.low, bytes.high);
        bool due = last || !device->peak_event || reader->recorder->now - device->peak_sent_at >= PEAK_INTERVAL;
        if (due && shared->peak_number != device->peak_number) read_peak(reader, ordinal);
    }
}

void slot_read(struct slot_reader *reader, bool last) {
    const struct recorder *recorder = reader->recorder;
    if (!last && !recorder->own->devices_known && recorder->now < WAIT_FOR_NVML && reader->slot->devices[0].has_uuid)
        return;
    read_counters(reader);
    slot_read_sites(reader, last);
    if (last) member_see_loops(reader->member, NULL, 0);
    slot_read_loops(reader);
    send_iterated_loops(reader);
    read_devices(reader, last);
    slot_read_events(reader);
    slot_read_tracebacks(reader, last);
    slot_read_collectives(reader, last);
    read_facts(reader);
}

double slot_reader_clear(struct slot_reader *reader) {
    slot_clear_sites(reader);
    for (int ordinal = 0; ordinal < WIRE_DEVICES; ordinal++)
        if (reader->devices[ordinal].known)
            record_sample(reader->recorder, METRIC_DRIVER_BYTES, reader->member->row.id, reader->devices[ordinal].index,
                          0);
    return reader->launches_before + (double)reader->slot->launches;
}

// The job's next call erases this mark, so one that stands has been a single call all along.
static uint64_t first_seen(struct wire_thread *waiter, double now) {
    uint64_t seen = 0, mark = (uint64_t)(now * 1e9);
    return atomic_compare_exchange_strong(&waiter->seen_nanoseconds, &seen, mark) ? mark : seen;
}

const char *member_gpu_wait(const struct member *member, int thread, double *seconds) {
    static char call[64];
    for (size_t i = 0; member->slot && i <= WIRE_THREADS; i++) {
        struct wire_thread *waiter = i < WIRE_THREADS ? &member->slot->threads[i] : &member->slot->in_collective;
        if (waiter->id != thread || !slot_text(member->slot, waiter->call, call, sizeof call)) continue;
        double now = clock_monotonic();
        uint64_t since = waiter->since_nanoseconds;
        *seconds = fmax(0, now - (double)(since ? since : first_seen(waiter, now)) / 1e9);
        if (since || *seconds >= BLOCKED_SECONDS) return call;
    }
    return NULL;
}
