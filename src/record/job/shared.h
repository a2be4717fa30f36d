// The supervisor's side of the memory shared with the job. It has no name in any filesystem, so a small /dev/shm does
// not matter and nothing is ever left behind.
#pragma once
#include "base/error.h"
#include "schema/wire.h"

struct shared {
    int file;
    uint32_t slot_count;
    const char *limit; // the one that keeps that count down; NULL for none
    struct wire_header *header;
    struct wire_registry *registry; // NULL where there is no System V memory
    char address[52];               // the value of WIRE_VARIABLE
    bool taken[WIRE_SLOTS];
};

struct shared *shared_create(struct error *error); // NULL on failure
void shared_destroy(struct shared *shared);

// Maps the first slot at or after *index that a process has filled in and that is not yet taken. NULL if none is.
struct wire_slot *shared_take(struct shared *shared, uint32_t *index);
// Whether a process with this /proc/PID/maps still has the slot, which it loses when it starts another program.
bool shared_is_mapped(const struct shared *shared, uint32_t index, const char *maps);
// Empties a slot for the next process. Its last one must have ended, or started another program.
void shared_release(struct shared *shared, uint32_t index, struct wire_slot *slot);
void shared_unmap(struct wire_slot *slot); // for a slot whose process lives on
