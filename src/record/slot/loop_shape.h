// What a thread's move from one stack to the next says of loops.
#pragma once
#include "record/slot/call_tree.h"

// Two stacks part at a pair of siblings: the first at `left`, and the second at `fork`.
struct move {
    uint32_t from, to; // leaves; `from` is 0 for a thread's first work
    uint32_t left, fork;
};

// Where the source shows one loop around both ends of a move back, the body is that loop's lines. Otherwise, as when a
// function is called again, the body runs from `head` to `tail`, and each entry to `head` is a turn.
struct loop_shape {
    uint32_t head, tail; // siblings
    int start;           // the loop's first line, or 0
};

struct loop_tree {
    struct call_tree calls;
    struct symbols *symbols;
};

struct move move_between(const struct call_tree *tree, uint32_t from, uint32_t to);
bool move_goes_back(const struct call_tree *tree, struct move move);
struct loop_shape shape_of_move(struct loop_tree *tree, struct move back);

bool shapes_are_one(struct loop_tree *tree, struct loop_shape one, struct loop_shape other);
bool shape_holds(struct loop_tree *tree, struct loop_shape shape, uint32_t node);
bool shape_is_inside(struct loop_tree *tree, struct loop_shape inner, struct loop_shape outer);
bool shape_turns_at(struct loop_tree *tree, struct loop_shape shape, struct move move);

// The stack from the loop's first line outwards; none if the source shows no loop. `between` gets the tags of the
// frames between that line and the head.
size_t shape_stack(struct loop_tree *tree, struct loop_shape shape, struct frame *frames, tag_set *between);
