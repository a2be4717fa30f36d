// The job keeps a site for each whole stack, which makes thousands in a framework. The recording keeps one for each
// path through the user's own code.
#include <math.h>
#include <stdio.h>

#include "base/strings.h"
#include "knowledge/frameworks.h"
#include "record/slot/private.h"
#include "schema/names.h"

enum { USER_FRAMES_IN_KEY = 8, OTHER_FRAMES_IN_KEY = 8, LARGE_BLOCK_BYTES = 4 << 20 };

int slot_device(struct slot_reader *reader, int ordinal) {
    if (ordinal < 0 || ordinal >= WIRE_DEVICES) return NO_DEVICE;
    struct slot_device *device = &reader->devices[ordinal];
    if (device->known) return device->index;
    const struct wire_device *shared = &reader->slot->devices[ordinal];
    char uuid[48] = "GPU";
    for (int i = 0, at = 3; i < 16; i++)
        at += snprintf(uuid + at, sizeof uuid - (size_t)at,
                       i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x", shared->uuid[i]);
    int64_t total = shared->total_bytes;
    device->index = record_hooked_device(reader->recorder, shared->has_uuid ? uuid : NULL, ordinal,
                                         total > 0 ? (double)total : NAN);
    device->known = true;
    return device->index;
}

struct total read_gauge(struct wire_gauge *gauge) {
    int64_t value = gauge->value, low = gauge->low, high = gauge->high;
    if (low != value) low = atomic_exchange(&gauge->low, value); // an idle site's cache line stays the job's
    if (high != value) high = atomic_exchange(&gauge->high, value);
    return (struct total){(double)value, (double)(low < value ? low : value), (double)(high > value ? high : value)};
}

static uint64_t hash_place(uint64_t hash, const struct frame *frame) {
    if (frame->line) return hash_number(hash_text(hash, frame->file), (uint64_t)frame->line);
    return hash_number(hash_text(hash, frame->module), frame->offset);
}

static uint64_t folding_key(const struct row_site *site, const struct frame *frames, size_t count) {
    uint64_t key = hash_number(hash_number(site->kind, (uint64_t)site->device), site->in_backward);
    key = hash_text(hash_text(key, site->pool), site->library);
    size_t taken = 0, first_python = 0;
    for (size_t i = 0; i < count && taken < USER_FRAMES_IN_KEY; i++) {
        if (!frames[i].is_user) continue;
        key = hash_place(key, &frames[i]);
        taken++;
    }
    if (taken) return key;
    // No code of the user's, as in a server that is run as a package. Python frames say more than native ones.
    while (first_python < count && !frames[first_python].is_python) first_python++;
    size_t first = first_python < count ? first_python : 0;
    for (size_t i = first; i < count && i < first + OTHER_FRAMES_IN_KEY; i++) key = hash_place(key, &frames[i]);
    return key;
}

static void show_stack(struct slot_reader *reader, struct folded_site *site, uint32_t number) {
    struct frame frames[MAX_STACK_FRAMES];
    site->shown = number;
    site->row.stack = record_stack(reader->recorder, frames, slot_stack(reader, number, frames));
    record_row(reader->recorder, &(struct row){ROW_SITE, .site = site->row});
}

static struct site_state *state_of(struct slot_reader *reader, uint32_t number) {
    while (reader->states.count <= number) LIST_PUSH(&reader->states)->folded = 0;
    return &reader->states.items[number];
}

// NULL for a site that holds nothing by its nature, or is nonsense.
static struct folded_site *fold(struct slot_reader *reader, uint32_t number) {
    struct site_state *state = state_of(reader, number);
    if (state->folded) return &reader->sites.items[state->folded - 1];
    const struct wire_site *shared = &reader->slot->sites[number];
    unsigned kind = shared->kind;
    if (kind >= SITE_KIND_COUNT) return NULL;
    struct frame frames[MAX_STACK_FRAMES];
    size_t count = slot_stack(reader, number, frames);
    struct row_site row = {.process = reader->member->row.id,
                           .device = slot_device(reader, shared->device),
                           .kind = (enum site_kind)kind,
                           .in_backward = shared->in_backward != 0};
    attribute_site(&row, frames, count);
    uint64_t key = folding_key(&row, frames, count);
    if (!map_get(&reader->sites_by_key, key)) {
        struct folded_site *site = LIST_PUSH(&reader->sites);
        site->row = row;
        site->row.id = next_id(reader->recorder, ROW_SITE);
        site->row.library = site->library = xstrdup(row.library);
        show_stack(reader, site, number);
        map_set(&reader->sites_by_key, key, reader->sites.count);
    }
    state->folded = (uint32_t)map_get(&reader->sites_by_key, key);
    return &reader->sites.items[state->folded - 1];
}

static void add_total(struct total *sum, struct total part) {
    sum->value += part.value;
    sum->low += part.low;
    sum->high += part.high;
}

static void read_site(struct slot_reader *reader, uint32_t number, bool last) {
    struct wire_site *shared = &reader->slot->sites[number];
    struct total bytes = read_gauge(&shared->bytes), count = read_gauge(&shared->count);
    // Resolving a stack costs far more than reading a total, so the heap's small, passing blocks are left alone.
    bool sampled = shared->kind == SITE_HEAP || shared->kind == SITE_PYTHON_OBJECTS;
    bool lasts = count.low > 0 || (last && count.value > 0) || bytes.value >= LARGE_BLOCK_BYTES;
    bool matters = sampled ? lasts : count.high > 0;
    struct folded_site *site = matters || state_of(reader, number)->folded ? fold(reader, number) : NULL;
    if (!site) return;
    add_total(&site->bytes, bytes);
    add_total(&site->count, count);
    site->created += (double)shared->created;

    // Of the stacks folded together, show the one that piles up, if any does. The margin keeps it from flipping.
    struct site_state *state = state_of(reader, number);
    double level = bytes.high > 0 ? bytes.low : count.low;
    if (level <= state->highest_floor) return;
    state->highest_floor = level;
    if (++state->rises > 2 * state_of(reader, site->shown)->rises) show_stack(reader, site, number);
}

static void send_sites(struct slot_reader *reader) {
    reader->member->gpu_bytes = reader->member->gpu_objects = 0;
    for (size_t i = 0; i < reader->sites.count; i++) {
        struct folded_site *site = &reader->sites.items[i];
        struct row_series key = {.process = site->row.process, .site = site->row.id, .device = site->row.device};
        enum site_role role = site_kind_role(site->row.kind);
        if (role == ROLE_IN_POOL || role == ROLE_GPU_MEMORY) reader->member->gpu_bytes += site->bytes.low;
        if (role == ROLE_GPU_OBJECT) reader->member->gpu_objects += site->count.low;
        if (role == ROLE_GPU_MEMORY && site->row.pool && !pool_named(site->row.pool)->in_use_metric)
            reader->member->has_closed_pool = true;
        site->has_bytes |= site->bytes.high > 0;
        key.metric = METRIC_SITE_BYTES;
        if (site->has_bytes) record_range(reader->recorder, key, site->bytes.value, site->bytes.low, site->bytes.high);
        key.metric = METRIC_SITE_COUNT;
        record_range(reader->recorder, key, site->count.value, site->count.low, site->count.high);
        key.metric = METRIC_SITE_CREATED;
        if (site->created > 0) record_range(reader->recorder, key, site->created, site->created, site->created);
        site->bytes = site->count = (struct total){0};
        site->created = 0;
    }
}

void slot_read_sites(struct slot_reader *reader, bool last) {
    uint32_t count = at_most(reader->slot->site_count, WIRE_SITES);
    for (uint32_t number = 1; number < count; number++) read_site(reader, number, last);
    send_sites(reader);
}

const struct row_site *member_site(const struct member *member, uint32_t number) {
    const struct slot_reader *reader = member->own->reader;
    uint32_t folded = reader && number < reader->states.count ? reader->states.items[number].folded : 0;
    return folded ? &reader->sites.items[folded - 1].row : NULL;
}

double slot_most_in_pool(const struct slot_reader *reader, const char *pool, int ordinal) {
    double bytes = 0;
    for (uint32_t number = 1, count = at_most(reader->slot->site_count, WIRE_SITES); number < count; number++) {
        const struct wire_site *site = &reader->slot->sites[number];
        if (site_kind_role(site->kind) != ROLE_GPU_MEMORY || site->device != ordinal) continue;
        uint32_t folded = number < reader->states.count ? reader->states.items[number].folded : 0;
        if (!folded || !site->native_depth || text_is(reader->sites.items[folded - 1].row.pool, pool))
            bytes += (double)site->bytes.value;
    }
    return bytes;
}

void slot_clear_sites(struct slot_reader *reader) {
    send_sites(reader);
}

void holdings_add(struct slot_reader *reader, holding_list *holdings, struct map *places, struct wire_holding held) {
    if (!held.site || held.site >= at_most(reader->slot->site_count, WIRE_SITES) || held.count <= 0) return;
    const struct folded_site *site = fold(reader, held.site);
    if (!site) return;
    uint64_t id = (uint64_t)site->row.id;
    if (!map_get(places, id)) {
        LIST_PUSH(holdings)->site = site->row.id;
        map_set(places, id, holdings->count);
    }
    struct holding *holding = &holdings->items[map_get(places, id) - 1];
    holding->bytes += (double)held.bytes;
    holding->count += (double)held.count;
}
