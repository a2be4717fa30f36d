// Turns a reading into holders and their series. A holder that a reading lacks has fallen to nothing.
#include <math.h>

#include "record/heap/state.h"
#include "record/private.h"
#include "schema/names_heap.h"

static const char *const METRICS[] = RESOURCE_METRICS;
_Static_assert(COUNT_OF(METRICS) == RESOURCE_COUNT, "each resource has a metric");
enum { ITEMS_BIT = RESOURCE_COUNT, LIMIT_BIT, ALIASED_BIT };

static void send(struct recorder *recorder, const struct sent_holder *sent, const char *metric, int site, double time,
                 double value) {
    struct row_series key = {
        .process = sent->row.process, .site = site, .device = NO_DEVICE, .metric = metric, .holder = sent->row.id};
    record_earlier(recorder, key, time, value);
}

// A series starts with its first figure above 0.
static void send_figure(struct recorder *recorder, struct sent_holder *sent, unsigned bit, double time, double value) {
    if (value > 0) sent->metrics |= 1U << bit;
    static const char *const OTHERS[] = {METRIC_HOLDER_ITEMS, METRIC_HOLDER_LIMIT, METRIC_HOLDER_ALIASED};
    const char *metric = bit < RESOURCE_COUNT ? METRICS[bit] : OTHERS[bit - RESOURCE_COUNT];
    if (sent->metrics & 1U << bit) send(recorder, sent, metric, 0, time, round(value));
}

static void send_figures(struct recorder *recorder, struct sent_holder *sent, const struct holder_figures *figures,
                         double time) {
    send_figure(recorder, sent, ITEMS_BIT, time, figures->items);
    send_figure(recorder, sent, LIMIT_BIT, time, figures->limit);
    for (unsigned i = 0; i < RESOURCE_COUNT; i++) send_figure(recorder, sent, i, time, figures->amounts[i]);
}

static void send_sites(struct recorder *recorder, struct sent_holder *sent, const struct site_share *shares,
                       double time) {
    for (size_t i = 0; i < HOLDER_SITES; i++) {
        bool stays = false;
        for (size_t j = 0; j < HOLDER_SITES; j++) stays |= (int)shares[j].site == sent->sites[i];
        if (sent->sites[i] && !stays) send(recorder, sent, METRIC_HOLDER_SITE, sent->sites[i], time, 0);
    }
    for (size_t i = 0; i < HOLDER_SITES; i++)
        if ((sent->sites[i] = (int)shares[i].site))
            send(recorder, sent, METRIC_HOLDER_SITE, sent->sites[i], time, round(shares[i].amount));
}

static struct sent_holder *sent_holder_of(struct heap_watch *watch, uint64_t key) {
    uint64_t place = map_get(&watch->holder_places, key);
    return place ? &watch->holders.items[place - 1] : NULL;
}

static void send_row(struct recorder *recorder, const struct member *member, struct sent_holder *sent,
                     const struct heap_holder *holder, bool is_dying) {
    struct row_holder row = sent->row;
    struct frame frame = {0};
    if (holder->file)
        frame = member_python_frame(recorder, member, holder->file, holder->function ? holder->function : "<module>",
                                    holder->line);
    if (!row.stack) row.stack = sent->row.stack = record_stack(recorder, &frame, holder->file != NULL);
    row.path = holder->path;
    row.classes = holder->classes;
    row.contents = holder->contents;
    row.form = holder_form_name(holder->form);
    row.objects = holder->objects;
    row.max_items = holder->now.limit;
    row.is_unused = is_dying && !row.parent && !symbols_may_use(recorder->symbols, &frame, holder->path);
    uint64_t hash =
        hash_text(hash_text(hash_text((uint64_t)row.objects << 1 | row.is_unused, row.path), row.contents), row.form);
    hash = hash_number(hash, (uint64_t)fmin(fmax(row.max_items, 0), 0x1p62));
    // One that has been emptied is still told of as it was when it held something.
    if (hash != sent->hash && (row.contents || !sent->hash))
        record_row(recorder, &(struct row){ROW_HOLDER, .holder = row});
    sent->hash = hash;
}

static void record_holder(struct recorder *recorder, const struct heap_task *task, const struct heap_holder *holder) {
    struct heap_watch *watch = heap_watch_of(task->member);
    struct sent_holder *sent = sent_holder_of(watch, holder->key);
    bool is_new = !sent;
    if (is_new) {
        const struct sent_holder *parent = sent_holder_of(watch, holder->parent_key);
        struct row_holder row = {next_id(recorder, ROW_HOLDER), task->member->row.id,
                                 .parent = parent ? parent->row.id : 0};
        (sent = LIST_PUSH(&watch->holders))->row = row;
        map_set(&watch->holder_places, holder->key, watch->holders.count);
    }
    send_row(recorder, task->member, sent, holder, task->request.is_dying);
    if (is_new && watch->reads > 1) send_figures(recorder, sent, &holder->last_time, watch->recorded_at);
    send_figures(recorder, sent, &holder->now, task->started);
    send_figure(recorder, sent, ALIASED_BIT, task->started, holder->aliased_bytes);
    send_sites(recorder, sent, holder->sites, task->started);
    sent->read = watch->reads;
}

void record_reading(struct recorder *recorder, const struct heap_task *task) {
    struct heap_watch *watch = heap_watch_of(task->member);
    watch->reads++;
    for (size_t i = 0; i < task->reading.holders.count; i++)
        record_holder(recorder, task, &task->reading.holders.items[i]);
    for (size_t i = 0; i < watch->holders.count && task->reading.is_whole; i++) {
        struct sent_holder *sent = &watch->holders.items[i];
        if (sent->read == watch->reads) continue;
        send_figures(recorder, sent, &(struct holder_figures){0}, task->started);
        send_sites(recorder, sent, (struct site_share[HOLDER_SITES]){0}, task->started);
    }
    const struct sent_holder process = {.row.process = task->member->row.id};
    send(recorder, &process, METRIC_HEAP_READS, 0, task->started, watch->reads);
    send(recorder, &process, METRIC_HEAP_OBJECTS, 0, task->started, task->reading.objects);
    watch->recorded_at = task->started;
}
