// Every thread of a process at one moment, those of its libraries too.
#include <stdlib.h>

#include "knowledge/waits.h"
#include "probe/heap/waits.h"
#include "probe/source/redact.h"
#include "record/threads/state.h"
#include "schema/names_waits.h"

enum { MOST_THREADS = 512 };

// Before 3.14 the kernel does not know the name that Python gives a thread.
static void name_thread(struct objects *objects, const struct sampled_stack *stack, const char *otherwise,
                        struct buffer *name) {
    bool has_object = objects->pages && stack->count && frame_tags(&stack->frames[stack->count - 1], TAG(THREADING));
    uint64_t thread = has_object ? variable_named(objects, stack->running[stack->count - 1].address, "self") : 0;
    const struct label *label =
        thread ? label_of(objects, attribute_named(objects, thread, THREAD_NAME_ATTRIBUTE)) : NULL;
    redact_text(name, label ? label->text : otherwise);
}

static void dump_thread(struct threads *threads, struct watched_process *process, struct watched_thread *thread,
                        struct objects *objects, event_ids *ids, size_t *used) {
    struct sampled_stack stack;
    const struct observation *seen = &thread->seen;
    if (!thread_status_read(thread->id, &thread->status)) return;
    observe_thread(threads, process, thread, &stack);
    if (!seen->in_gpu_wait) find_peer(threads, process, &thread->seen);
    struct buffer name = {0};
    name_thread(objects, &stack, thread->status.name, &name);
    stack_add_native(threads, process, thread, &stack);
    char *text = xprintf("%s\n%s\n%s\n%s", seen->state, seen->wait.call, or_empty(seen->object), seen->wait.detail);
    struct row_event event = event_now(threads->recorder, EVENT_THREAD, process->member->row.id);
    event.name = buffer_text(&name);
    event.text = text;
    event.target = thread->id.tid;
    event.code = seen->wait.peer;
    event.stack = stack_id(threads, &stack, true);
    record_next(threads, ids, used, event);
    free(text);
    buffer_free(&name);
}

void dump_threads(struct threads *threads, struct watched_process *process) {
    int pid = process->member->row.pid;
    struct python_thread python[MOST_THREADS];
    id_list tids = {0};
    remote_begin(&threads->remote, pid);
    bool is_python = process->interpreter == INTERPRETER_KNOWN;
    size_t python_count = is_python ? interpreter_threads(&process->layout, &threads->remote, python, MOST_THREADS) : 0,
           used = 0;
    process_numbers(pid, "task", MOST_THREADS, &tids);
    struct pages *pages = python_count > 1 ? pages_open(pid) : NULL;
    struct objects objects = pages ? objects_over(pages, &process->layout) : (struct objects){0};
    // The first stall is kept, and the latest.
    event_ids *ids = &process->dumps[process->dump_count ? 1 + process->dump_count % (KEPT_DUMPS - 1) : 0];
    process->dump_count++;
    record_next(threads, ids, &used, event_now(threads->recorder, EVENT_ALL_THREADS, process->member->row.id));
    for (size_t i = 0; i < tids.count; i++) {
        struct watched_thread thread = {.id = {pid, tids.items[i]}};
        for (size_t j = 0; j < python_count && !thread.python_state; j++)
            if (python[j].tid == thread.id.tid) thread.python_state = python[j].state;
        dump_thread(threads, process, &thread, &objects, ids, &used);
    }
    free(tids.items);
    objects_free(&objects);
    pages_close(pages);
    if (is_python) inspect(threads, process);
}
