// Records the loops in a process's call tree. A loop's head is a call to which a thread has come back, its body runs
// from there to the furthest call that it came back from, and its turns are the entries to its head.
#include <math.h>

#include "probe/symbols/symbols.h"
#include "record/slot/private.h"
#include "schema/names.h"

enum { LEAST_TURNS = 3, MOST_LOOPS = 128 };
// A model has hundreds of small loops within each step, and each would cost a series.
static const double LEAST_SHARE_OF_PARENT = 0.02;

static bool body_holds(const struct call_tree *tree, uint32_t head, uint32_t sibling) {
    return !call_is_before(tree, sibling, head) && !call_is_before(tree, tree->nodes.items[head].tail, sibling);
}

static void measure_body(const struct call_tree *tree, uint32_t head, struct row_loop *row) {
    const struct call_node *nodes = tree->nodes.items;
    double calls = 0;
    tag_set tags = 0;
    for (uint32_t node = nodes[nodes[head].parent].first_child; node; node = nodes[node].next_sibling) {
        if (node != head && !body_holds(tree, head, node)) continue;
        calls += nodes[node].calls;
        tags |= nodes[node].tags_below;
        row->has_launches |= nodes[node].has_launches;
    }
    row->has_forward |= (tags & TAG(FORWARD)) != 0;
    row->has_backward |= (tags & TAG(BACKWARD)) != 0;
    row->has_optimizer |= (tags & TAG(OPTIMIZER)) != 0;
    row->is_repeat = nodes[head].is_repeated;
    row->calls_per_turn = calls / nodes[head].entries;
}

static const struct recorded_loop *loop_around(const struct slot_reader *reader, uint32_t head) {
    const struct call_node *nodes = reader->tree.nodes.items;
    const struct recorded_loop *inner = NULL;
    for (uint32_t node = head; node && !inner; node = nodes[node].parent)
        for (size_t i = 0; i < reader->loops.count; i++) {
            const struct recorded_loop *loop = &reader->loops.items[i];
            if (loop->head == head || nodes[loop->head].parent != nodes[node].parent ||
                !body_holds(&reader->tree, loop->head, node))
                continue;
            if (!inner || call_is_before(&reader->tree, inner->head, loop->head)) inner = loop;
        }
    return inner;
}

// A turn shows in the outermost frame that moves, which may be in a function that the loop calls. So the source says
// which frame holds the loop; without any, it is taken to be the user's nearest. Gives `count` if none does.
static size_t find_loop_frame(struct symbols *symbols, struct frame *frames, size_t count) {
    size_t nearest = count;
    for (size_t i = 0; i < count; i++) {
        int line = frames[i].is_user || frames[i].is_python ? symbols_move_to_loop(symbols, &frames[i]) : -1;
        if (line > 0) return nearest < count && frames[nearest].is_python ? nearest : i;
        if (nearest == count && frames[i].is_user && (line < 0 || !frames[i].is_python)) nearest = i;
    }
    return nearest == count && count && !frames[0].is_python ? 0 : nearest;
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

// Gives the loop's stack, or 0 if it is no loop of steps. What lies between the loop and its head is in its body too.
static int locate_loop(struct slot_reader *reader, uint32_t head, struct row_loop *row) {
    const struct call_node *node = &reader->tree.nodes.items[head];
    bool is_thread = !node->parent && node->tail == head;
    struct frame frames[MAX_STACK_FRAMES];
    size_t count = slot_outer_stack(reader, node->site, is_thread ? MAX_STACK_FRAMES : node->depth, frames), first = 0;
    if (is_thread)
        for (size_t i = 0; i < count; i++) first = frames[i].is_user ? i : first;
    else
        first = find_loop_frame(reader->recorder->symbols, frames, count);
    if (first == count || is_part_of_one_call(frames + first, count - first, row)) return 0;
    tag_set between = 0;
    for (size_t i = 0; i < first; i++) between |= frame_tags(&frames[i], TAG(FORWARD) | TAG(BACKWARD) | TAG(OPTIMIZER));
    if (between && row->is_repeat) return 0; // one operator that makes several tensors
    row->has_forward |= (between & TAG(FORWARD)) != 0;
    return record_stack(reader->recorder, frames + first, count - first);
}

static void admit(struct slot_reader *reader, uint32_t head) {
    const struct call_node *nodes = reader->tree.nodes.items;
    struct row_loop row = {.process = reader->member->row.id};
    measure_body(&reader->tree, head, &row);
    const struct recorded_loop *parent = loop_around(reader, head);
    double around = parent ? parent->row.calls_per_turn * nodes[parent->head].entries : 0;
    if (row.calls_per_turn * nodes[head].entries < LEAST_SHARE_OF_PARENT * around) return;
    map_set(&reader->heads_seen, head, 1);
    row.stack = locate_loop(reader, head, &row);
    if (!row.stack) return;
    row.id = next_id(reader->recorder, ROW_LOOP);
    *LIST_PUSH(&reader->loops) = (struct recorded_loop){head, row};
    record_row(reader->recorder, &(struct row){ROW_LOOP, .loop = row});
}

static bool differs(const struct row_loop *a, const struct row_loop *b) {
    return a->parent != b->parent || a->is_repeat != b->is_repeat || a->has_forward != b->has_forward ||
           a->has_backward != b->has_backward || a->has_optimizer != b->has_optimizer ||
           a->has_launches != b->has_launches || fabs(a->calls_per_turn - b->calls_per_turn) > a->calls_per_turn / 50;
}

void slot_read_loops(struct slot_reader *reader) {
    if (!call_tree_update(&reader->tree, reader)) return;
    const struct call_node *nodes = reader->tree.nodes.items;
    for (uint32_t node = 1; node < reader->tree.nodes.count && reader->loops.count < MOST_LOOPS; node++)
        if (nodes[node].tail && nodes[node].entries >= LEAST_TURNS && !map_get(&reader->heads_seen, node))
            admit(reader, node);
    for (size_t i = 0; i < reader->loops.count; i++) {
        struct recorded_loop *loop = &reader->loops.items[i];
        struct row_loop row = loop->row;
        const struct recorded_loop *parent = loop_around(reader, loop->head);
        row.parent = parent ? parent->row.id : 0;
        measure_body(&reader->tree, loop->head, &row);
        if (differs(&row, &loop->row)) record_row(reader->recorder, &(struct row){ROW_LOOP, .loop = loop->row = row});
        struct row_series key = {
            .process = row.process, .device = NO_DEVICE, .metric = METRIC_LOOP_TURNS, .loop = row.id};
        double turns = nodes[loop->head].entries;
        record_range(reader->recorder, key, turns, turns, turns);
    }
}
