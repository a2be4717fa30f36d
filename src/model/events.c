// Takes in events and threads' activities.
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "model/index.h"

// Events are in order of time, then of id.
static size_t event_place(const event_list *events, const struct row_event *event) {
    size_t low = 0, high = events->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct row_event *other = events->items[middle];
        if (other->time < event->time || (other->time == event->time && other->id < event->id))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void list_event(event_list *events, struct row_event *event) {
    size_t at = event_place(events, event);
    *LIST_INSERT(events, at) = event;
}

static void unlist_event(event_list *events, const struct row_event *event) {
    size_t at = event_place(events, event);
    LIST_REMOVE(events, at);
}

void drop_event(struct model *model, struct event_entry *event) {
    struct process_entry *owner = entry_of(&model->index->processes, event->row.process);
    if (owner) unlist_event(&owner->process.events, &event->row);
    unlist_event(&model->events, &event->row);
    set_entry(&model->index->events, event->row.id, NULL);
    free(event->source);
    free(event);
}

static double amount_or_unknown(double amount) {
    return is_amount(amount) ? amount : NAN;
}

// Holdings are of the event's own process, so none outlives its site.
static void keep_known_holdings(const struct model *model, struct row_event *event) {
    struct holding *holdings = (struct holding *)event->holdings; // the model's own copy
    size_t kept = 0;
    for (size_t i = 0; i < event->holding_count; i++) {
        struct holding holding = holdings[i];
        const struct site *site = model_site(model, holding.site);
        if (site && site->row.process == event->process)
            holdings[kept++] =
                (struct holding){holding.site, amount_or_unknown(holding.bytes), amount_or_unknown(holding.count)};
    }
    event->holding_count = kept;
}

void put_event(struct model *model, const struct row *row) {
    struct process_entry *owner = entry_of(&model->index->processes, row->event.process);
    if (row->event.id <= 0 || !row->event.kind || !is_time(row->event.time) || (row->event.process && !owner)) return;
    struct event_entry *entry = xcalloc(1, sizeof *entry);
    entry->source = row_clone(row);
    struct row_event *event = &entry->row;
    *event = entry->source->event;
    event->stack = known_stack(model, event->stack);
    event->device = known_device(event->device);
    event->free_bytes = amount_or_unknown(event->free_bytes);
    event->total_bytes = amount_or_unknown(event->total_bytes);
    event->launches = amount_or_unknown(event->launches);
    keep_known_holdings(model, event);

    struct event_entry *replaced = entry_of(&model->index->events, event->id);
    if (replaced) drop_event(model, replaced);
    set_entry(&model->index->events, event->id, entry);
    list_event(&model->events, event);
    if (owner) list_event(&owner->process.events, event);
}

void drop_activity(struct model *model, struct activity_entry *activity) {
    struct process *owner = entry_of(&model->index->processes, activity->row.process);
    struct activity_entry *last = (struct activity_entry *)owner->activities.items[--owner->activities.count];
    owner->activities.items[activity->place] = &last->row;
    last->place = activity->place;
    set_entry(&model->index->activities, activity->row.id, NULL);
    free(activity->source);
    free(activity);
}

void put_activity(struct model *model, const struct row *row) {
    const struct row_activity *given = &row->activity;
    struct activity_entry *replaced = entry_of(&model->index->activities, given->id);
    struct process *owner = entry_of(&model->index->processes, given->process);
    bool holds = given->seconds > 0 && is_time(given->seconds) && is_time(given->from) && is_time(given->to);
    struct row *source = holds && owner && given->id > 0 ? row_clone(row) : NULL;
    if (replaced) drop_activity(model, replaced);
    if (!source) return;

    struct activity_entry *entry = xcalloc(1, sizeof *entry);
    *entry = (struct activity_entry){source->activity, source, owner->activities.count};
    entry->row.stack = known_stack(model, entry->row.stack);
    entry->row.to = fmax(entry->row.from, entry->row.to);
    entry->row.state = or_empty(entry->row.state);
    set_entry(&model->index->activities, entry->row.id, entry);
    *LIST_PUSH(&owner->activities) = &entry->row;
}
