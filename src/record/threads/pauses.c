// Tells a pause between turns of a loop from a wait for something.
#include <math.h>

#include "record/threads/state.h"

bool is_pause(const struct observation *seen, const struct sampled_stack *stack) {
    const tag_set event_wait = TAG(THREADING) | TAG(HANDOVER);
    if (seen->wait.kind == WAIT_TIMER) return true;
    if (seen->wait.kind != WAIT_LOCK || !isfinite(seen->wait.timeout) || seen->wait.timeout < LEAST_PAUSE) return false;
    size_t inner = 0;
    while (inner < stack->count && (frame_tags(&stack->frames[inner], event_wait) == event_wait ||
                                    frame_tags(&stack->frames[inner], TAG(SHARED_WAIT))))
        inner++;
    return inner && inner < stack->count &&
           !frame_tags(&stack->frames[inner], TAG(HANDOVER) | TAG(JOIN) | TAG(CHILD_WAIT) | TAG(THREAD_START));
}

static size_t indentation(const struct frame *frame) {
    return strspn(or_empty(frame->source), " \t");
}

// Such a pause is meant, however long it is. One under a condition may be the fault.
bool pauses_every_turn(struct threads *threads, const struct sampled_stack *stack) {
    struct symbols *symbols = threads->recorder->symbols;
    size_t user = innermost_user_frame(stack);
    int start;
    if (user == stack->count || symbols_loops_around(symbols, &stack->frames[user], &start, 1) < 1) return false;
    const struct frame *pause = &stack->frames[user];
    struct frame header = symbols_at_line(symbols, *pause, start);
    for (int line = start + 1; line < pause->line; line++) {
        struct frame before = symbols_at_line(symbols, *pause, line);
        bool is_blank = !or_empty(before.source)[indentation(&before)];
        if (!is_blank && indentation(&before) > indentation(&header) && indentation(&before) < indentation(pause))
            return false;
    }
    return true;
}
