// The stacks at which a process worked, merged from the outside in, with how often each call was entered.
#pragma once
#include "knowledge/frames.h"
#include "record/recorder.h"

// A call at one place in one caller. A leaf is the job's site itself. Node 0 is the root, and stands for none.
struct call_node {
    uint32_t parent, first_child, next_sibling;
    uint32_t site;            // the first whose stack passed through it
    uint32_t code, position;  // its function, and the place in it; the code is 0 for a leaf
    uint32_t depth;           // of its frame, from 1
    uint32_t tail;            // if a thread has come back to it: the furthest sibling that it came back from
    tag_set tags, tags_below; // of its own frame, and of those that it called
    bool is_repeated;         // a leaf that has followed itself
    bool has_launches;
    double hits, arrivals; // work at a leaf; moves that parted from the last stack at this node
    double calls, entries; // work at or below it; times that it was entered
};

struct call_edge {
    uint32_t leaf, fork; // 0 for a transition that says nothing
    double count;
};

// All zeros is an empty tree.
struct call_tree {
    LIST(struct call_node) nodes; // parents before their children
    LIST(struct call_edge) edges; // by the job's transition number
    struct map children;          // from a parent and a frame to a node
};

struct slot_reader;

// Takes in the slot's transitions. False if no count has changed.
bool call_tree_update(struct call_tree *tree, const struct slot_reader *reader);
// For siblings: by their places if they are in one function, and otherwise in the order first seen.
bool call_is_before(const struct call_tree *tree, uint32_t one, uint32_t other);
void call_tree_free(struct call_tree *tree);
