// Which lock, queue or event each thread and task waits on, who holds it, and who could wake it.
#include "record/threads/inspection.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "knowledge/waits.h"
#include "schema/names_waits.h"

enum { OBJECTS_OF_ONE = 20000, OBJECTS_IN_ALL = 300000 };
// Shares of --stall-after. The second look is fresh when an alarm is due, and shows what has changed since the first.
static const double FIRST_LOOK = 0.4, GROWTH = 2.1;

void record_next(struct threads *threads, event_ids *ids, size_t *used, struct row_event event) {
    if (*used == ids->count) *LIST_PUSH(ids) = 0;
    record_event_as(threads->recorder, &ids->items[(*used)++], event);
}

struct actor *add_actor(struct inspection *inspection, int id) {
    struct actor *actor = LIST_PUSH(&inspection->actors);
    *actor = (struct actor){.id = id, .stack = xcalloc(1, sizeof *actor->stack)};
    return actor;
}

static bool is_own_code(void *context, uint64_t code) {
    struct inspection *inspection = context;
    struct python_place place;
    return interpreter_describe(inspection->objects.layout, inspection->objects.memory, (struct python_frame){code, 0},
                                &place) &&
           member_python_frame(inspection->threads->recorder, inspection->process->member, place.file, place.function,
                               place.line)
               .is_user;
}

bool follow_actor(struct inspection *inspection, const struct actor *actor, size_t most_objects, struct reach *reach) {
    enum { OTHER = 1, FUTURE };
    struct objects *objects = &inspection->objects;
    *reach = (struct reach){.is_own = is_own_code,
                            .context = inspection,
                            .most_objects =
                                most_objects < inspection->objects_left ? most_objects : inspection->objects_left};
    for (size_t i = 0; i < actor->stack->count && !(actor->stack->tags[i] & TAG(WORKER_START)); i++)
        reach_add_frame(objects, reach, actor->stack->running[i].address, actor->stack->running[i].frame.code);
    bool is_whole = reach_follow(objects, reach);
    inspection->objects_left -= reach->followed;
    for (size_t i = 0; i < reach->followed; i++) {
        uint64_t object = reach->found.items[i].object, type = (uint64_t)type_of(objects, object);
        if (type && !map_get(&inspection->future_types, type))
            map_set(&inspection->future_types, type, object_is(objects, object, FUTURE_CLASSES) ? FUTURE : OTHER);
        if (type && map_get(&inspection->future_types, type) == FUTURE) future_number(inspection, object);
    }
    return is_whole;
}

// The object is the `self` of the outermost method that only waits: the queue, and not its condition.
static void find_awaited(struct inspection *inspection, struct actor *actor) {
    struct objects *objects = &inspection->objects;
    const struct sampled_stack *stack = actor->stack;
    const struct observation *seen = actor->thread ? &actor->thread->seen : NULL;
    if (!stack->count || (seen && (seen->wait.kind != WAIT_LOCK || seen->is_pause))) return;
    const tag_set waits = TAG(HANDOVER) | TAG(JOIN) | TAG(SHARED_WAIT);
    for (size_t i = 0; i < stack->count && frame_tags(&stack->frames[i], waits | (i ? 0 : TAG(THREADING))); i++) {
        uint64_t self = variable_named(objects, stack->running[i].address, "self");
        double joined = integer_value(objects, attribute_named(objects, self, THREAD_ID_ATTRIBUTE));
        if (self && frame_tags(&stack->frames[i], TAG(HANDOVER) | TAG(JOIN))) actor->awaited = self;
        if (joined > 0 && joined < INT32_MAX && frame_tags(&stack->frames[i], TAG(JOIN))) {
            actor->peer = (int)joined;
            return;
        }
    }
    if (seen && !actor->awaited) actor->lock = awaited_lock(objects, stack->running[0], seen->wait.futex);
    if (seen && !actor->awaited && !actor->lock && stack->frames[0].is_user)
        actor->awaited = awaited_native_queue(objects, stack->running[0]);
}

static void find_holder(struct inspection *inspection, struct actor *waiter) {
    for (size_t i = 0; i < inspection->actors.count && !waiter->peer; i++) {
        const struct actor *other = &inspection->actors.items[i];
        if (other->thread && holds_lock(&inspection->objects, other->stack->running, other->stack->count, waiter->lock))
            waiter->peer = other->id;
    }
}

static bool is_only_process(const struct inspection *inspection) {
    return inspection->threads->recorder->members.count == 1 && !inspection->process->member->row.parent;
}

// Where the search is cut short, the user's code may get at anything. A library's is taken to keep to its own.
static void find_wakers_and_channels(struct inspection *inspection) {
    for (size_t i = 0; i < inspection->actors.count; i++) {
        struct actor *waker = &inspection->actors.items[i];
        struct reach reach;
        bool reaches_all = !follow_actor(inspection, waker, OBJECTS_OF_ONE, &reach) && stack_has_own_code(waker->stack);
        for (size_t j = 0; j < inspection->actors.count; j++) {
            struct actor *waiter = &inspection->actors.items[j];
            if (j != i && waiter->awaited && (reaches_all || map_get(&reach.seen, waiter->awaited)))
                buffer_printf(&waiter->wakers, "%d ", waker->id);
        }
        if (reaches_all)
            buffer_add_text(&waker->channels, ANY_CHANNEL);
        else if (!is_only_process(inspection))
            list_channels(inspection, &reach, &waker->channels);
        reach_free(&reach);
    }
}

static void record_wait(struct inspection *inspection, const struct actor *actor, bool knows_wakers) {
    struct recorder *recorder = inspection->threads->recorder;
    const struct type *type = knows_wakers || actor->peer ? type_of(&inspection->objects, actor->awaited) : NULL;
    struct row_event event = event_now(recorder, EVENT_PYTHON_WAIT, inspection->process->member->row.id);
    event.target = actor->id;
    event.code = actor->peer;
    event.name = actor->lock ? WAITED_LOCK : type ? type->classes : NULL;
    event.text = buffer_text(&actor->wakers);
    event.bytes = actor->thread ? (uint64_t)((recorder->now - actor->thread->moved_at) * 1000) : 0;
    if (actor->thread || event.name)
        record_next(inspection->threads, &inspection->process->inspection, &inspection->events, event);
}

// A loop that sleeps is getting somewhere if it uses up or piles up items.
static void compare_sizes(struct inspection *inspection, const struct actor *main_thread) {
    struct watched_process *process = inspection->process;
    struct reach reach;
    follow_actor(inspection, main_thread, OBJECTS_OF_ONE, &reach);
    process->has_changed = process->sizes && process->sizes != (reach.sizes | 1);
    process->sizes = reach.sizes | 1;
    if (process->has_changed && !has_failing_check(process)) note_sign(inspection->threads, process, SIGN_WORK);
    reach_free(&reach);
}

static void inspect_actors(struct inspection *inspection) {
    struct watched_process *process = inspection->process;
    for (size_t i = 0; i < process->threads.count; i++) {
        struct actor *actor = add_actor(inspection, process->threads.items[i].id.tid);
        actor->thread = &process->threads.items[i];
        stack_read_python(inspection->threads, process, actor->thread, actor->stack);
    }
    add_tasks(inspection);
    bool has_tasks = inspection->actors.count > process->threads.count, needs_wakers = false;
    for (size_t i = 0; i < inspection->actors.count; i++) {
        struct actor *actor = &inspection->actors.items[i];
        find_awaited(inspection, actor);
        if (actor->lock) find_holder(inspection, actor);
        if (actor->lock && !actor->peer) actor->awaited = actor->lock;
        needs_wakers |= actor->awaited && (!i || !actor->thread || actor->lock) && stack_has_own_code(actor->stack);
    }
    if (needs_wakers) find_wakers_and_channels(inspection);
    for (size_t i = 0; i < inspection->actors.count; i++)
        record_wait(inspection, &inspection->actors.items[i], needs_wakers);
    record_failed_futures(inspection);
    if (!has_tasks && process->threads.items[0].seen.is_pause) compare_sizes(inspection, inspection->actors.items);
    if (is_only_process(inspection)) return;
    // For channels alone the search comes last, so that it takes nothing from the others' budget of objects.
    if (!needs_wakers) find_wakers_and_channels(inspection);
    record_channels(inspection);
}

void inspect(struct threads *threads, struct watched_process *process) {
    struct pages *pages = pages_open(process->member->row.pid);
    if (!pages) return;
    struct inspection inspection = {threads, process, objects_over(pages, &process->layout),
                                    .objects_left = OBJECTS_IN_ALL};
    record_next(threads, &process->inspection, &inspection.events,
                event_now(threads->recorder, EVENT_INSPECTION, process->member->row.id));
    inspect_actors(&inspection);
    for (size_t i = 0; i < inspection.actors.count; i++) {
        free(inspection.actors.items[i].stack);
        buffer_free(&inspection.actors.items[i].wakers);
        buffer_free(&inspection.actors.items[i].channels);
    }
    free(inspection.actors.items);
    free(inspection.futures.items);
    map_free(&inspection.future_numbers);
    map_free(&inspection.future_types);
    objects_free(&inspection.objects);
    pages_close(pages);
}

void inspect_if_due(struct threads *threads, struct watched_process *process) {
    double first = FIRST_LOOK * threads->recorder->stall_after, unmoved = threads->recorder->now - process->moved_at;
    double waited =
        fmax(job_is_quiet(threads) ? fmin(unmoved, threads->unmoved) : 0, blocked_seconds(threads, process));
    if (waited < first) {
        process->inspect_after = first;
        process->sizes = 0;
        process->has_changed = false;
    }
    bool runs_own_code = false;
    for (size_t i = 0; i < process->threads.count; i++)
        runs_own_code |= process->threads.items[i].seen.in_own_code || process->threads.items[i].seen.has_event_loop;
    if (waited < process->inspect_after || process->interpreter != INTERPRETER_KNOWN || !runs_own_code ||
        process->is_bystander || threads->native_budget <= 0)
        return;
    process->inspect_after = GROWTH * fmax(process->inspect_after, waited / 2);
    double start = clock_thread_cpu();
    inspect(threads, process);
    threads->native_budget -= clock_thread_cpu() - start;
}
