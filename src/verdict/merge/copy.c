// Moves a finding from the verdict on one recording to the verdict on the job.
#include "verdict/merge/job.h"

static const struct frame *copy_frame(struct verdict *verdict, const struct frame *frame) {
    if (!frame) return NULL;
    struct frame *copy = arena_alloc(&verdict->arena, 1, sizeof *copy);
    *copy = verdict_copy_frame(verdict, frame);
    return copy;
}

struct location copy_location(struct verdict *verdict, const struct location *location) {
    struct location copy = *location;
    struct frame *stack = arena_alloc(&verdict->arena, location->depth, sizeof *stack);
    copy.label = arena_strdup(&verdict->arena, location->label);
    copy.process_name = arena_strdup(&verdict->arena, location->process_name);
    copy.stack = stack;
    copy.where = NULL;
    for (size_t i = 0; i < location->depth; i++) {
        stack[i] = verdict_copy_frame(verdict, &location->stack[i]);
        if (location->where == &location->stack[i]) copy.where = &stack[i];
    }
    if (!copy.where) copy.where = copy_frame(verdict, location->where);
    return copy;
}

static void copy_rows(struct verdict *verdict, ledger_rows *to, const ledger_rows *from) {
    for (size_t i = 0; i < from->count; i++) {
        struct ledger_row row = from->items[i];
        row.label = arena_strdup(&verdict->arena, row.label);
        row.path = arena_strdup(&verdict->arena, row.path);
        row.where = copy_frame(verdict, row.where);
        *LIST_PUSH(to) = row;
    }
}

struct ledger *copy_ledger(struct verdict *verdict, const struct ledger *ledger) {
    struct ledger *copy = verdict_new_ledger(verdict, ledger->device, ledger->time, ledger->total_bytes);
    copy_rows(verdict, &copy->rows, &ledger->rows);
    copy_rows(verdict, &copy->parts, &ledger->parts);
    return copy;
}

static struct kept_by copy_kept_by(struct verdict *verdict, struct kept_by holder) {
    holder.path = arena_strdup(&verdict->arena, holder.path);
    holder.type = arena_strdup(&verdict->arena, holder.type);
    holder.description = arena_strdup(&verdict->arena, holder.description);
    holder.scope = copy_frame(verdict, holder.scope);
    return holder;
}

// A thousand ranks have the same few lines, so only the blamed frame of each is kept.
static struct location copy_line(struct verdict *verdict, struct location location) {
    location.stack = location.where;
    location.depth = location.where != NULL;
    return copy_location(verdict, &location);
}

// A job may have thousands of ranks, so a line goes without its stack.
static struct time_share *copy_shares(struct verdict *verdict, const struct time_share *shares, size_t count) {
    struct time_share *copies = arena_alloc(&verdict->arena, count, sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        copies[i] = shares[i];
        copies[i].location = copy_line(verdict, shares[i].location);
    }
    return copies;
}

struct pace copy_pace(struct verdict *verdict, struct pace pace) {
    pace.location = copy_line(verdict, pace.location);
    if (verdict->paces.count) pace.phase_count = 0;
    pace.phases = copy_shares(verdict, pace.phases, pace.phase_count);
    pace.lines = copy_shares(verdict, pace.lines, pace.line_count);
    return pace;
}

static void copy_texts(struct verdict *verdict, text_list *to, const text_list *from) {
    for (size_t i = 0; i < from->count; i++) *LIST_PUSH(to) = arena_strdup(&verdict->arena, from->items[i]);
}

// The fit is left out, as it points into a model that is gone.
struct finding *copy_finding(struct verdict *verdict, const struct finding *finding) {
    struct finding *copy = verdict_add(verdict, finding->id, finding->cause, finding->severity);
    copy->summary = arena_strdup(&verdict->arena, finding->summary);
    copy->fix = arena_strdup(&verdict->arena, finding->fix);
    copy->location = copy_location(verdict, &finding->location);
    copy->traits = finding->traits;
    copy->from = finding->from;
    copy->to = finding->to;
    for (size_t i = 0; i < finding->related.count; i++)
        *LIST_PUSH(&copy->related) = copy_location(verdict, &finding->related.items[i]);
    for (size_t i = 0; i < finding->evidence.count; i++) {
        struct evidence evidence = finding->evidence.items[i];
        evidence.text = arena_strdup(&verdict->arena, evidence.text);
        *LIST_PUSH(&copy->evidence) = evidence;
    }
    for (size_t i = 0; i < finding->kept_by.count; i++)
        *LIST_PUSH(&copy->kept_by) = copy_kept_by(verdict, finding->kept_by.items[i]);
    copy_texts(verdict, &copy->details, &finding->details);
    copy_texts(verdict, &copy->notes, &finding->notes);
    if (finding->ledger) copy->ledger = copy_ledger(verdict, finding->ledger);
    return copy;
}

static struct collective_call *copy_calls(struct verdict *verdict, const struct collective_call *calls, size_t count,
                                          struct map *places) {
    struct collective_call *copies = arena_alloc(&verdict->arena, count, sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        struct location *place = (struct location *)map_get(places, (uint64_t)calls[i].location);
        if (!place) {
            place = arena_alloc(&verdict->arena, 1, sizeof *place);
            *place = copy_line(verdict, *calls[i].location);
            map_set(places, (uint64_t)calls[i].location, (uint64_t)place);
        }
        copies[i] = calls[i];
        copies[i].what = arena_strdup(&verdict->arena, calls[i].what);
        copies[i].location = place;
    }
    return copies;
}

void copy_communicators(struct verdict *to, const struct verdict *from) {
    struct map places = {0};
    for (size_t i = 0; i < from->communicators.count; i++) {
        struct communicator_end end = from->communicators.items[i];
        end.id = arena_strdup(&to->arena, end.id);
        end.calls = copy_calls(to, end.calls, end.call_count, &places);
        end.transfers = copy_calls(to, end.transfers, end.transfer_count, &places);
        end.place = copy_line(to, end.place);
        *LIST_PUSH(&to->communicators) = end;
    }
    map_free(&places);
}
