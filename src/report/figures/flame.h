// A thread's sampled stacks, merged into a tree from the outermost call.
#pragma once
#include "analysis/stacks.h"

struct flame_node {
    const struct frame *frame; // NULL for the root
    double seconds;
    size_t first_child, next; // places in the list; 0 for none. The widest child is first
};

// The root is first. Release it with free(flame.items).
typedef LIST(struct flame_node) flame;

flame flame_of(const struct model *model, const struct process *process, int thread, struct span span);
