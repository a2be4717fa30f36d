// Counts the turns of `for` loops from their iterators. That is less exact than the hooks' count, but it includes the
// turns that call no framework.
#pragma once
#include "record/slot/private.h"

struct iterated_loop {
    uint64_t key, outer_key;
    struct row_loop row, sent; // its id is 0 while it is not recorded
    bool has_hooks;            // the hooks see it too, and their loop has taken over any row
    double seen_turns;         // there were at least these
    double assumed_turns;      // and these, if earlier entries ran on to their ends after they were last seen

    // A stale slot or a torn stack may look like an iterator, so one counts only once it has been seen to move.
    struct entry {
        uint64_t iterator;
        double position, left, seen_at;
    } latest, candidate;
    double turns_a_second;
    bool is_left;
    double last_turns;   // those assumed of the latest entry, once it is left
    double calls_before; // the process's, at the last look
    int quiet_looks;     // those in a row at which it had turned without a call
};

uint64_t loop_key(const struct frame *line, const struct frame *callers, size_t caller_count);
struct iterated_loop *iterated_loop(const struct slot_reader *reader, uint64_t key); // NULL if it was never seen
// The best count for a loop of which the hooks saw this many turns.
double all_turns(const struct iterated_loop *loop, double hooked_turns);
// Records the loops that the hooks do not see.
void send_iterated_loops(struct slot_reader *reader);
