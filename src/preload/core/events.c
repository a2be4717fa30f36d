#include "preload/core/events.h"

#include <string.h>

#include "preload/core/index.h"
#include "preload/core/sites.h"

enum { MAX_STRING_BYTES = 4096 };

// The counts in the slot are copies of these, so a job that scribbles on it cannot send us out of bounds.
static uint32_t string_bytes, fact_count, counter_count;
static uint64_t event_count, snapshot_count;
static struct counter *counters[WIRE_COUNTERS];

static void copy_text(char *to, size_t size, const char *text) {
    size_t length = text ? strnlen(text, size - 1) : 0;
    if (length) memcpy(to, text, length);
    to[length] = '\0';
}

wire_string string_intern_locked(const char *text) {
    if (!text || !*text) return 0;
    uint64_t hash = mix_text(SEED_STRING, text);
    wire_string found = index_get(hash);
    size_t size = strnlen(text, MAX_STRING_BYTES - 1) + 1;
    if (found || 1 + string_bytes + size > WIRE_STRING_BYTES) return found;
    wire_string offset = 1 + string_bytes;
    copy_text(session_memory->strings + offset, size, text);
    string_bytes += size;
    session_memory->string_bytes = 1 + string_bytes;
    index_put(hash, offset);
    return offset;
}

wire_string string_intern(const char *text) {
    tables_lock();
    wire_string offset = string_intern_locked(text);
    tables_unlock();
    return offset;
}

static uint64_t take_snapshot(void) {
    struct wire_snapshot *snapshot = &session_memory->snapshots[++snapshot_count % WIRE_SNAPSHOTS];
    snapshot->number = 0;
    sites_snapshot_locked(snapshot);
    snapshot->number = snapshot_count;
    session_memory->snapshot_count = snapshot_count;
    return snapshot_count;
}

void report_event(const struct event *event) {
    tables_lock();
    struct wire_event *out = &session_memory->events[++event_count % WIRE_EVENTS];
    out->number = 0;
    out->nanoseconds = now_nanoseconds();
    out->code = event->code;
    out->target = event->target;
    out->bytes = event->bytes;
    out->free_bytes = event->free_bytes;
    out->total_bytes = event->total_bytes;
    out->launches = session_memory->launches;
    out->snapshot = event->with_holdings ? take_snapshot() : 0;
    out->site = event->site;
    out->device = event->device;
    copy_text(out->kind, sizeof out->kind, event->kind);
    copy_text(out->name, sizeof out->name, event->name);
    copy_text(out->text, sizeof out->text, event->text);
    out->number = event_count;
    session_memory->event_count = event_count;
    tables_unlock();
}

void report_fact(const char *key, const char *value) {
    tables_lock();
    wire_string name = string_intern_locked(key);
    uint32_t at = 0;
    while (at < fact_count && session_memory->facts[at].key != name) at++;
    if (name && at < WIRE_FACTS) {
        session_memory->facts[at].key = name;
        session_memory->facts[at].value = string_intern_locked(value);
        if (at == fact_count) session_memory->fact_count = ++fact_count;
    }
    tables_unlock();
}

// Takes no lock, as a counter may first be used inside bookkeeping or outside it. A race leaves one cell unused.
static _Atomic int64_t *cell_of(struct counter *counter) {
    static _Atomic int64_t spare;
    struct wire_slot *slot = session_slot();
    if (!slot) return &spare;
    _Atomic int64_t *cell = atomic_load_explicit(&counter->cell, memory_order_acquire);
    if (cell) return cell;
    uint32_t at = __atomic_fetch_add(&counter_count, 1, __ATOMIC_RELAXED);
    if (at >= WIRE_COUNTERS) {
        counter->cell = &spare;
        return &spare;
    }
    counters[at] = counter;
    struct wire_counter *shared = &slot->counters[at];
    if (!atomic_compare_exchange_strong(&counter->cell, &cell, &shared->value)) return cell;
    shared->device = counter->device;
    copy_text(shared->name + 1, sizeof shared->name - 1, counter->name + 1);
    __atomic_store_n(&shared->name[0], counter->name[0], __ATOMIC_RELEASE); // the name marks it as ready
    uint32_t published = slot->counter_count;
    while (published <= at && !atomic_compare_exchange_weak(&slot->counter_count, &published, at + 1)) continue;
    return &shared->value;
}

void counter_add(struct counter *counter, int64_t amount) {
    atomic_fetch_add_explicit(cell_of(counter), amount, memory_order_relaxed);
}

void counter_set(struct counter *counter, int64_t value) {
    atomic_store_explicit(cell_of(counter), value, memory_order_relaxed);
}

static void reset(void) {
    for (uint32_t i = 0; i < WIRE_COUNTERS; i++)
        if (counters[i]) counters[i]->cell = NULL;
    string_bytes = fact_count = counter_count = 0;
    event_count = snapshot_count = 0;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(reset);
}
