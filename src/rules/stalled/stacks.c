#include "rules/stalled/stacks.h"

#include <math.h>

#include "analysis/endings.h"
#include "analysis/exceptions.h"
#include "rules/shared/exception_text.h"
#include "rules/stalled/text.h"
#include "schema/names.h"
#include "schema/names_host.h"
#include "schema/names_waits.h"

struct lister {
    struct rule_context context;
    struct stack_listing *listing;
    const struct process *process;
    const char *moment;
};

static uint64_t key_of(struct stack stack, uint64_t key) {
    for (size_t i = 0; i < stack.count; i++) {
        const struct frame *frame = stack.frames[i];
        key = hash_text(hash_text(key, frame->function), path_name(frame->file ? frame->file : frame->module));
        key = hash_number(key, frame->function ? (uint64_t)frame->line : frame->offset);
    }
    return key;
}

static void add(const struct lister *lister, int stack, const char *doing, int thread, const char *name) {
    const struct model *model = lister->context.model;
    const struct row_process *process = &lister->process->row;
    struct stack_listing *listing = lister->listing;
    bool is_main = thread == process->pid;
    uint64_t key =
        key_of(model_stack(model, stack), hash_text(hash_text(is_main + 2 * !thread, lister->moment), doing));
    if (!map_get(&listing->places, key)) {
        *LIST_PUSH(&listing->stacks) =
            (struct folded_stack){lister->moment, doing, locate(&lister->context, process->id, stack, NO_DEVICE),
                                  is_main, .is_task = !thread};
        map_set(&listing->places, key, listing->stacks.count);
    }
    double rank = model_fact_number(model, process->id, FACT_RANK);
    if (isnan(rank) && process->id == 1) rank = model_fact_number(model, 0, FACT_RANK);
    *LIST_PUSH(&listing->stacks.items[map_get(&listing->places, key) - 1].owners) = (struct stack_owner){
        process->pid, thread, rank >= 0 && rank < INT32_MAX ? (int)rank : -1,
        arena_strdup(&listing->words.arena, process->name), arena_strdup(&listing->words.arena, name)};
}

static const char *doing_of(struct verdict *words, const struct wait_snapshot *snapshot, const struct waiter *wait) {
    const char *doing = stall_doing(words, wait, wait->meaning);
    EACH_WAIT(other, snapshot) {
        if (wait->task && other->task && other->task->code == wait->task->target) return "awaits other tasks";
    }
    if (runs_event_loop(wait) && (wait->meaning == MEANS_LOCK || is_pausing(wait))) return "waits in its event loop";
    if (wait->meaning == MEANS_PACING || wait->meaning == MEANS_SLEEP) return "sleeps"; // what is left of it differs
    // A task has its loop's object.
    bool has_own_wait = wait->task && wait->meaning != MEANS_IDLE;
    if (text_is(wait->activity->object, OBJECT_LISTENER) && wait->activity->detail && !has_own_wait)
        return verdict_text(words, "waits for clients at %s", wait->activity->detail);
    // NCCL's and the driver's own threads wait like this in a healthy job too.
    bool is_helper = !wait->own_code && !wait->activity->is_main &&
                     (wait->meaning == MEANS_COLLECTIVE || wait->meaning == MEANS_GPU_WAIT);
    if (is_helper && !wait->activity->call) return "is running";
    if ((is_helper || wait->meaning == MEANS_UNKNOWN) && wait->activity->call && !is_running(wait))
        return verdict_text(words, "waits in %s", wait->activity->call);
    if (!wait->peer || wait->task) return doing;
    if (wait->meaning != MEANS_LOCK) return verdict_text(words, "%s (pid %d)", doing, (int)wait->peer);
    return verdict_text(words, wait->is_join ? "waits for thread %d to end" : "waits for a lock that thread %d holds",
                        (int)wait->peer);
}

static const struct row_event *seen_at_death(const struct process *process, int thread) {
    for (size_t i = 0; i < process->events.count; i++)
        if (process->events.items[i]->target == thread &&
            text_is(process->events.items[i]->kind, EVENT_THREAD_AT_DEATH))
            return process->events.items[i];
    return NULL;
}

static void add_threads(const struct lister *lister, double time, bool is_death) {
    struct verdict *words = lister->context.verdict;
    struct wait_snapshot snapshot = wait_snapshot_at(lister->context.model, lister->process, time);
    const struct row_event *inspection = inspection_in(&snapshot, lister->process);
    EACH_WAIT(wait, &snapshot) {
        bool has_raised = wait->activity->is_main && fatal_exception(lister->process).own;
        if (is_death && (has_raised || seen_at_death(lister->process, wait->activity->thread))) continue;
        add(lister, wait->activity->stack, doing_of(words, &snapshot, wait), wait->task ? 0 : wait->activity->thread,
            wait->task ? wait->task->name : wait->activity->thread_name);
    }
    for (size_t i = 0; inspection && i < lister->process->events.count; i++) {
        const struct row_event *task = lister->process->events.items[i];
        if (task->time == inspection->time && text_is(task->kind, EVENT_TASK) && task->bytes == TASK_FAILED)
            add(lister, task->stack, verdict_text(words, "has died of %s", exception_text(words, task)), 0, NULL);
    }
    wait_snapshot_free(&snapshot);
}

static void add_death(struct lister *lister) {
    const struct process *process = lister->process;
    struct verdict *words = lister->context.verdict;
    const struct row_event *raised = exception_origin(fatal_exception(process)),
                           *aborted = last_event(process, EVENT_ASSERT);
    if (!aborted) aborted = last_event(process, EVENT_RAISED);
    lister->moment = "as the process died";
    if (raised)
        add(lister, raised->stack, verdict_text(words, "raised %s", exception_text(words, raised)), process->row.pid,
            NULL);
    if (aborted && aborted->stack)
        add(lister, aborted->stack, "aborted", aborted->target > 0 ? (int)aborted->target : process->row.pid, NULL);
    for (size_t i = 0; i < process->events.count; i++)
        if (text_is(process->events.items[i]->kind, EVENT_THREAD_AT_DEATH))
            add(lister, process->events.items[i]->stack, "was here", (int)process->events.items[i]->target, NULL);
    lister->moment = "when last sampled";
    add_threads(lister, raised ? raised->time : time_of_death(lister->context.model, process), true);
}

// A large job's stacks are taken over several ticks, so stalls are counted back from each process's last.
static bool add_stalls(struct lister *lister, bool is_live) {
    static const char *const MOMENTS[] = {"at the last stall", "at an earlier stall", "at the first stall"};
    size_t count = 0;
    for (size_t i = lister->process->events.count; i-- > 0 && count < COUNT_OF(MOMENTS);) {
        if (!text_is(lister->process->events.items[i]->kind, EVENT_ALL_THREADS)) continue;
        lister->moment = is_live ? NULL : MOMENTS[count];
        add_threads(lister, lister->process->events.items[i]->time, false);
        count++;
    }
    return count;
}

void list_stacks(const struct model *model, bool is_live, struct stack_listing *listing) {
    const double brief = 1;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        struct lister lister = {{model, .verdict = &listing->words}, listing, process, NULL};
        if (!process->row.in_job) continue;
        if (model_fact(model, process->row.id, FACT_STACKS_REFUSED))
            verdict_not_checked(
                &listing->words, process_label(&listing->words, process),
                "the kernel does not let gpuwhy read its stacks: use sudo, or the recording of `gpuwhy run`");
        bool has_stalled = add_stalls(&lister, is_live);
        int signal = fatal_signal(process);
        if (fatal_exception(process).own ||
            (signal && is_own_failure(0, signal) && !sent_by_job(model, process, 0) && !has_stalled)) {
            add_death(&lister);
        } else if (!has_stalled && process_end(model, process) > model->duration - brief) {
            lister.moment = "when last sampled";
            add_threads(&lister, process_end(model, process), false);
        }
    }
}
