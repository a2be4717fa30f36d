#include "record/slot/iterations.h"

#include <math.h>

enum { MOST_LOOPS = 64, LOOKS_TO_RECORD = 5 };

uint64_t loop_key(const struct frame *line, const struct frame *callers, size_t caller_count) {
    uint64_t key = frame_line_key(line);
    for (size_t i = 0; i < caller_count; i++) key = hash_number(key, frame_line_key(&callers[i]));
    return key;
}

struct iterated_loop *iterated_loop(const struct slot_reader *reader, uint64_t key) {
    for (size_t i = 0; i < reader->iterated.count; i++)
        if (reader->iterated.items[i].key == key) return &reader->iterated.items[i];
    return NULL;
}

// One that was seen but once or twice makes room for a new one.
static struct iterated_loop *add_loop(struct slot_reader *reader) {
    if (reader->iterated.count < MOST_LOOPS) return LIST_PUSH(&reader->iterated);
    for (size_t i = 0; i < MOST_LOOPS; i++) {
        struct iterated_loop *loop = &reader->iterated.items[i];
        if (loop->is_left && !loop->row.id && !loop->has_hooks) return memset(loop, 0, sizeof *loop);
    }
    return NULL;
}

static void leave(struct iterated_loop *loop, double now) {
    const double slack = 2;
    double reach = 1 + slack * loop->turns_a_second * (now - loop->latest.seen_at);
    if (!loop->is_left && loop->latest.left <= reach) loop->last_turns = fmax(loop->latest.left, 0);
    loop->is_left = true;
}

// A new iterator often gets the address of the last, which at worst leaves its turns out.
static bool continues(struct entry entry, struct entry before) {
    return entry.iterator == before.iterator && entry.position >= before.position;
}

static void follow(struct slot_reader *reader, struct iterated_loop *loop, const struct loop_sighting *sighting) {
    struct entry entry = {sighting->iterator, sighting->position, sighting->left, reader->recorder->now};
    bool is_quiet = reader->calls == loop->calls_before;
    loop->calls_before = reader->calls;
    if (continues(entry, loop->candidate) && entry.position > loop->candidate.position) {
        loop->seen_turns += fmax(loop->candidate.position - sighting->start, 1);
        loop->assumed_turns += loop->last_turns;
        loop->latest = loop->candidate;
        loop->turns_a_second = loop->quiet_looks = 0;
    } else if (!continues(entry, loop->latest)) {
        leave(loop, entry.seen_at);
        loop->candidate = entry;
        return;
    }
    double turns = entry.position - loop->latest.position;
    if (turns > 0) {
        loop->seen_turns += turns;
        loop->turns_a_second = fmax(turns / (entry.seen_at - loop->latest.seen_at), loop->turns_a_second / 2);
        loop->quiet_looks = is_quiet ? loop->quiet_looks + 1 : 0;
    }
    loop->latest = entry;
    loop->candidate = (struct entry){0};
    loop->is_left = false;
    loop->last_turns = 0;
}

static void give_row(struct slot_reader *reader, struct iterated_loop *loop, const struct loop_sighting *sighting) {
    struct frame frames[MAX_STACK_FRAMES] = {sighting->line};
    memcpy(frames + 1, sighting->callers, sighting->caller_count * sizeof *frames);
    loop->row = (struct row_loop){.id = next_id(reader->recorder, ROW_LOOP),
                                  .process = reader->member->row.id,
                                  .stack = record_stack(reader->recorder, frames, 1 + sighting->caller_count)};
}

void member_see_loops(const struct member *member, const struct loop_sighting *loops, size_t count) {
    struct slot_reader *reader = member->own->reader;
    uint64_t outer_key = 0;
    for (size_t i = 0; reader && i < count; i++) {
        uint64_t key = loop_key(&loops[i].line, loops[i].callers, loops[i].caller_count);
        struct iterated_loop *loop = iterated_loop(reader, key);
        if (!loop && !(loop = add_loop(reader))) continue;
        loop->key = key;
        loop->outer_key = outer_key;
        follow(reader, loop, &loops[i]);
        if (!loop->row.id && !loop->has_hooks && loop->quiet_looks >= LOOKS_TO_RECORD)
            give_row(reader, loop, &loops[i]);
        outer_key = key;
    }
    for (size_t i = 0; reader && i < reader->iterated.count; i++) {
        struct iterated_loop *loop = &reader->iterated.items[i];
        if (!count || loop->latest.seen_at < reader->recorder->now) leave(loop, reader->recorder->now);
    }
}

void member_loops_stand_still(const struct member *member) {
    struct slot_reader *reader = member->own->reader;
    for (size_t i = 0; reader && i < reader->iterated.count; i++)
        if (!reader->iterated.items[i].is_left) reader->iterated.items[i].latest.seen_at = reader->recorder->now;
}

// The hooks count a turn only once it has called something.
double all_turns(const struct iterated_loop *loop, double hooked_turns) {
    bool are_missed = loop && loop->seen_turns > 1.01 * hooked_turns + 2;
    return are_missed ? loop->seen_turns + loop->assumed_turns + loop->last_turns : hooked_turns;
}

void send_iterated_loops(struct slot_reader *reader) {
    for (size_t i = 0; i < reader->iterated.count; i++) {
        struct iterated_loop *loop = &reader->iterated.items[i];
        if (!loop->row.id || loop->has_hooks) continue;
        const struct iterated_loop *outer = iterated_loop(reader, loop->outer_key);
        loop->row.parent = outer ? outer->row.id : 0;
        record_loop(reader->recorder, &loop->row, &loop->sent, all_turns(loop, 0));
    }
}
