// Matches the iterators of a thread's frames with the `for` statements around their lines.
#include <math.h>
#include <stdlib.h>

#include "probe/thread/iterators.h"
#include "record/threads/state.h"

enum { MOST_NESTED = 6, MOST_SIGHTINGS = 16 };

struct loop_headers {
    size_t count;
    struct frame lines[MOST_NESTED]; // outermost first
};

static const struct loop_headers *headers_around(struct threads *threads, const struct frame *frame) {
    struct symbols *symbols = threads->recorder->symbols;
    uint64_t key = hash_text(frame_line_key(frame), frame->function);
    if (map_get(&threads->header_places, key))
        return &threads->headers.items[map_get(&threads->header_places, key) - 1];
    struct loop_headers *headers = LIST_PUSH(&threads->headers);
    map_set(&threads->header_places, key, threads->headers.count);
    int starts[MOST_NESTED], count = symbols_loops_around(symbols, frame, starts, MOST_NESTED);
    for (int i = count < MOST_NESTED ? count : 0; i-- > 0;) {
        struct frame line = symbols_at_line(symbols, *frame, starts[i]);
        const char *statement = or_empty(line.source) + strspn(or_empty(line.source), " \t");
        if (text_starts(statement, "for "))
            headers->lines[headers->count++] = line;
        else if (!text_starts(statement, "while"))
            break;
    }
    return headers;
}

// From 3.12 a range's iterator forgets where it began, so only the source can tell. NAN if it does not.
static double start_of_range(const char *source) {
    const char *arguments = strstr(source, "range(");
    if (!arguments) return NAN;
    arguments += strlen("range(");
    char *after;
    long first = strtol(arguments, &after, 10);
    if (after > arguments && *after == ',') return (double)first;
    if (*arguments == '*') return NAN;
    for (int depth = 0; *arguments; arguments++) {
        depth += (strchr("([{", *arguments) != NULL) - (strchr(")]}", *arguments) != NULL);
        if (depth < 0) return 0;
        if (!depth && *arguments == ',') break;
    }
    return NAN;
}

void see_iterations(struct threads *threads, const struct watched_process *process, const struct sampled_stack *stack) {
    struct loop_sighting sightings[MOST_SIGHTINGS];
    size_t count = 0;
    for (size_t i = stack->count; i-- > 0 && process->member->slot;) {
        if (!stack->frames[i].source) continue;
        const struct loop_headers *headers = headers_around(threads, &stack->frames[i]);
        struct iteration found[MOST_NESTED];
        size_t loops = headers->count ? frame_iterations(&process->layout, &threads->remote, stack->running[i].address,
                                                         stack->running[i].frame.code, found, headers->count)
                                      : 0;
        for (size_t j = 0; j < loops && count < MOST_SIGHTINGS; j++) {
            double start = found[j].is_from_zero ? 0
                           : found[j].is_value   ? start_of_range(headers->lines[j].source)
                                                 : NAN;
            if (found[j].iterator)
                sightings[count++] =
                    (struct loop_sighting){headers->lines[j], &stack->frames[i + 1], stack->count - i - 1,
                                           found[j].iterator, found[j].position,     start,
                                           found[j].left};
        }
    }
    member_see_loops(process->member, sightings, count);
}
