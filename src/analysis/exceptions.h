// The Python exceptions that a process has reported.
#pragma once
#include "model/model.h"
#include "schema/names_endings.h"

struct raised {
    const struct row_event *own;              // NULL for none
    const struct row_event *remote, *earlier; // may be NULL
    enum exception_sighting sighting;
};

// Where it was first raised: in a worker, if it came from one.
static inline const struct row_event *exception_origin(struct raised exception) {
    return exception.remote ? exception.remote : exception.own;
}

struct raised fatal_exception(const struct process *process); // that ended its program
// The last that was seen in this way by then.
struct raised exception_before(const struct process *process, enum exception_sighting sighting, double time);
bool exception_is_interrupt(struct raised exception);
bool exception_lost_peer(struct raised exception); // it says only that another process or thread is gone
