// Turns the tracebacks in a slot into events.
#include <stdlib.h>

#include "base/clock.h"
#include "knowledge/frames.h"
#include "probe/source/traceback.h"
#include "record/slot/private.h"
#include "schema/names_endings.h"

enum { OUTERMOST_KEPT = 40 };

// A message may quote anything, so the files that it names are opened only if they are Python's.
static int stack_of(struct slot_reader *reader, const struct printed_exception *exception, bool is_quoted) {
    struct frame frames[MAX_STACK_FRAMES];
    size_t count = 0;
    for (size_t i = exception->frames.count; i-- > 0;) {
        if (count == MAX_STACK_FRAMES - OUTERMOST_KEPT && i >= OUTERMOST_KEPT) i = OUTERMOST_KEPT - 1;
        const struct printed_frame *frame = &exception->frames.items[i];
        if (is_quoted && !text_ends(frame->file, ".py") && frame->file[0] != '<') continue;
        frames[count++] =
            member_python_frame(reader->recorder, reader->member, frame->file, frame->function, frame->line);
    }
    symbols_settle(frames, count);
    return record_stack(reader->recorder, frames, count);
}

static void send(struct slot_reader *reader, struct row_event event, const char *kind,
                 const struct printed_exception *exception) {
    if (!exception) return;
    char *message = masked_message(buffer_text(&exception->message));
    char *class_name = masked_message(or_empty(exception->class_name));
    event.kind = kind;
    event.name = class_name;
    event.text = message;
    event.stack = stack_of(reader, exception, text_is(kind, EVENT_REMOTE_EXCEPTION));
    record_event(reader->recorder, event);
    free(message);
    free(class_name);
}

// Such a handler is on the stack for the whole life of its process, so what counts is what it has just called.
static enum exception_sighting sighting_of(const struct slot_reader *reader, uint32_t site) {
    struct frame frames[MAX_STACK_FRAMES];
    for (size_t i = 0, count = slot_stack(reader, site, frames); i < count; i++) {
        if (frame_tags(&frames[i], TAG(REPORTS_THREAD_DEATH))) return EXCEPTION_ENDS_THREAD;
        if (frame_tags(&frames[i], TAG(LAST_HANDLER)) && (!i || frame_tags(&frames[i - 1], TAG(PRINTS_TRACEBACK))))
            return EXCEPTION_ENDS_PROCESS;
    }
    return EXCEPTION_PRINTED;
}

static void read_traceback(struct slot_reader *reader, const struct wire_traceback *shared, uint64_t number) {
    struct row_event event = event_now(reader->recorder, EVENT_EXCEPTION, reader->member->row.id);
    uint32_t kind = shared->kind, site = shared->site;
    event.time = slot_time(reader, shared->nanoseconds);
    event.target = shared->thread;
    struct traceback traceback = traceback_parse(shared->text, at_most(shared->length, WIRE_TRACEBACK_BYTES));
    if (shared->number == number && kind == WIRE_THREAD) {
        send(reader, event, EVENT_THREAD_AT_DEATH, traceback.all.items);
    } else if (shared->number == number && traceback.own) {
        event.code = kind == WIRE_UNCAUGHT ? EXCEPTION_UNCAUGHT : sighting_of(reader, site);
        send(reader, event, EVENT_EXCEPTION, traceback.own);
        send(reader, event, EVENT_REMOTE_EXCEPTION, traceback.remote);
        send(reader, event, EVENT_EARLIER_EXCEPTION, traceback.earlier);
    }
    traceback_free(&traceback);
}

void slot_read_tracebacks(struct slot_reader *reader, bool last) {
    for (size_t i = 0; reader->slot->traceback_count && i < WIRE_TRACEBACKS; i++) {
        const struct wire_traceback *shared = &reader->slot->tracebacks[i];
        if (i && i > reader->slot->traceback_count) break; // reading a page of the slot makes it take memory
        uint64_t number = shared->number;
        bool may_grow = clock_monotonic() * 1e9 - (double)shared->last_nanoseconds <= WIRE_PRINT_PAUSE;
        if (number == reader->tracebacks_read[i] || !number || (!last && !shared->is_complete && may_grow)) continue;
        reader->tracebacks_read[i] = number;
        read_traceback(reader, shared, number);
    }
}
