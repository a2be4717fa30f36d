// A Python frame's variables, and the stack of values above them.
#pragma once
#include "python/walk.h"

struct frame_slots {
    uint64_t variables, stack; // addresses
    size_t variable_count, stack_size;
};

// Empty for what is no frame. Nothing says how much of a running frame's stack is in use: its upper slots are stale.
struct frame_slots frame_slots_of(const struct python_layout *layout, struct python_memory memory, uint64_t frame,
                                  uint64_t code);
// The str that names a variable of this code; 0 if there is none.
uint64_t variable_name(const struct python_layout *layout, struct python_memory memory, uint64_t code, size_t index);
uint64_t free_variable_name(const struct python_layout *layout, struct python_memory memory, uint64_t code,
                            size_t index, size_t count);

uint64_t suspended_frame(const struct python_layout *layout, struct python_memory memory, uint64_t generator); // or 0
size_t suspended_stack_depth(const struct python_layout *layout, struct python_memory memory, uint64_t frame,
                             struct frame_slots slots);

// From 3.14 a slot's low bits say whether it owns its object, or that it holds a number and no object.
enum { SLOT_TAG_BITS = 2, SLOT_NUMBER = 3 };

static inline uint64_t object_in_slot(uint64_t slot) {
    return (slot & SLOT_NUMBER) == SLOT_NUMBER ? 0 : slot >> SLOT_TAG_BITS << SLOT_TAG_BITS;
}
