#include "record/slot/call_tree.h"

#include <stdlib.h>

#include "record/slot/private.h"

enum { MOST_NODES = 100000 };

static uint32_t add_node(struct call_tree *tree, uint32_t parent, uint64_t key, struct call_node node) {
    uint32_t number = (uint32_t)tree->nodes.count;
    node.parent = parent;
    node.depth = tree->nodes.items[parent].depth + 1;
    node.next_sibling = tree->nodes.items[parent].first_child;
    tree->nodes.items[parent].first_child = number;
    *LIST_PUSH(&tree->nodes) = node;
    map_set(&tree->children, key, number);
    for (uint32_t above = parent; above; above = tree->nodes.items[above].parent) {
        tree->nodes.items[above].tags_below |= node.tags;
        tree->nodes.items[above].has_launches |= node.has_launches;
    }
    return number;
}

static struct call_node describe(const struct slot_reader *reader, uint32_t site, wire_frame frame, bool is_python) {
    if (!is_python)
        return (struct call_node){
            .site = site, .code = (uint32_t)(frame >> WIRE_MODULE_SHIFT) + 1, .position = (uint32_t)frame};
    struct frame resolved;
    if (!slot_python_frame(reader, frame, &resolved)) return (struct call_node){.site = site};
    const struct wire_python_line *line = &reader->slot->python_lines[frame];
    return (struct call_node){.site = site,
                              .code = line->code | 1,
                              .position = line->instruction,
                              .tags = frame_tags(&resolved, TAG(FORWARD) | TAG(BACKWARD) | TAG(OPTIMIZER))};
}

// Python frames stand for the whole stack where there are any. One that was cut short has lost the outer frames by
// which stacks are lined up, and gives 0.
static uint32_t leaf_of(struct call_tree *tree, const struct slot_reader *reader, uint32_t number) {
    const struct wire_slot *slot = reader->slot;
    uint64_t leaf_key = hash_number(UINT64_MAX, number);
    uint32_t node = (uint32_t)map_get(&tree->children, leaf_key);
    if (node || !number || number >= at_most(slot->site_count, WIRE_SITES)) return node;
    const struct wire_site *site = &slot->sites[number];
    size_t native_depth = site->native_depth, python_depth = site->python_depth;
    size_t first = site->first_frame + (python_depth ? native_depth : 0),
           depth = python_depth ? python_depth : native_depth;
    if (!depth || depth >= (python_depth ? WIRE_PYTHON_DEPTH : WIRE_NATIVE_DEPTH) ||
        first + depth > at_most(slot->frame_count, WIRE_FRAMES) || tree->nodes.count + depth >= MOST_NODES)
        return 0;
    for (size_t i = depth; i-- > 0;) {
        wire_frame frame = slot->frames[first + i];
        uint64_t key = hash_number(hash_number(node, python_depth > 0), frame);
        uint32_t child = (uint32_t)map_get(&tree->children, key);
        node = child ? child : add_node(tree, node, key, describe(reader, number, frame, python_depth > 0));
    }
    bool launches = site->kind == SITE_LAUNCH || site->kind == SITE_JAX_BUFFER;
    return add_node(tree, node, leaf_key, (struct call_node){.site = number, .has_launches = launches});
}

bool call_is_before(const struct call_tree *tree, uint32_t one, uint32_t other) {
    const struct call_node *a = &tree->nodes.items[one], *b = &tree->nodes.items[other];
    return a->code && a->code == b->code ? a->position < b->position : one < other;
}

// Two stacks part at a pair of siblings. If the new one takes the earlier of the two, a loop has turned.
static struct call_edge edge_between(struct call_tree *tree, uint32_t from, uint32_t to) {
    struct call_node *nodes = tree->nodes.items;
    uint32_t fork = to, left = from;
    while (nodes[left].depth > nodes[fork].depth) left = nodes[left].parent;
    while (nodes[fork].depth > nodes[left].depth && nodes[fork].parent) fork = nodes[fork].parent;
    for (; left && nodes[fork].parent != nodes[left].parent; left = nodes[left].parent) fork = nodes[fork].parent;
    if (!left) left = fork; // a thread's first work, as in a server that starts one for each request
    nodes[fork].is_repeated |= from == to;
    bool goes_back = left == fork || call_is_before(tree, fork, left);
    if (goes_back && (!nodes[fork].tail || call_is_before(tree, nodes[fork].tail, left))) nodes[fork].tail = left;
    return (struct call_edge){to, fork, 0};
}

// A call is entered for all the work below it, except where the stack before parted from it further in.
static void add_up(struct call_tree *tree) {
    struct call_node *nodes = tree->nodes.items;
    for (size_t i = 0; i < tree->nodes.count; i++) nodes[i].calls = nodes[i].entries = nodes[i].hits;
    for (size_t i = tree->nodes.count - 1; i > 0; i--) {
        nodes[nodes[i].parent].calls += nodes[i].calls;
        nodes[nodes[i].parent].entries += nodes[i].entries - nodes[i].arrivals;
    }
}

bool call_tree_update(struct call_tree *tree, const struct slot_reader *reader) {
    bool has_changed = false;
    for (uint32_t i = 0, count = at_most(reader->slot->transition_count, WIRE_TRANSITIONS); i < count; i++) {
        const struct wire_transition *shared = &reader->slot->transitions[i];
        if (!tree->nodes.count) *LIST_PUSH(&tree->nodes) = (struct call_node){0};
        if (i == tree->edges.count) {
            uint32_t from = leaf_of(tree, reader, shared->from), to = leaf_of(tree, reader, shared->to);
            bool is_known = to && (from || !shared->from);
            *LIST_PUSH(&tree->edges) = is_known ? edge_between(tree, from, to) : (struct call_edge){0};
        }
        struct call_edge *edge = &tree->edges.items[i];
        double more = (double)shared->count - edge->count;
        if (!edge->leaf || more <= 0) continue;
        edge->count += more;
        tree->nodes.items[edge->leaf].hits += more;
        tree->nodes.items[edge->fork].arrivals += more;
        has_changed = true;
    }
    if (has_changed) add_up(tree);
    return has_changed;
}

void call_tree_free(struct call_tree *tree) {
    free(tree->nodes.items);
    free(tree->edges.items);
    map_free(&tree->children);
}
