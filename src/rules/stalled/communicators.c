// Copies each rank's last collectives out of the model, so that they outlast it.
#include <math.h>
#include <stdlib.h>

#include "rules/stalled/collectives.h"
#include "rules/stalled/text.h"
#include "schema/names.h"
#include "schema/names_waits.h"

static const struct location *place_of_call(const struct rule_context *context, const struct row_event *event,
                                            struct map *places) {
    struct location *place = (struct location *)map_get(places, (uint64_t)event->stack + 1);
    if (place) return place;
    place = arena_alloc(&context->verdict->arena, 1, sizeof *place);
    *place = locate(context, event->process, event->stack, NO_DEVICE);
    map_set(places, (uint64_t)event->stack + 1, (uint64_t)place);
    return place;
}

static int by_number(const void *one, const void *other) {
    const struct collective_call *a = one, *b = other;
    return (a->number > b->number) - (a->number < b->number);
}

static struct collective_call *list_calls(const struct rule_context *context, const struct process *process,
                                          const char *id, const char *kind, struct map *places, size_t *count) {
    LIST(struct collective_call) calls = {0};
    for (size_t i = 0; i < process->events.count; i++) {
        const struct row_event *event = process->events.items[i];
        if (text_is(event->kind, kind) && text_is(event->name, id))
            *LIST_PUSH(&calls) = (struct collective_call){event->code, event->target, event->bytes,
                                                          arena_strdup(&context->verdict->arena, or_empty(event->text)),
                                                          place_of_call(context, event, places)};
    }
    struct collective_call *kept = arena_alloc(&context->verdict->arena, calls.count, sizeof *kept);
    if (calls.count) qsort(memcpy(kept, calls.items, calls.count * sizeof *kept), calls.count, sizeof *kept, by_number);
    *count = calls.count;
    free(calls.items);
    return kept;
}

static void find_place(const struct rule_context *context, const struct wait_snapshot *snapshot,
                       const struct process *process, struct communicator_end *end) {
    const struct waiter *main_thread = snapshot ? thread_of(snapshot, process, process->row.pid) : NULL;
    struct stall stall = main_thread ? follow_waits_from(snapshot, main_thread) : (struct stall){0};
    const struct row_activity *last = stall.waiter ? stall.waiter->activity : NULL;
    for (size_t i = 0; !stall.waiter && i < process->activities.count; i++) {
        const struct row_activity *seen = process->activities.items[i];
        if (seen->is_main && stack_own_code(model_stack(context->model, seen->stack)) && (!last || seen->to > last->to))
            last = seen;
    }
    end->place = locate(context, process->row.id, last ? last->stack : 0, NO_DEVICE);
    end->place.label = stall.waiter ? stall_doing(context->verdict, stall.waiter, stall.meaning)
                       : snapshot && !isnan(process->row.ended) ? "has ended, and was last seen"
                                                                : "was last seen";
    end->waits = stall.meaning == MEANS_COLLECTIVE;
}

static int job_rank_of(const struct model *model, const struct process *process, int otherwise) {
    double rank = model_fact_number(model, process->row.id, FACT_RANK);
    if (isnan(rank)) rank = model_fact_number(model, 0, FACT_RANK);
    return rank >= 0 && rank < INT32_MAX ? (int)rank : otherwise;
}

void list_communicators(const struct rule_context *context, const struct wait_snapshot *snapshot) {
    const struct model *model = context->model;
    struct verdict *verdict = context->verdict;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        struct map places = {0};
        struct communicator_end end = {0};
        for (size_t j = 0; j < process->events.count; j++) {
            const struct row_event *event = process->events.items[j];
            if (!text_is(event->kind, EVENT_COMMUNICATOR) || event->bytes < 2 || event->bytes > INT32_MAX ||
                (uint64_t)event->target >= event->bytes || event->code < 0 || event->code == INT64_MAX)
                continue;
            if (!end.place.label) find_place(context, snapshot, process, &end);
            bool shares_process = text_is(end.id, event->name);
            end.id = arena_strdup(&verdict->arena, or_empty(event->name));
            end.rank = (int)event->target;
            end.size = (int)event->bytes;
            end.job_rank = job_rank_of(model, process, end.rank);
            end.count = event->code;
            end.calls = list_calls(context, process, end.id, EVENT_COLLECTIVE, &places, &end.call_count);
            end.transfers = list_calls(context, process, end.id, EVENT_TRANSFER, &places, &end.transfer_count);
            // The events do not say which of one process's ranks made a call, so there is nothing to compare.
            if (!shares_process) *LIST_PUSH(&verdict->communicators) = end;
        }
        map_free(&places);
    }
}
