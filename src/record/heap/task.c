// Reads one process's variables on a thread of its own, as that takes far longer than a tick.
#include <malloc.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"
#include "record/heap/state.h"
#include "schema/objects.h"

enum { NO_RESOURCE = RESOURCE_COUNT };

static uint8_t resource_of(unsigned kind) {
    enum site_role role = site_kind_role(kind);
    if (role == ROLE_GPU_MEMORY || role == ROLE_IN_POOL) return RESOURCE_GPU;
    if (role == ROLE_GPU_OBJECT && kind != SITE_CONTEXT && kind != SITE_MODULE) return RESOURCE_HANDLES;
    return kind == SITE_PINNED ? RESOURCE_PINNED : NO_RESOURCE;
}

// A pool's first buffer has the address of the pool's own block.
static void add_block(const struct heap_task *task, struct object object, struct live_blocks *blocks) {
    if (!object.space || object.site >= task->by_site.count || !may_be_pointer(object.key) || object.bytes < 0) return;
    struct live_block block = task->by_site.items[object.site];
    if (block.resource == NO_RESOURCE || (!block.is_in_pool && map_get(&blocks->numbers, object.key))) return;
    block.amount = block.resource == RESOURCE_HANDLES ? 1 : (double)object.bytes;
    *LIST_PUSH(&blocks->list) = block;
    map_set(&blocks->numbers, object.key, blocks->list.count);
}

static void *run(void *argument) {
    struct heap_task *task = argument;
    struct live_blocks blocks = {0};
    struct pages *pages = task->request.pages = pages_open(task->pid);
    task->was_refused = !pages;
    struct object object;
    for (uint64_t i = 0;
         pages && i < task->capacity && pages_read(pages, task->table + i * sizeof object, &object, sizeof object); i++)
        add_block(task, object, &blocks);
    task->request.blocks = &blocks;
    if (pages) task->reading = heap_read(&task->request);
    pages_close(pages);
    free(blocks.list.items);
    map_free(&blocks.numbers);
    malloc_trim(0);
    task->cost = clock_thread_cpu();
    atomic_store(&task->is_done, true);
    return NULL;
}

static void list_sites(struct heap_task *task, const struct wire_slot *slot) {
    bool has_any = false;
    for (uint32_t number = 0; number < slot->site_count && number < WIRE_SITES; number++) {
        unsigned kind = slot->sites[number].kind;
        const struct row_site *site = member_site(task->member, number);
        // What a pool took from the driver belongs to no one variable.
        bool is_pool = site && site->pool && site_kind_role(kind) == ROLE_GPU_MEMORY && kind != SITE_STREAM_ORDERED;
        struct live_block block = {0, site ? (uint32_t)site->id : 0,
                                   number && !is_pool ? resource_of(kind) : NO_RESOURCE,
                                   site_kind_role(kind) == ROLE_IN_POOL};
        *LIST_PUSH(&task->by_site) = block;
        has_any |= block.resource != NO_RESOURCE;
    }
    task->table = slot->object_table;
    task->capacity = has_any ? slot->object_capacity : 0;
    if (task->capacity > 2ULL * WIRE_OBJECTS) task->capacity = 0;
}

struct heap_task *task_start(struct member *member, struct heap_request request, struct python_layout layout,
                             double now) {
    struct heap_task *task = xcalloc(1, sizeof *task);
    *task = (struct heap_task){
        member,           member->row.pid,   now, .held_on_gpu = request.history->totals[RESOURCE_GPU],
        .layout = layout, .request = request};
    task->request.layout = &task->layout;
    task->request.is_cancelled = &task->is_cancelled;
    if (member->slot) list_sites(task, member->slot);
    if (thread_start(&task->thread, run, task) == 0) return task;
    task_free(task);
    return NULL;
}

void task_join(struct heap_task *task) {
    atomic_store(&task->is_cancelled, true);
    pthread_join(task->thread, NULL);
}

void task_free(struct heap_task *task) {
    heap_reading_free(&task->reading);
    free(task->by_site.items);
    free(task);
}
