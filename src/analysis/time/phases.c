#include "analysis/time/phases.h"

#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "schema/names_threads.h"

// One of the first kind owns all that it calls. Of the others the innermost counts, as Lightning's optimizer calls the
// forward pass.
static const struct {
    tag_set tag;
    enum phase phase;
    bool owns_calls;
} TAGGED[] = {
    {TAG(COMPILER), PHASE_COMPILING, true},
    {TAG(DATA_LOADER), PHASE_NEXT_BATCH, true},
    {TAG(SAVES), PHASE_SAVING, true},
    {TAG(LOGS), PHASE_LOGGING, true},
    {TAG(BACKWARD), PHASE_BACKWARD, true},
    {TAG(COLLECTIVE), PHASE_RANKS, false},
    {TAG(EMPTIES_CACHE), PHASE_EMPTYING, false},
    {TAG(FORWARD), PHASE_FORWARD, false},
    {TAG(OPTIMIZER) | TAG(TENDS_GRADIENTS), PHASE_OPTIMIZER, false},
};

const char *phase_name(enum phase phase) {
#define X(constant, name) name,
    static const char *const NAMES[] = {PHASES(X)};
#undef X
    return NAMES[phase];
}

// Its place in the table, or the table's length.
static size_t tagged_as(struct phase_cache *cache, const struct frame *frame) {
    uint64_t known = map_get(&cache->frames, (uintptr_t)frame);
    if (known) return known - 1;
    tag_set wanted = 0;
    for (size_t i = 0; i < COUNT_OF(TAGGED); i++) wanted |= TAGGED[i].tag;
    tag_set tags = frame_tags(frame, wanted);
    size_t place = 0;
    while (place < COUNT_OF(TAGGED) && !(tags & TAGGED[place].tag)) place++;
    map_set(&cache->frames, (uintptr_t)frame, place + 1);
    return place;
}

struct sighting {
    enum phase phase;
    const struct frame *call;
};

// The user's code that an optimizer calls back is the rest of the step.
static bool is_in_closure(struct phase_cache *cache, struct stack stack) {
    for (size_t i = 0; i < stack.count && tagged_as(cache, stack.frames[i]) == COUNT_OF(TAGGED); i++)
        if (stack.frames[i]->is_user) return true;
    return false;
}

static struct sighting phase_of_stack(struct phase_cache *cache, struct stack stack) {
    size_t chosen = COUNT_OF(TAGGED), outermost = 0;
    for (size_t i = 0; i < stack.count; i++) {
        size_t place = tagged_as(cache, stack.frames[i]);
        if (place == COUNT_OF(TAGGED)) continue;
        bool takes_over = TAGGED[place].owns_calls && (chosen == COUNT_OF(TAGGED) || place < chosen);
        if (chosen == COUNT_OF(TAGGED) || takes_over) chosen = place;
        if (place == chosen) outermost = i;
    }
    if (chosen == COUNT_OF(TAGGED) || (TAGGED[chosen].phase == PHASE_OPTIMIZER && is_in_closure(cache, stack)))
        return (struct sighting){PHASE_CODE, stack_where(stack)};
    struct stack callers = {stack.count - outermost - 1, stack.frames + outermost + 1};
    return (struct sighting){TAGGED[chosen].phase, stack_where(callers.count ? callers : stack)};
}

static struct sighting sighting_of(struct phase_cache *cache, const struct row_activity *activity, struct stack stack) {
    struct sighting seen = phase_of_stack(cache, stack);
    if (text_is(activity->object, OBJECT_COLLECTOR) && seen.phase != PHASE_COMPILING)
        return (struct sighting){PHASE_COLLECTING, stack_where(stack)};
    if (stack_is_importing(stack)) return (struct sighting){PHASE_IMPORTING, stack_where(stack)};
    if (seen.phase) return seen;
    if (text_is(activity->object, OBJECT_GPU))
        seen.phase = PHASE_GPU_WAIT;
    else if (text_is(activity->state, STATE_SLEEPING))
        seen.phase = stack_has_tag(stack_below_user(stack), TAG(GPU_WAIT)) ? PHASE_GPU_WAIT : PHASE_ASLEEP;
    return seen;
}

// Inside a model, a wait for other ranks shows only as a thread that sleeps.
static bool waits_for_ranks(const struct row_activity *activity, enum phase phase) {
    return phase == PHASE_RANKS || (phase_is_model(phase) && text_is(activity->object, OBJECT_LOCK));
}

static bool is_waiting(const struct row_activity *activity, enum phase phase) {
    return waits_for_ranks(activity, phase) || phase == PHASE_GPU_WAIT || phase == PHASE_SAVING ||
           text_is(activity->object, OBJECT_GPU);
}

static void add_time(time_parts *parts, struct map *places, struct time_part seen) {
    uint64_t key = hash_number(seen.line ? sampled_line_key(seen.line) : 0, seen.phase);
    if (!parts->count || !map_get(places, key)) {
        LIST_PUSH(parts)->phase = seen.phase;
        map_set(places, key, parts->count);
    }
    struct time_part *part = &parts->items[map_get(places, key) - 1];
    part->seconds += seen.seconds;
    part->running += seen.running;
    if (seen.seconds > part->stack_seconds)
        part->line = seen.line, part->stack = seen.stack, part->stack_seconds = seen.seconds;
}

static int most_time_first(const void *left, const void *right) {
    const struct time_part *a = left, *b = right;
    return a->seconds != b->seconds ? (a->seconds < b->seconds) - (a->seconds > b->seconds) : a->stack - b->stack;
}

struct time_profile time_profile_of(const struct model *model, struct phase_cache *cache, const struct process *process,
                                    int thread, struct span span) {
    struct time_profile profile = {0};
    struct map calls = {0}, lines = {0};
    double sampled[THIRDS] = {0}, third = (span.to - span.from) / THIRDS;
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        double seconds = activity->thread == thread ? activity_seconds_in(activity, span) : 0;
        if (!(seconds > 0)) continue;
        struct stack stack = model_stack(model, activity->stack);
        struct sighting seen = sighting_of(cache, activity, stack);
        struct time_part part = {seen.phase, seen.call, activity->stack, seconds,
                                 .running = text_is(activity->state, STATE_RUNNING) ? seconds : 0};
        add_time(&profile.calls, &calls, part);
        part.line = stack_where(stack);
        add_time(&profile.lines, &lines, part);
        profile.seconds += seconds;
        if (waits_for_ranks(activity, seen.phase)) profile.waiting_for_ranks += seconds;
        for (int t = 0; t < THIRDS; t++) {
            double within =
                activity_seconds_in(activity, (struct span){span.from + t * third, span.from + (t + 1) * third});
            sampled[t] += within;
            if (is_waiting(activity, seen.phase)) profile.waiting[t] += within;
        }
    }
    for (int t = 0; t < THIRDS; t++) profile.waiting[t] /= sampled[t];
    if (profile.calls.count) qsort(profile.calls.items, profile.calls.count, sizeof(struct time_part), most_time_first);
    if (profile.lines.count) qsort(profile.lines.items, profile.lines.count, sizeof(struct time_part), most_time_first);
    map_free(&calls);
    map_free(&lines);
    return profile;
}

void time_profile_free(struct time_profile *profile) {
    free(profile->calls.items);
    free(profile->lines.items);
}

double phase_seconds(const struct time_profile *profile, enum phase phase) {
    double seconds = 0;
    for (size_t i = 0; i < profile->calls.count; i++)
        if (profile->calls.items[i].phase == phase) seconds += profile->calls.items[i].seconds;
    return seconds;
}
