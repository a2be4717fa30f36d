// Finds a process's loops in its counts of transitions, and records how often each has turned.
#include <math.h>
#include <stdlib.h>

#include "record/slot/iterations.h"
#include "record/slot/loop_shape.h"
#include "schema/names.h"

typedef unsigned __int128 loop_set;
enum { MOST_LOOPS = 8 * sizeof(loop_set), LEAST_MOVES_BACK = 2 };
// A model has hundreds of small loops within each step, and each would cost a series.
static const double LEAST_SHARE_OF_PARENT = 0.02;

struct transition {
    struct move move; // `to` is 0 if it cannot be placed
    double count;
    double examine_at; // the count at which to look for the loop that it turns
    loop_set turns, within;
    bool starts_update; // it goes from other work to an optimizer's
};

struct found_loop {
    struct loop_shape shape;
    struct row_loop row, sent;
    uint64_t key; // as its iterator is known
    double turns, calls, updates;
    double sent_turns;
};

struct loop_finder {
    struct loop_tree tree;
    LIST(struct transition) transitions; // by the job's number
    LIST(struct found_loop) loops;
};

// Of the calls that lead to the work, from below this depth.
static tag_set tags_below(const struct call_tree *calls, uint32_t leaf, uint32_t depth) {
    tag_set tags = 0;
    for (uint32_t node = calls->nodes.items[leaf].parent; calls->nodes.items[node].depth > depth;
         node = calls->nodes.items[node].parent)
        tags |= call_place(calls, node)->tags;
    return tags;
}

// An optimizer may run the whole step from its own method, and its update is what follows that.
static bool is_update(const struct call_tree *calls, uint32_t leaf) {
    return tags_below(calls, leaf, 0) == TAG(OPTIMIZER);
}

static void note_body(struct loop_finder *finder, struct found_loop *loop, uint32_t leaf) {
    const struct call_tree *calls = &finder->tree.calls;
    tag_set tags = tags_below(calls, leaf, calls->nodes.items[loop->shape.head].depth);
    loop->row.has_forward |= (tags & TAG(FORWARD)) != 0;
    loop->row.has_backward |= (tags & TAG(BACKWARD)) != 0;
    loop->row.has_optimizer |= (tags & TAG(OPTIMIZER)) != 0;
    loop->row.has_launches |= calls->nodes.items[leaf].is_launch;
}

// `bit` is the loop's in a set, or 0 for one that is only being tried.
static void take_in(struct loop_finder *finder, struct found_loop *loop, loop_set bit, struct transition *transition) {
    if (!transition->move.to || !shape_holds(&finder->tree, loop->shape, transition->move.to)) return;
    note_body(finder, loop, transition->move.to);
    transition->within |= bit;
    loop->calls += transition->count;
    if (transition->starts_update) loop->updates += transition->count;
    if (!shape_turns_at(&finder->tree, loop->shape, transition->move)) return;
    transition->turns |= bit;
    loop->turns += transition->count;
}

static void count_afresh(struct loop_finder *finder, struct found_loop *loop, loop_set bit) {
    loop->turns = loop->calls = loop->updates = 0;
    for (size_t i = 0; i < finder->transitions.count; i++) take_in(finder, loop, bit, &finder->transitions.items[i]);
}

static const struct found_loop *loop_around(struct loop_finder *finder, const struct found_loop *loop) {
    const struct found_loop *nearest = NULL;
    for (size_t i = 0; i < finder->loops.count; i++) {
        const struct found_loop *other = &finder->loops.items[i];
        if (other != loop && shape_is_inside(&finder->tree, loop->shape, other->shape) &&
            (!nearest || shape_is_inside(&finder->tree, other->shape, nearest->shape)))
            nearest = other;
    }
    return nearest;
}

// Loops over layers and weights are parts of a step, or of starting up. A trainer may run a whole step from a model's
// or an optimizer's method, though.
static bool is_part_of_one_call(const struct frame *frames, size_t count, const struct row_loop *row) {
    tag_set wanted = TAG(BACKWARD) | TAG(COMPILER) | TAG(LOADS_MODEL) | TAG(IMPORT);
    if (!row->has_backward) wanted |= TAG(FORWARD) | TAG(OPTIMIZER);
    for (size_t i = 0; i < count; i++) {
        if (frames[i].is_user) wanted &= ~TAG(IMPORT);
        if (frame_tags(&frames[i], wanted)) return true;
    }
    return false;
}

static bool widen_known_loop(struct loop_finder *finder, struct loop_shape shape) {
    for (size_t i = 0; i < finder->loops.count; i++) {
        struct found_loop *loop = &finder->loops.items[i];
        if (!shapes_are_one(&finder->tree, loop->shape, shape)) continue;
        if (shape_holds(&finder->tree, loop->shape, shape.tail)) return true;
        loop->shape.tail = shape.tail;
        count_afresh(finder, loop, (loop_set)1 << i);
        return true;
    }
    return false;
}

static void note_full(const struct slot_reader *reader) {
    record_fact(reader->recorder, reader->member->row.id, FACT_NOT_CHECKED "the steps of some loops",
                "%s has more loops, or more ways through them, than are counted", reader->member->row.name);
}

// False if the loop is too small a part of another so far.
static bool examine(struct slot_reader *reader, struct move back) {
    struct loop_finder *finder = reader->loops;
    struct found_loop loop = {.shape = shape_of_move(&finder->tree, back), .row.is_repeat = back.from == back.to};
    if (widen_known_loop(finder, loop.shape)) return true;
    if (finder->loops.count == MOST_LOOPS) {
        note_full(reader);
        return true;
    }
    struct frame frames[MAX_STACK_FRAMES];
    tag_set between;
    size_t depth = shape_stack(&finder->tree, loop.shape, frames, &between);
    // One operator may make several tensors, and autograd calls one function for many layers.
    if (!depth || (between && loop.row.is_repeat) || (between & TAG(BACKWARD))) return true;
    count_afresh(finder, &loop, 0);
    if (is_part_of_one_call(frames, depth, &loop.row)) return true;
    const struct found_loop *parent = loop_around(finder, &loop);
    if (parent && loop.calls < LEAST_SHARE_OF_PARENT * parent->calls) return false;

    loop.key = loop_key(frames, frames + 1, depth - 1);
    struct iterated_loop *iterated = iterated_loop(reader, loop.key);
    loop.row.id = iterated && !iterated->has_hooks ? iterated->row.id : 0;
    if (!loop.row.id) loop.row.id = next_id(reader->recorder, ROW_LOOP);
    if (iterated) iterated->has_hooks = true;
    loop.row.process = reader->member->row.id;
    loop.row.stack = record_stack(reader->recorder, frames, depth);
    loop.row.has_forward |= (between & TAG(FORWARD)) != 0;
    count_afresh(finder, &loop, (loop_set)1 << finder->loops.count);
    *LIST_PUSH(&finder->loops) = loop;
    for (size_t i = 0; i < finder->loops.count; i++) {
        parent = loop_around(finder, &finder->loops.items[i]);
        finder->loops.items[i].row.parent = parent ? parent->row.id : 0;
    }
    return true;
}

static void add_transition(struct slot_reader *reader, const struct wire_transition *shared) {
    struct loop_finder *finder = reader->loops;
    struct call_tree *calls = &finder->tree.calls;
    uint32_t from = call_tree_leaf(calls, reader, shared->from), to = call_tree_leaf(calls, reader, shared->to);
    struct transition *transition = LIST_PUSH(&finder->transitions);
    if (!to || (shared->from && !from)) return;
    transition->move = move_between(calls, from, to);
    transition->starts_update = is_update(calls, to) && !is_update(calls, from);
    transition->examine_at = move_goes_back(calls, transition->move) ? LEAST_MOVES_BACK + !from : INFINITY;
    for (size_t i = 0; i < finder->loops.count; i++)
        take_in(finder, &finder->loops.items[i], (loop_set)1 << i, transition);
}

static void add_count(struct slot_reader *reader, struct transition *transition, double count) {
    struct loop_finder *finder = reader->loops;
    double more = count - transition->count;
    if (more <= 0) return;
    transition->count = count;
    reader->calls += more;
    for (size_t i = 0; i < finder->loops.count && transition->within >> i; i++) {
        if (!(transition->within >> i & 1)) continue;
        finder->loops.items[i].calls += more;
        if (transition->starts_update) finder->loops.items[i].updates += more;
        if (transition->turns >> i & 1) finder->loops.items[i].turns += more;
    }
}

static bool is_far_from(double figure, double sent) {
    return fabs(figure - sent) > figure / 50;
}

static bool differs(const struct row_loop *a, const struct row_loop *b) {
    return a->id != b->id || a->parent != b->parent || a->has_forward != b->has_forward ||
           a->has_backward != b->has_backward || a->has_optimizer != b->has_optimizer ||
           a->has_launches != b->has_launches || is_far_from(a->calls_per_turn, b->calls_per_turn) ||
           is_far_from(a->updates_per_turn, b->updates_per_turn);
}

void record_loop(struct recorder *recorder, const struct row_loop *row, struct row_loop *sent, double turns) {
    if (differs(row, sent)) record_row(recorder, &(struct row){ROW_LOOP, .loop = *sent = *row});
    struct row_series key = {
        .process = row->process, .device = NO_DEVICE, .metric = METRIC_LOOP_TURNS, .loop = row->id};
    record_range(recorder, key, turns, turns, turns);
}

static void send_loop(struct slot_reader *reader, struct found_loop *loop) {
    struct iterated_loop *iterated = iterated_loop(reader, loop->key);
    if (iterated && !iterated->row.id) iterated->row.id = loop->row.id, iterated->has_hooks = true;
    loop->sent_turns = iterated ? fmax(loop->sent_turns, all_turns(iterated, loop->turns)) : loop->turns;
    loop->row.calls_per_turn = loop->calls / fmax(loop->turns, 1);
    loop->row.updates_per_turn = loop->updates / fmax(loop->sent_turns, 1);
    record_loop(reader->recorder, &loop->row, &loop->sent, loop->sent_turns);
}

void slot_read_loops(struct slot_reader *reader) {
    uint32_t count = at_most(reader->slot->transition_count, WIRE_TRANSITIONS);
    if (!count) return;
    if (count == WIRE_TRANSITIONS) note_full(reader);
    if (!reader->loops) reader->loops = xcalloc(1, sizeof *reader->loops);
    struct loop_finder *finder = reader->loops;
    finder->tree.symbols = reader->recorder->symbols;
    for (uint32_t i = 0; i < count; i++) {
        if (i == finder->transitions.count) add_transition(reader, &reader->slot->transitions[i]);
        add_count(reader, &finder->transitions.items[i], (double)reader->slot->transitions[i].count);
    }
    for (uint32_t i = 0; i < count; i++) {
        struct transition *transition = &finder->transitions.items[i];
        if (transition->move.to && transition->count >= transition->examine_at)
            transition->examine_at = examine(reader, transition->move) ? INFINITY : 4 * transition->count;
    }
    for (size_t i = 0; i < finder->loops.count; i++) send_loop(reader, &finder->loops.items[i]);
}

void loop_finder_free(struct loop_finder *finder) {
    if (!finder) return;
    call_tree_free(&finder->tree.calls);
    free(finder->transitions.items);
    free(finder->loops.items);
    free(finder);
}
