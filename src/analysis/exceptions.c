#include "analysis/exceptions.h"

#include <math.h>

#include "base/strings.h"
#include "knowledge/errors.h"

static const struct row_event *beside(const struct process *process, const struct row_event *own, const char *kind) {
    for (size_t i = 0; i < process->events.count; i++) {
        const struct row_event *event = process->events.items[i];
        if (event->time == own->time && event->target == own->target && text_is(event->kind, kind)) return event;
    }
    return NULL;
}

struct raised exception_before(const struct process *process, enum exception_sighting sighting, double time) {
    for (size_t i = process->events.count; i-- > 0;) {
        const struct row_event *event = process->events.items[i];
        if (event->time <= time && event->code == sighting && text_is(event->kind, EVENT_EXCEPTION))
            return (struct raised){event, beside(process, event, EVENT_REMOTE_EXCEPTION),
                                   beside(process, event, EVENT_EARLIER_EXCEPTION), sighting};
    }
    return (struct raised){0};
}

static bool tells_of(const struct row_event *printed, const struct row_event *uncaught) {
    return printed->target == uncaught->target &&
           text_is(class_without_module(printed->name), class_without_module(uncaught->name));
}

struct raised fatal_exception(const struct process *process) {
    const double printing_seconds = 2;
    struct raised uncaught = exception_before(process, EXCEPTION_UNCAUGHT, INFINITY);
    if (!uncaught.own) {
        struct raised last = exception_before(process, EXCEPTION_ENDS_PROCESS, INFINITY);
        return process->row.exit_code == 0 ? (struct raised){0} : last;
    }
    // What was printed has the whole message, and the chain. A hook or an exit handler may print another after it.
    struct raised best = uncaught;
    struct raised printed = exception_before(process, EXCEPTION_PRINTED, uncaught.own->time + printing_seconds);
    for (; printed.own && printed.own->time >= uncaught.own->time;
         printed = exception_before(process, EXCEPTION_PRINTED, nextafter(printed.own->time, -INFINITY)))
        if (tells_of(printed.own, uncaught.own) &&
            (best.own == uncaught.own || best.own->stack != uncaught.own->stack ||
             printed.own->stack == best.own->stack))
            best = printed;
    best.sighting = EXCEPTION_UNCAUGHT;
    return best;
}

bool exception_is_interrupt(struct raised exception) {
    return exception.own && error_means(exception.own->name, exception.own->text, ERROR_INTERRUPT);
}

bool exception_lost_peer(struct raised exception) {
    const struct row_event *origin = exception_origin(exception);
    return origin && error_means(origin->name, origin->text, ERROR_LOST_PEER);
}
