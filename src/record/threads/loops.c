// Finds, in the source of a stack's frames, the loop that a sleep belongs to.
#include "record/threads/state.h"

static struct loop_reading loop_at(struct threads *threads, const struct frame *frame) {
    bool is_readable = frame->is_user ? frame->source != NULL : text_starts(frame->file, "/");
    if (!is_readable) return (struct loop_reading){0};
    uint64_t key = hash_number(hash_text(0, frame->file), (uint64_t)frame->line);
    if (!map_get(&threads->loop_places, key)) {
        *LIST_PUSH(&threads->loops) = loop_in_file(frame->file, frame->line);
        map_set(&threads->loop_places, key, threads->loops.count);
    }
    return threads->loops.items[map_get(&threads->loop_places, key) - 1];
}

static struct loop_reading within_callers(struct threads *threads, const struct sampled_stack *stack, size_t index,
                                          struct loop_reading loop) {
    for (size_t i = index + 1; i < stack->count && loop.may_throttle; i++)
        if (stack->frames[i].is_user) loop = loop_within(loop, loop_at(threads, &stack->frames[i]));
    return loop;
}

// A library's loop says nothing for the job's progress, but it can show that it only waits.
static enum loop_kind library_loop(struct threads *threads, const struct sampled_stack *stack, size_t user) {
    for (size_t i = 0; i < user; i++) {
        if (!stack->frames[i].is_python) continue;
        struct loop_reading loop = within_callers(threads, stack, i, loop_at(threads, &stack->frames[i]));
        if (loop.kind != LOOP_NONE) return loop_only_waits(loop) ? LOOP_WAITS : LOOP_UNCLEAR;
    }
    return LOOP_NONE;
}

struct loop_reading stack_loop(struct threads *threads, const struct sampled_stack *stack) {
    size_t user = innermost_user_frame(stack);
    enum loop_kind of_library = library_loop(threads, stack, user);
    if (user == stack->count || of_library != LOOP_NONE) return (struct loop_reading){.kind = of_library};
    bool is_all_python_source = true, is_called_back = false;
    for (size_t i = user; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        is_called_back |= frame->is_python && !frame->is_user;
        if (!frame->is_user) continue;
        is_all_python_source &= frame->is_python && frame->source;
        struct loop_reading loop = within_callers(threads, stack, i, loop_at(threads, frame));
        if (is_called_back && (loop.kind == LOOP_UNCLEAR || loop.kind == LOOP_WAITS)) break;
        loop.is_every_turn &= i == user;
        if (loop.kind != LOOP_NONE) return loop;
    }
    // A sleep that recurs in no loop is in a function that is called again and again: by a pool, a loader or map().
    // Under another call, the loop may be in native code.
    bool is_called_again = is_all_python_source && text_has(stack->frames[user].source, "sleep");
    return (struct loop_reading){.kind = is_called_again ? LOOP_WORKS : LOOP_NONE};
}

struct loop_reading stack_loop_of_wait(struct threads *threads, const struct sampled_stack *stack) {
    size_t user = innermost_user_frame(stack);
    struct loop_reading none = {0};
    if (user == stack->count || !line_may_pause(stack->frames[user].source)) return none;
    struct loop_reading loop = loop_at(threads, &stack->frames[user]);
    return loop_only_waits(loop) ? none : loop;
}
