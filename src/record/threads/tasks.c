// The asyncio tasks of a process, and the futures that have failed.
#include <stdlib.h>

#include "knowledge/waits.h"
#include "probe/source/redact.h"
#include "record/threads/inspection.h"
#include "schema/names_waits.h"

enum { MOST_FUTURES = 2048, MOST_TASKS = 256, MOST_FAILED = 16, OBJECTS_OF_A_LOOP = 60000 };

int future_number(struct inspection *inspection, uint64_t future) {
    if (!map_get(&inspection->future_numbers, future) && inspection->futures.count < MOST_FUTURES) {
        *LIST_PUSH(&inspection->futures) = future;
        map_set(&inspection->future_numbers, future, inspection->futures.count);
    }
    return (int)map_get(&inspection->future_numbers, future);
}

static void record_task(struct inspection *inspection, struct row_event event, const struct python_task *task,
                        struct sampled_stack *stack) {
    struct buffer message = {0}, name = {0};
    redact_text(&name, task->error ? task->error : task->name);
    if (task->error) redact_text(&message, task->message);
    event.name = buffer_text(&name);
    event.text = buffer_text(&message);
    event.stack = stack_id(inspection->threads, stack, true);
    record_next(inspection->threads, &inspection->process->inspection, &inspection->events, event);
    buffer_free(&message);
    buffer_free(&name);
}

static struct row_event task_event(const struct inspection *inspection, size_t number, enum task_state state) {
    struct row_event event = event_now(inspection->threads->recorder, EVENT_TASK, inspection->process->member->row.id);
    event.target = (int64_t)number;
    event.bytes = state;
    return event;
}

void record_failed_futures(struct inspection *inspection) {
    for (size_t i = 0, failed = 0; i < inspection->futures.count && failed < MOST_FAILED; i++) {
        struct python_task task;
        struct sampled_stack stack;
        if (!task_read(&inspection->objects, inspection->futures.items[i], &task) || !task.error) continue;
        stack_of_frames(inspection->threads, inspection->process, task.frames, task.depth, &stack);
        record_task(inspection, task_event(inspection, i + 1, TASK_FAILED), &task, &stack);
        failed++;
    }
}

// Gives the number of the task that the main thread's loop is to finish, or 0.
static int find_tasks(struct inspection *inspection, const struct actor *thread) {
    int main_task = 0;
    bool has_loop = false;
    for (size_t i = 0; i < thread->stack->count; i++) {
        tag_set tags = frame_tags(&thread->stack->frames[i], TAG(EVENT_LOOP) | TAG(RUNS_TASK));
        has_loop |= tags != 0;
        for (const char *const *name = MAIN_TASK_VARIABLES; tags & TAG(RUNS_TASK) && *name && !main_task; name++) {
            uint64_t task = variable_named(&inspection->objects, thread->stack->running[i].address, *name);
            if (object_is(&inspection->objects, task, FUTURE_CLASSES)) main_task = future_number(inspection, task);
        }
    }
    struct reach reach = {0};
    if (has_loop) follow_actor(inspection, thread, OBJECTS_OF_A_LOOP, &reach);
    reach_free(&reach);
    // Nothing leads to a task that awaits what only it refers to.
    address_list registered = {0};
    if (has_loop) tasks_registered(&inspection->objects, thread->thread->python_state, &registered);
    for (size_t i = 0; i < registered.count; i++) future_number(inspection, registered.items[i]);
    free(registered.items);
    return thread->id == inspection->process->member->row.pid ? main_task : 0;
}

void add_tasks(struct inspection *inspection) {
    int main_task = 0;
    size_t threads = inspection->actors.count;
    for (size_t i = 0; i < threads; i++) main_task += find_tasks(inspection, &inspection->actors.items[i]);
    struct map awaiters = {0};
    LIST(struct python_task) tasks = {0};
    for (size_t i = 0; i < inspection->futures.count && tasks.count < MOST_TASKS; i++) {
        struct python_task task;
        if (!task_read(&inspection->objects, inspection->futures.items[i], &task) || task.error) continue;
        *LIST_PUSH(&tasks) = task;
        struct sampled_stack *stack = add_actor(inspection, -(int)i - 1)->stack;
        stack_of_frames(inspection->threads, inspection->process, task.frames, task.depth, stack);
        address_list awaited = {0};
        tasks_awaited(&inspection->objects, &task, stack->count && !stack->frames[0].is_user, &awaited);
        for (size_t j = 0; j < awaited.count; j++)
            if (future_number(inspection, awaited.items[j]))
                map_set(&awaiters, (uint64_t)future_number(inspection, awaited.items[j]), i + 1);
        free(awaited.items);
    }
    for (size_t i = 0; i < tasks.count; i++) {
        const struct actor *actor = &inspection->actors.items[threads + i];
        struct row_event event =
            task_event(inspection, (size_t)-actor->id, -actor->id == main_task ? TASK_MAIN : TASK_PENDING);
        event.code = (int64_t)map_get(&awaiters, (uint64_t)-actor->id);
        record_task(inspection, event, &tasks.items[i], actor->stack);
    }
    free(tasks.items);
    map_free(&awaiters);
}
