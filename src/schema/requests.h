// The bits of wire_slot.requests. The supervisor sees what grows in a process, and asks for costly detail only then.
#pragma once

enum wire_request {
    REQUEST_MORE_SAMPLES = 1,   // its memory keeps growing
    REQUEST_PYTHON_OBJECTS = 2, // its Python arenas do
    REQUEST_DESCRIPTORS = 4,    // its open descriptors do
    REQUEST_CHECKS = 8,         // it sleeps in a loop, and shows no work
};

// The counter by which the supervisor judges REQUEST_PYTHON_OBJECTS.
#define WIRE_PYTHON_ARENAS "python.arena_bytes"
