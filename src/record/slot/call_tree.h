// The stacks at which a process worked, merged from the outside in.
#pragma once
#include "knowledge/frames.h"
#include "record/slot/private.h"

enum { MOST_NESTED_LOOPS = 6 };

// A place in a function, which many nodes may share.
struct call_place {
    struct frame frame;
    uint64_t code, position; // the function, and a number that rises through it
    tag_set tags;
    bool is_source_read;
    int loop_count, loop_starts[MOST_NESTED_LOOPS]; // as symbols_loops_around gives them
};

// A call at one place from one caller. A leaf is the work itself, and has no place. Node 0 is the root.
struct call_node {
    uint32_t parent, depth;
    uint32_t place; // from 1
    bool is_launch;
};

// All zeros is an empty tree.
struct call_tree {
    LIST(struct call_place) places;
    LIST(struct call_node) nodes; // in the order first seen
    struct map place_numbers, children, leaves;
};

// 0 for a site whose stack cannot be placed.
uint32_t call_tree_leaf(struct call_tree *tree, const struct slot_reader *reader, uint32_t site);
struct call_place *call_place(const struct call_tree *tree, uint32_t node);          // NULL for a leaf and the root
uint32_t call_ancestor(const struct call_tree *tree, uint32_t node, uint32_t depth); // itself, if it is no deeper
// For siblings: by their places if they are in one function, and otherwise in the order first seen.
bool call_is_before(const struct call_tree *tree, uint32_t one, uint32_t other);
void call_tree_free(struct call_tree *tree);
