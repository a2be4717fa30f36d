// The system call says how a thread waits; its frames often say better what for. A window's event loop, a collective
// and a deadlock may all be one futex.
#include <stdlib.h>

#include "analysis/waits/waits.h"
#include "base/strings.h"
#include "knowledge/cuda.h"
#include "knowledge/programs.h"
#include "schema/names_threads.h"

// clang-format off
static const struct {
    const char *object;
    enum meaning meaning;
} OBJECT_MEANINGS[] = {
    {OBJECT_GPU, MEANS_GPU_WAIT}, {OBJECT_LOCK, MEANS_LOCK},       {OBJECT_FILE_LOCK, MEANS_LOCK},
    {OBJECT_TIMER, MEANS_SLEEP},  {OBJECT_POLL_LOOP, MEANS_POLLING}, {OBJECT_CHILD, MEANS_CHILD},
    {OBJECT_FILE, MEANS_FILE},    {OBJECT_PIPE, MEANS_FILE},       {OBJECT_STDIN, MEANS_STDIN},
    {OBJECT_SOCKET, MEANS_NETWORK}, {OBJECT_NETWORK, MEANS_NETWORK}, {OBJECT_LISTENER, MEANS_IDLE},
    {OBJECT_DEBUGGER, MEANS_DEBUGGER}, {OBJECT_PACED_LOOP, MEANS_PACING},
};
// clang-format on

static enum meaning meaning_of_object(const struct row_activity *activity) {
    if (text_is(activity->object, OBJECT_PIPE) && activity->peer) return MEANS_CHILD;
    for (size_t i = 0; i < COUNT_OF(OBJECT_MEANINGS); i++)
        if (text_is(activity->object, OBJECT_MEANINGS[i].object)) return OBJECT_MEANINGS[i].meaning;
    if (text_is(activity->state, STATE_STOPPED)) return MEANS_STOPPED;
    return text_is(activity->state, STATE_DISK) ? MEANS_FILE : MEANS_UNKNOWN;
}

// For built-in functions, which have no frame. Only the innermost Python frame's line can be calling one.
static bool line_calls(const struct waiter *wait, tag_set any_of) {
    for (size_t i = 0; i < wait->stack.count; i++)
        if (wait->stack.frames[i]->is_python) return line_tags(wait->stack.frames[i]->source, any_of) != 0;
    return false;
}

static bool is_between_commands(const struct waiter *wait, enum meaning plain) {
    if (wait->own_code) return false;
    if (stack_has_tag(wait->stack, TAG(NOTEBOOK) | TAG(PROMPT))) return true;
    return wait->activity->is_main &&
           (stack_has_tag(wait->stack, TAG(READS_LINE)) ||
            (plain == MEANS_STDIN && program_is_interactive(wait->activity->thread_name, wait->process->row.command)));
}

static bool has_children_since(const struct wait_snapshot *snapshot, const struct process *process, double time) {
    for (size_t i = 0; i < snapshot->model->processes.count; i++)
        if (snapshot->model->processes.items[i]->row.parent == process->row.id &&
            process_end(snapshot->model, snapshot->model->processes.items[i]) >= time)
            return true;
    return false;
}

// Without frames or arguments, a futex or a pipe could be anything.
static enum meaning meaning_when_refused(const struct wait_snapshot *snapshot, const struct waiter *wait,
                                         enum meaning plain) {
    const char *toolkit = model_fact(snapshot->model, wait->process->row.id, FACT_WINDOW_TOOLKIT);
    bool may_be_event_loop = plain == MEANS_LOCK || text_is(wait->activity->object, OBJECT_EVENT);
    if (may_be_event_loop && toolkit && !text_is(toolkit, "X11")) return MEANS_WINDOW;
    return text_is(wait->activity->object, OBJECT_LOCK) || text_is(wait->activity->object, OBJECT_PIPE) ? MEANS_UNKNOWN
                                                                                                        : plain;
}

// Where the kernel shows no system calls, as under gVisor.
static enum meaning meaning_of_line(const struct waiter *wait) {
    if (line_calls(wait, TAG(READS_LINE))) return MEANS_STDIN;
    if (wait->activity->call || !text_is(wait->activity->state, STATE_SLEEPING)) return MEANS_UNKNOWN;
    if (line_calls(wait, TAG(LOCK))) return MEANS_LOCK;
    return line_calls(wait, TAG(SLEEP)) ? MEANS_PACING : MEANS_UNKNOWN;
}

static bool waits_for_busy_gpu(const struct wait_snapshot *snapshot, const struct waiter *wait) {
    const double busy = 0.9;
    return (stack_has_tag(wait->stack, TAG(GPU_WAIT)) || line_calls(wait, TAG(GPU_WAIT))) &&
           job_gpu_utilization(snapshot->model, snapshot->period) >= busy;
}

static enum meaning meaning_of(const struct wait_snapshot *snapshot, const struct waiter *wait) {
    const struct row_activity *activity = wait->activity;
    enum meaning plain = meaning_of_object(activity);
    if (plain == MEANS_STOPPED || plain == MEANS_DEBUGGER) return plain;
    if (model_fact(snapshot->model, wait->process->row.id, FACT_STACKS_REFUSED) && plain != MEANS_GPU_WAIT)
        return meaning_when_refused(snapshot, wait, plain);
    if (stack_has_tag(wait->stack, TAG(PRIVATE_LISTENER))) return MEANS_UNKNOWN; // every DataLoader worker has one
    if (is_between_commands(wait, plain) || stack_has_tag(wait->stack, TAG(SERVER))) return MEANS_IDLE;
    if (stack_has_tag(wait->stack, TAG(DEBUGGER) | TAG(PROMPT))) return MEANS_DEBUGGER;
    if (stack_has_tag(wait->stack, TAG(COLLECTIVE))) return MEANS_COLLECTIVE;
    if (plain == MEANS_GPU_WAIT)
        return kernel_is_collective(activity->detail) || kernel_is_collective(activity->call) ? MEANS_COLLECTIVE
                                                                                              : plain;
    // While it waits for a line, Python may run a toolkit's event loop.
    if (plain == MEANS_STDIN || stack_has_tag(wait->stack, TAG(READS_LINE))) return MEANS_STDIN;
    if (stack_has_tag(wait->stack, TAG(WINDOW)) || line_calls(wait, TAG(WINDOW))) return MEANS_WINDOW;
    if (plain == MEANS_UNKNOWN) plain = meaning_of_line(wait);
    if (stack_has_tag(wait->stack, TAG(LOCK))) return MEANS_LOCK;
    if (plain == MEANS_IDLE || text_is(activity->object, OBJECT_NETWORK)) return plain;
    struct stack inner = stack_below_user(wait->stack);
    double lately = snapshot->period.from - snapshot->stall_after; // a pool goes on waiting for a worker that has died
    if (stack_has_tag(inner, TAG(CHILD_WAIT)) && has_children_since(snapshot, wait->process, lately))
        return MEANS_CHILD;
    if (plain == MEANS_UNKNOWN && stack_has_tag(inner, TAG(EVENT_LOOP)))
        return has_children_since(snapshot, wait->process, (snapshot->period.from + snapshot->period.to) / 2)
                   ? MEANS_CHILD
                   : MEANS_LOCK;
    return waits_for_busy_gpu(snapshot, wait) ? MEANS_GPU_WAIT : plain;
}

// A task has its loop's object, as the loop waits for all their descriptors together.
static enum meaning meaning_of_task(const struct waiter *wait) {
    struct stack inner = stack_below_user(wait->stack);
    enum meaning of_loop = meaning_of_object(wait->activity);
    if (stack_has_tag(inner, TAG(SLEEP))) return MEANS_PACING;
    if (stack_has_tag(inner, TAG(CHILD_WAIT))) return MEANS_CHILD;
    if (!inner.count || stack_has_tag(inner, TAG(HANDOVER) | TAG(JOIN))) return MEANS_LOCK;
    return of_loop == MEANS_IDLE || of_loop >= MEANS_CHILD ? of_loop : MEANS_LOCK;
}

static bool is_shell_loop(const struct wait_snapshot *snapshot, const struct process *shell) {
    int sleeps = 0;
    for (size_t i = 0; i < snapshot->model->processes.count; i++) {
        const struct row_process *row = &snapshot->model->processes.items[i]->row;
        sleeps += row->parent == shell->row.id && text_is(row->name, "sleep") &&
                  row->started >= snapshot->period.from && row->started <= snapshot->period.to;
    }
    return sleeps >= 2;
}

void interpret_wait(const struct wait_snapshot *snapshot, struct waiter *wait) {
    wait->meaning = wait->task ? meaning_of_task(wait) : meaning_of(snapshot, wait);
    if (wait->meaning == MEANS_CHILD && !wait->own_code && is_shell_loop(snapshot, wait->process))
        wait->meaning =
            model_fact(snapshot->model, wait->process->row.id, FACT_SCRIPT_POLLS) ? MEANS_POLLING : MEANS_PACING;
    if (wait->meaning == MEANS_PACING && is_polling(snapshot, wait)) wait->meaning = MEANS_POLLING;
    if (wait->task && wait->meaning == MEANS_LOCK) {
        wait->is_for_thread = true;
        wait->is_join = !stack_has_tag(stack_below_user(wait->stack), TAG(HANDOVER));
        return;
    }
    if (wait->meaning != MEANS_LOCK || text_is(wait->activity->object, OBJECT_FILE_LOCK)) return;
    struct stack inner = stack_below_user(wait->stack);
    if (stack_has_tag(inner, TAG(MUTEX) | TAG(LOCK))) return;
    wait->is_join = wait->activity->peer || stack_has_tag(inner, TAG(JOIN));
    wait->is_for_thread = wait->is_join || stack_has_tag(inner, TAG(HANDOVER) | TAG(EVENT_LOOP));
}

bool lacks_task(const struct waiter *wait) {
    return stack_has_tag(stack_below_user(wait->stack), TAG(NEXT_TASK));
}

bool is_at_barrier(const struct waiter *wait) {
    return wait->meaning == MEANS_LOCK && stack_has_tag(stack_below_user(wait->stack), TAG(BARRIER));
}

bool is_shared_wait(const struct waiter *wait) {
    return stack_has_tag(stack_below_user(wait->stack), TAG(SHARED_WAIT));
}

// A timer waits in the thread's own `run`, where another thread would call its target.
bool is_pending_timer(const struct waiter *wait) {
    const tag_set event_wait = TAG(THREADING) | TAG(HANDOVER);
    for (size_t i = 0; i + 1 < wait->stack.count; i++)
        if (frame_tags(wait->stack.frames[i], event_wait) == event_wait &&
            frame_tags(wait->stack.frames[i + 1], TAG(THREAD_START)))
            return true;
    return false;
}

// One that is over within a few times --stall-after was meant, and is no hang.
bool is_brief_sleep(const struct wait_snapshot *snapshot, const struct waiter *wait) {
    const double times = 5;
    const char *length = wait->activity->detail;
    return wait->meaning == MEANS_SLEEP && length && strtod(length, NULL) <= times * snapshot->stall_after;
}
