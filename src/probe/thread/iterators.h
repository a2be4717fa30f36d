// How far the `for` loops of a running Python frame have got.
#pragma once
#include "probe/thread/memory.h"
#include "python/walk.h"

struct iteration {
    uint64_t iterator; // its address; 0 for one whose position cannot be read
    double position;   // rises by one with each turn
    double left;       // turns that are still to come; NAN when unknown
    bool is_from_zero; // the position is the number of turns begun
    bool is_value;     // it is a range's next value, with a step of 1
};

// The outermost `count` loops, outermost first. Gives how many it found.
size_t frame_iterations(const struct python_layout *layout, struct remote *remote, uint64_t frame, uint64_t code,
                        struct iteration *iterations, size_t count);
