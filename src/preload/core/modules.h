// Native stacks, and the modules that their addresses fall in. Call these without the tables' lock.
#pragma once
#include "preload/core/session.h"

// Addresses inside the calling thread's call instructions, innermost first, without this library's own.
size_t native_stack_walk(uint64_t *addresses, size_t capacity);

struct return_slot {
    const uint64_t *place;
    uint64_t address;
};
// Where the calling thread's stack holds its return addresses, from `bottom` outwards, with no frame left out.
size_t native_return_slots(const void *bottom, struct return_slot *slots, size_t capacity);

// The address as a module and an offset, which still mean something after dlclose or the end of the process.
wire_frame native_frame(uint64_t address);
bool is_own_code(uint64_t address); // in this library
