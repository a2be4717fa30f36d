// A task's fields move between releases, and are attributes in the one written in Python. So each is known by its type.
#include <stdlib.h>

#include "knowledge/waits.h"
#include "probe/heap/waits.h"
#include "probe/thread/frame_slots.h"

enum { MOST_ITEMS = 4096, MOST_ENTRIES = 1024 };

static enum class_kind kind_of(struct objects *objects, uint64_t object) {
    const struct type *type = type_of(objects, object);
    return type ? type->known.kind : CLASS_LEAF;
}

// With the entries of its dict, if it has one.
static void list_fields(struct objects *objects, uint64_t object, struct edges *edges) {
    const struct type *type = type_of(objects, object);
    edges->list.count = 0;
    if (type) edges_of(objects, (struct edge){object, .kind = EDGE_HIDDEN}, type, edges);
    for (size_t i = 0, count = edges->list.count; i < count; i++)
        if (edges->list.items[i].kind == EDGE_NAMESPACE) add_namespace(objects, edges->list.items[i].object, edges);
}

static uint64_t first_of_kind(struct objects *objects, const struct edges *edges, enum class_kind kind) {
    for (size_t i = 0; i < edges->list.count; i++)
        if (kind_of(objects, edges->list.items[i].object) == kind) return edges->list.items[i].object;
    return 0;
}

// Frames come outermost first, and a deep stack loses its outermost.
static void push_frame(struct python_task *task, struct running_frame frame) {
    if (task->depth < TASK_DEPTH) task->depth++;
    for (size_t i = task->depth - 1; i; i--) task->frames[i] = task->frames[i - 1];
    task->frames[0] = frame;
}

static void read_awaits(struct objects *objects, uint64_t coroutine, struct python_task *task) {
    for (size_t i = 0; coroutine && i < TASK_DEPTH; i++) {
        struct running_frame frame = {.address = suspended_frame(objects->layout, objects->memory, coroutine)};
        if (!frame.address || !python_read_frame(objects->layout, objects->memory, frame.address, &frame.frame)) return;
        push_frame(task, frame);
        struct frame_slots slots = frame_slots_of(objects->layout, objects->memory, frame.address, frame.frame.code);
        size_t depth = suspended_stack_depth(objects->layout, objects->memory, frame.address, slots);
        coroutine = 0;
        while (depth-- && !coroutine) coroutine = object_in_slot(word_at(objects, slots.stack + depth * WORD));
        if (kind_of(objects, coroutine) != CLASS_GENERATOR) return;
    }
}

static void read_failure(struct objects *objects, uint64_t error, uint64_t entry, struct python_task *task) {
    enum { ARGUMENTS = 1, NEXT = 0, FRAME = 1, INSTRUCTION = 2 };
    struct edges fields = {0};
    list_fields(objects, error, &fields);
    if (!entry) entry = first_of_kind(objects, &fields, CLASS_TRACEBACK);
    free(fields.list.items);
    uint64_t arguments = field_of(objects, error, ARGUMENTS);
    const struct label *message = field_of(objects, arguments, 0)
                                      ? label_of(objects, word_at(objects, arguments + objects->layout->at.tuple_items))
                                      : NULL;
    task->error = type_of(objects, error)->name;
    task->message = message ? message->text : "";
    for (size_t i = 0; i < MOST_ENTRIES && kind_of(objects, entry) == CLASS_TRACEBACK; i++) {
        uint64_t frame = frame_in_object(objects, field_of(objects, entry, FRAME));
        uint64_t code = object_in_slot(word_at(objects, frame + objects->layout->at.frame_code));
        push_frame(task, (struct running_frame){{code, (uint32_t)field_of(objects, entry, INSTRUCTION)}, frame});
        entry = field_of(objects, entry, NEXT);
    }
}

bool task_read(struct objects *objects, uint64_t object, struct python_task *task) {
    struct edges fields = {0};
    list_fields(objects, object, &fields);
    *task = (struct python_task){.name = ""};
    uint64_t error = first_of_kind(objects, &fields, CLASS_EXCEPTION);
    if (error && !object_is(objects, error, (const char *const[]){CANCELLED_CLASS, NULL}))
        read_failure(objects, error, first_of_kind(objects, &fields, CLASS_TRACEBACK), task);
    else if (object_is(objects, object, TASK_CLASSES))
        read_awaits(objects, first_of_kind(objects, &fields, CLASS_GENERATOR), task);
    for (size_t i = 0; i < fields.list.count; i++) {
        struct edge field = fields.list.items[i];
        const struct label *label = field.kind == EDGE_HIDDEN ? label_of(objects, field.object) : NULL;
        if (label && !task->error) task->name = label->text;
        if (object_is(objects, field.object, FUTURE_CLASSES)) task->awaited = field.object;
    }
    free(fields.list.items);
    return task->depth > 0;
}

static void add_tasks(struct objects *objects, uint64_t object, address_list *tasks) {
    struct edges items = {.most_items = MOST_ITEMS};
    enum class_kind kind = kind_of(objects, object);
    if (kind == CLASS_LIST || kind == CLASS_SET) list_fields(objects, object, &items);
    for (size_t i = 0; i < items.list.count; i++)
        if (object_is(objects, items.list.items[i].object, TASK_CLASSES))
            *LIST_PUSH(tasks) = items.list.items[i].object;
    if (object_is(objects, object, TASK_CLASSES)) *LIST_PUSH(tasks) = object;
    free(items.list.items);
}

void tasks_awaited(struct objects *objects, const struct python_task *task, bool in_library, address_list *tasks) {
    if (task->error) return;
    add_tasks(objects, task->awaited, tasks);
    uint64_t frame = task->frames[0].address;
    for (const char *const *name = AWAITED_TASKS; *name; name++) {
        add_tasks(objects, attribute_named(objects, task->awaited, *name), tasks);
        if (!in_library) continue;
        add_tasks(objects, variable_named(objects, frame, *name), tasks);
        add_tasks(objects, attribute_named(objects, variable_named(objects, frame, "self"), *name), tasks);
    }
}

static void add_weakly_held(struct objects *objects, uint64_t weak_set, address_list *tasks) {
    struct edges references = {.most_items = MOST_ITEMS};
    list_fields(objects, attribute_named(objects, weak_set, WEAK_SET_ATTRIBUTE), &references);
    for (size_t i = 0; i < references.list.count; i++)
        add_tasks(objects, field_of(objects, references.list.items[i].object, 0), tasks);
    free(references.list.items);
}

// The ring's head lies somewhere in the thread's state, and its links somewhere in each task.
static void add_ring(struct objects *objects, uint64_t thread_state, address_list *tasks) {
    enum { STATE_WORDS = 256, TASK_WORDS = 32 };
    for (uint64_t head = thread_state; head < thread_state + STATE_WORDS * WORD; head += WORD) {
        uint64_t link = word_at(objects, head), offset = WORD;
        if (link == head || !may_be_pointer(link) || word_at(objects, link + WORD) != head) continue;
        while (offset < TASK_WORDS * WORD && !object_is(objects, link - offset, TASK_CLASSES)) offset += WORD;
        for (size_t i = 0; i < MOST_ITEMS && link != head && object_is(objects, link - offset, TASK_CLASSES); i++) {
            *LIST_PUSH(tasks) = link - offset;
            link = word_at(objects, link);
        }
    }
}

void tasks_registered(struct objects *objects, uint64_t thread_state, address_list *tasks) {
    uint64_t globals = field_of(objects, module_named(objects, TASKS_MODULE), 0);
    for (const char *const *name = TASK_REGISTRIES; *name; name++)
        add_weakly_held(objects, dict_entry_named(objects, globals, *name), tasks);
    if (objects->layout->minor >= 14) add_ring(objects, thread_state, tasks);
}
