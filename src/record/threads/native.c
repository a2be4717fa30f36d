#include <string.h>

#include "base/strings.h"
#include "record/threads/state.h"
#include "schema/names.h"
#include "schema/names_threads.h"

enum { MOST_INLINED = 8 };
static const double UNWINDER_LIFE = 20; // it maps the job's libraries, and does not learn of new ones

void unwinder_expire(struct threads *threads) {
    if (!threads->unwinder || threads->recorder->now - threads->unwinder_opened_at < UNWINDER_LIFE) return;
    unwinder_close(threads->unwinder);
    threads->unwinder = NULL;
}

static struct unwinder *unwinder_for(struct threads *threads, const struct watched_process *process) {
    if (!threads->unwinder || threads->unwinder_process != process->member->row.id) {
        unwinder_close(threads->unwinder);
        threads->unwinder = unwinder_open(process->member->row.pid);
        threads->unwinder_process = process->member->row.id;
        threads->unwinder_opened_at = threads->recorder->now;
    }
    return threads->unwinder;
}

static bool unwind_running(struct threads *threads, struct unwinder *unwinder, const struct watched_thread *thread,
                           struct native_stack *native) {
    static struct stack_copy copy;
    struct registers registers;
    enum sample_result result = thread_sample(thread->id, &registers, &copy);
    if (result == SAMPLE_REFUSED)
        record_fact(threads->recorder, 0, FACT_NOT_CHECKED "the lines at which native code computes",
                    "perf_event_open is refused; it needs kernel.perf_event_paranoid of 2 or less, and in Docker "
                    "--cap-add PERFMON");
    if (result == SAMPLE_TAKEN) unwind(unwinder, registers, &copy, native);
    return result == SAMPLE_TAKEN;
}

// /proc shows two registers of a blocked thread, which is enough unless some frame is laid out by a third.
static void unwind_blocked(struct unwinder *unwinder, struct watched_thread *thread, struct native_stack *native) {
    const struct thread_wait *wait = &thread->seen.wait;
    struct registers registers = {.program_counter = wait->program_counter, .stack_pointer = wait->stack_pointer};
    unwind(unwinder, registers, NULL, native);
    if (!native->is_complete) unwind_by_search(unwinder, registers, native);
}

// The hook notes where it was called from, so a thread that spins in the driver needs no sample.
static bool gpu_wait_caller(const struct wire_slot *slot, int tid, struct registers *registers) {
    for (size_t i = 0; slot && i < WIRE_THREADS; i++) {
        const struct wire_thread *waiter = &slot->threads[i];
        if (waiter->id != tid || !waiter->call || !waiter->caller_pc) continue;
        *registers = (struct registers){waiter->caller_pc - 1, waiter->caller_sp, waiter->caller_fp};
        return true;
    }
    return false;
}

static bool read_native(struct threads *threads, const struct watched_process *process, struct watched_thread *thread,
                        struct native_stack *native) {
    bool is_running = text_is(thread->seen.state, STATE_RUNNING);
    struct registers caller;
    bool has_caller = thread->seen.in_gpu_wait && gpu_wait_caller(process->member->slot, thread->id.tid, &caller);
    if (process->is_refused || (!has_caller && !is_running && !thread->seen.wait.stack_pointer)) return false;
    struct unwinder *unwinder = unwinder_for(threads, process);
    if (!unwinder) return false;
    if (has_caller)
        unwind(unwinder, caller, NULL, native);
    else if (is_running)
        return unwind_running(threads, unwinder, thread, native);
    else
        unwind_blocked(unwinder, thread, native);
    return true;
}

// Under Python, only as far as the interpreter: its own frames say nothing that the Python ones do not.
static size_t resolve(struct symbols *symbols, const struct native_stack *native, bool under_python,
                      struct frame *frames, size_t capacity) {
    size_t count = 0;
    for (size_t i = 0; i < native->depth && count + MOST_INLINED <= capacity; i++) {
        const char *module = native->calls[i].module, *name = path_name(module);
        if (under_python && (text_starts(name, "python") || text_starts(name, "libpython"))) break;
        if (text_starts(name, "libgpuwhy")) continue;
        size_t added = symbols_native(symbols, module, NULL, native->calls[i].offset, frames + count, MOST_INLINED);
        if (under_python && frame_is_interpreter(&frames[count + added - 1])) break;
        count += added;
    }
    return count;
}

bool stack_add_native(struct threads *threads, const struct watched_process *process, struct watched_thread *thread,
                      struct sampled_stack *stack) {
    struct native_stack native;
    struct frame frames[MAX_STACK_FRAMES];
    if (!read_native(threads, process, thread, &native)) return false;
    size_t count =
        resolve(threads->recorder->symbols, &native, stack->count > 0, frames, MAX_STACK_FRAMES - stack->count);
    memmove(stack->frames + count, stack->frames, stack->count * sizeof *frames);
    memcpy(stack->frames, frames, count * sizeof *frames);
    stack->count += count;
    for (size_t i = 0; i < count; i++)
        stack->hash = hash_number(hash_text(stack->hash, frames[i].module), frames[i].offset);
    symbols_settle(stack->frames, stack->count);
    return count > 0;
}
