// Records how far each communicator has got, and its latest calls when they pause.
#include <stdio.h>
#include <stdlib.h>

#include "knowledge/nccl.h"
#include "record/environment/identity.h"
#include "record/slot/private.h"
#include "schema/names_waits.h"

static const double SEND_PERIOD = 2;

struct communicator_state {
    uint64_t id, seen, summed_up, listed; // the last three count calls of every kind, plus one
    uint64_t collectives_listed;
    double changed_at, summed_up_at;
    int summary, calls[WIRE_COLLECTIVES], transfers[WIRE_PEERS][2]; // the ids of their events
};

static void send_call(struct slot_reader *reader, int *id, struct row_event event, struct wire_collective call) {
    char text[64];
    struct frame frames[MAX_STACK_FRAMES];
    snprintf(text, sizeof text, "%s %s", collective_operation_name(call.operation), collective_type_name(call.type));
    uint64_t stack = map_get(&reader->call_stacks, call.site + 1ULL);
    if (!stack) stack = (uint64_t)record_stack(reader->recorder, frames, slot_stack(reader, call.site, frames));
    map_set(&reader->call_stacks, call.site + 1ULL, stack);
    event.text = text;
    event.stack = (int)stack;
    event.bytes = call.items;
    event.target = call.rank;
    record_event_as(reader->recorder, id, event);
}

static void list_calls(struct slot_reader *reader, const struct wire_communicator *shared,
                       struct communicator_state *state, struct row_event event) {
    uint64_t count = (uint64_t)event.code, fresh = count - state->collectives_listed;
    event.kind = EVENT_COLLECTIVE;
    for (uint64_t left = fresh < WIRE_COLLECTIVES ? fresh : WIRE_COLLECTIVES; left; left--) {
        uint64_t number = count - left;
        struct wire_collective call = shared->calls[number % WIRE_COLLECTIVES];
        event.code = (int64_t)number + 1;
        if (shared->count - number <= WIRE_COLLECTIVES)
            send_call(reader, &state->calls[number % WIRE_COLLECTIVES], event, call);
    }
    state->collectives_listed = count;
    event.kind = EVENT_TRANSFER;
    for (size_t i = 0; shared->transfer_count && i < WIRE_PEERS; i++)
        for (size_t way = 0; way < 2; way++) {
            event.code = (int64_t)shared->transfers[i][way].count;
            if (event.code) send_call(reader, &state->transfers[i][way], event, shared->transfers[i][way].last);
        }
}

static void read_communicator(struct slot_reader *reader, const struct wire_communicator *shared,
                              struct communicator_state *state, bool last) {
    struct recorder *recorder = reader->recorder;
    uint64_t id = shared->id, count = shared->count, seen = count + shared->transfer_count + 1;
    if (id != state->id) state->seen = state->summed_up = state->listed = state->collectives_listed = 0;
    state->id = id;
    if (seen != state->seen) state->changed_at = recorder->now;
    state->seen = seen;
    bool has_paused = last || recorder->now - state->changed_at >= recorder->stall_after / 4;
    if (!id || (has_paused ? seen == state->listed
                           : seen == state->summed_up || recorder->now - state->summed_up_at < SEND_PERIOD))
        return;
    char name[24];
    snprintf(name, sizeof name, "%016llx", (unsigned long long)id);
    struct row_event event = event_now(recorder, EVENT_COMMUNICATOR, reader->member->row.id);
    event.time = state->changed_at;
    event.name = name;
    event.code = (int64_t)count;
    event.target = shared->rank;
    event.bytes = (uint32_t)shared->size;
    record_event_as(recorder, &state->summary, event);
    state->summed_up = seen;
    state->summed_up_at = recorder->now;
    if (has_paused) list_calls(reader, shared, state, event);
    if (has_paused) state->listed = seen;
}

// The first communicator is that of all the ranks, unless this process has several of them.
static void learn_rank(struct slot_reader *reader) {
    const struct wire_communicator *first = reader->slot->communicators;
    bool drives_several = reader->slot->communicator_count > 1 && first[1].id == first->id;
    if (first->count && first->size > 1 && first->rank >= 0 && first->rank < first->size && !drives_several)
        record_learnt_rank(reader->recorder, reader->member, first->rank, first->size);
}

void slot_read_collectives(struct slot_reader *reader, bool last) {
    uint32_t count = at_most(reader->slot->communicator_count, WIRE_COMMUNICATORS);
    if (count) learn_rank(reader);
    for (uint32_t i = 0; i < count; i++) {
        if (!reader->communicators[i]) reader->communicators[i] = xcalloc(1, sizeof(struct communicator_state));
        read_communicator(reader, &reader->slot->communicators[i], reader->communicators[i], last);
    }
}
