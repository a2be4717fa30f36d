// Executions make most of JAX's buffers. A step may have hundreds of outputs, whose sizes never change, so they are
// asked for once and remembered.
#include "preload/core/events.h"
#include "preload/core/objects.h"
#include "preload/core/sites.h"
#include "preload/core/steps.h"
#include "preload/pjrt/pjrt.h"
#include "schema/names_jax.h"

// Each program's notes lie in a ring, and are learnt again once newer ones have taken their place. The table of objects
// maps a program to the position of its notes, as an entry that is charged to no site.
enum { RING_WORDS = 1 << 16, DONATION_RECHECK_PERIOD = 16 };
enum { NOTE_OUTPUT_COUNT, NOTE_DONATES, NOTE_EXECUTIONS, NOTE_SIZES };
static _Atomic int64_t ring[RING_WORDS];
static _Atomic int64_t ring_end;

static int64_t note(int64_t notes, size_t which) {
    return atomic_load_explicit(&ring[((uint64_t)notes + which) % RING_WORDS], memory_order_relaxed);
}

static void set_note(int64_t notes, size_t which, int64_t value) {
    atomic_store_explicit(&ring[((uint64_t)notes + which) % RING_WORDS], value, memory_order_relaxed);
}

static bool count_outputs(void *program, size_t *count) {
    struct pjrt_query executable, answer;
    if (!pjrt_ask(PJRT_PROGRAM_EXECUTABLE, program, &executable)) return false;
    bool is_known = pjrt_ask(PJRT_EXECUTABLE_OUTPUTS, executable.pointer, &answer);
    *count = is_known ? answer.size : 0;
    pjrt_ask(PJRT_EXECUTABLE_DESTROY, executable.pointer, &answer);
    return is_known;
}

static int64_t learn(const struct pjrt_execute_arguments *call) {
    size_t count;
    if (!count_outputs(call->program, &count)) return -1;
    if (count > RING_WORDS / 4) count = RING_WORDS / 4;
    int64_t notes = atomic_fetch_add(&ring_end, (int64_t)(NOTE_SIZES + count));
    set_note(notes, NOTE_OUTPUT_COUNT, (int64_t)count);
    set_note(notes, NOTE_DONATES, false);
    set_note(notes, NOTE_EXECUTIONS, 0);
    for (size_t i = 0; i < count; i++) set_note(notes, NOTE_SIZES + i, pjrt_buffer_bytes(call->outputs[0][i]));
    if (!hook_enter()) return -1;
    object_add((struct object){.space = SPACE_JAX_BUFFER, .key = (uintptr_t)call->program, .bytes = notes});
    hook_leave();
    return notes;
}

// The output count bounds reads of the job's memory, so it is trusted only if the ring had not come round after it was
// read. A size that is overwritten later is merely wrong.
static int64_t recall(const struct pjrt_execute_arguments *call, size_t *output_count) {
    struct object entry;
    if (!hook_enter()) return -1;
    bool is_found = object_find(SPACE_JAX_BUFFER, (uintptr_t)call->program, &entry);
    hook_leave();
    int64_t notes = is_found && atomic_load(&ring_end) - entry.bytes < RING_WORDS / 2 ? entry.bytes : learn(call);
    if (notes < 0) return -1;
    *output_count = (size_t)note(notes, NOTE_OUTPUT_COUNT);
    atomic_thread_fence(memory_order_acquire);
    return atomic_load(&ring_end) - notes < RING_WORDS ? notes : -1;
}

// A caller may withhold a donation from one execution, so a program that donated nothing is looked at again at times.
static void forget_donated(const struct pjrt_execute_arguments *call, int64_t notes) {
    int64_t executions = note(notes, NOTE_EXECUTIONS);
    set_note(notes, NOTE_EXECUTIONS, executions + 1);
    if (!note(notes, NOTE_DONATES) && executions % DONATION_RECHECK_PERIOD) return;
    for (size_t device = 0; device < call->device_count; device++)
        for (size_t i = 0; i < call->input_count; i++)
            if (pjrt_buffer_forget_if_donated(call->inputs[device][i])) set_note(notes, NOTE_DONATES, true);
}

// An execution that finds no memory may still return outputs, which hold nothing but the error.
static bool has_failed(void *completion) {
    struct pjrt_query query;
    if (!pjrt_ask(PJRT_EVENT_IS_READY, completion, &query) || !query.flag) return false;
    struct pjrt_error *error = pjrt_check_call(pjrt_call(PJRT_EVENT_ERROR, &query));
    if (error) pjrt_error_destroy(error);
    return error != NULL;
}

static void add_outputs(void *const *outputs, size_t count, int64_t notes, bool is_first_device) {
    for (size_t i = 0; i < count; i++) object_expect(SPACE_JAX_BUFFER, (uintptr_t)outputs[i]);
    int ordinal = pjrt_buffer_ordinal(outputs[0]);
    if (!hook_enter()) return;
    uint32_t site = site_here(SITE_JAX_BUFFER, ordinal, PYTHON_STACK);
    if (is_first_device) steps_note_execution(site);
    for (size_t i = 0; i < count; i++) {
        struct object buffer = {.space = SPACE_JAX_BUFFER,
                                .key = (uintptr_t)outputs[i],
                                .bytes = note(notes, NOTE_SIZES + i),
                                .site = site};
        if (buffer.key && buffer.bytes >= 0 && pjrt_pool_could_hold(ordinal, buffer.bytes)) object_add(buffer);
    }
    hook_leave();
    pjrt_note_success(site);
}

struct pjrt_error *pjrt_hook_execute(void *arguments) {
    static struct counter executions = {.name = METRIC_JAX_EXECUTIONS, .device = -1};
    const struct pjrt_execute_arguments *call = arguments;
    struct pjrt_error *error = pjrt_call(PJRT_PROGRAM_EXECUTE, arguments);
    if (error) return pjrt_check_call(error);
    if (!pjrt_watching() || call->header.size < sizeof *call || !call->device_count) return NULL;
    counter_add(&executions, 1);
    size_t output_count;
    int64_t notes = recall(call, &output_count);
    if (notes < 0) return NULL;
    forget_donated(call, notes);
    for (size_t device = 0; device < call->device_count; device++) {
        if (call->completions && has_failed(call->completions[device])) continue;
        if (output_count) add_outputs(call->outputs[device], output_count, notes, device == 0);
    }
    return NULL;
}

struct pjrt_error *pjrt_hook_program_destroy(void *arguments) {
    if (pjrt_watching()) pjrt_buffer_forget(pjrt_word(arguments, 0));
    return pjrt_call(PJRT_PROGRAM_DESTROY, arguments);
}
