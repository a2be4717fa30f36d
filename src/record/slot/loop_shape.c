#include "record/slot/loop_shape.h"

#include "probe/symbols/symbols.h"

static const struct call_node *node_of(const struct loop_tree *tree, uint32_t node) {
    return &tree->calls.nodes.items[node];
}

// Few places are ever asked about, so the source is read only then.
static const struct call_place *place_with_loops(struct loop_tree *tree, uint32_t node) {
    static const struct call_place NONE = {.loop_count = -1};
    struct call_place *place = call_place(&tree->calls, node);
    if (!place) return &NONE;
    if (!place->is_source_read)
        place->loop_count = symbols_loops_around(tree->symbols, &place->frame, place->loop_starts, MOST_NESTED_LOOPS);
    place->is_source_read = true;
    return place;
}

static bool is_in_loop(const struct call_place *place, uint64_t code, int start) {
    for (int i = 0; i < place->loop_count && place->code == code; i++)
        if (place->loop_starts[i] == start) return true;
    return false;
}

struct move move_between(const struct call_tree *tree, uint32_t from, uint32_t to) {
    const struct call_node *nodes = tree->nodes.items;
    if (!from) return (struct move){from, to, call_ancestor(tree, to, 1), call_ancestor(tree, to, 1)};
    uint32_t left = call_ancestor(tree, from, nodes[to].depth), fork = call_ancestor(tree, to, nodes[from].depth);
    for (; nodes[left].parent != nodes[fork].parent; fork = nodes[fork].parent) left = nodes[left].parent;
    return (struct move){from, to, left, fork};
}

// A thread's first work counts, as a server may start one for each request.
bool move_goes_back(const struct call_tree *tree, struct move move) {
    return move.left == move.fork || call_is_before(tree, move.fork, move.left);
}

struct loop_shape shape_of_move(struct loop_tree *tree, struct move back) {
    const struct call_place *head = place_with_loops(tree, back.fork), *tail = place_with_loops(tree, back.left);
    for (int i = 0; i < head->loop_count && back.from; i++)
        if (is_in_loop(tail, head->code, head->loop_starts[i]))
            return (struct loop_shape){back.fork, back.left, head->loop_starts[i]};
    return (struct loop_shape){back.fork, back.left, 0};
}

bool shape_holds(struct loop_tree *tree, struct loop_shape shape, uint32_t node) {
    node = call_ancestor(&tree->calls, node, node_of(tree, shape.head)->depth);
    if (!node || node_of(tree, node)->parent != node_of(tree, shape.head)->parent) return false;
    if (shape.start)
        return is_in_loop(place_with_loops(tree, node), place_with_loops(tree, shape.head)->code, shape.start);
    return !call_is_before(&tree->calls, node, shape.head) && !call_is_before(&tree->calls, shape.tail, node);
}

bool shapes_are_one(struct loop_tree *tree, struct loop_shape one, struct loop_shape other) {
    if (one.start != other.start || node_of(tree, one.head)->parent != node_of(tree, other.head)->parent) return false;
    return one.start ? shape_holds(tree, one, other.head) : one.head == other.head;
}

bool shape_is_inside(struct loop_tree *tree, struct loop_shape inner, struct loop_shape outer) {
    if (!shape_holds(tree, outer, inner.head)) return false;
    if (node_of(tree, inner.head)->depth > node_of(tree, outer.head)->depth) return true;
    if (inner.start) return outer.start && outer.start < inner.start;
    return outer.start || outer.head != inner.head;
}

bool shape_turns_at(struct loop_tree *tree, struct loop_shape shape, struct move move) {
    uint32_t depth = node_of(tree, shape.head)->depth, fork_depth = node_of(tree, move.fork)->depth;
    if (fork_depth > depth) return false;
    if (!shape.start) return call_ancestor(&tree->calls, move.to, depth) == shape.head;
    if (!shape_holds(tree, shape, move.to)) return false;
    return !shape_holds(tree, shape, move.from) ||
           (move_goes_back(&tree->calls, move) && shape_of_move(tree, move).start == shape.start);
}

// A turn shows in the outermost frame that moves, which may be in a function that the loop calls. Code without source
// may hold the loop, so the user's nearest such frame is taken for it.
static uint32_t node_with_loop(struct loop_tree *tree, uint32_t head) {
    uint32_t last_resort = 0;
    for (uint32_t node = head; node; node = node_of(tree, node)->parent) {
        const struct call_place *place = place_with_loops(tree, node);
        if (place->loop_count > 0 || (place->loop_count < 0 && place->frame.is_user)) return node;
        if (!last_resort && node_of(tree, node)->place && !place->frame.is_python) last_resort = node;
    }
    return last_resort || node_of(tree, head)->parent ? last_resort : head;
}

size_t shape_stack(struct loop_tree *tree, struct loop_shape shape, struct frame *frames, tag_set *between) {
    uint32_t holder = node_with_loop(tree, shape.head);
    size_t count = 0;
    *between = 0;
    for (uint32_t node = shape.head; holder && node != holder; node = node_of(tree, node)->parent)
        *between |= place_with_loops(tree, node)->tags;
    for (uint32_t node = holder; node && count < MAX_STACK_FRAMES; node = node_of(tree, node)->parent)
        frames[count++] = place_with_loops(tree, node)->frame;
    const struct call_place *place = place_with_loops(tree, holder);
    if (place->loop_count > 0)
        frames[0] = symbols_at_line(tree->symbols, frames[0], shape.start ? shape.start : place->loop_starts[0]);
    return count;
}
