// A fatal signal, a failed assertion, and where the process's threads were.
#include <math.h>
#include <signal.h>

#include "analysis/endings.h"
#include "analysis/stacks.h"
#include "base/units.h"
#include "rules/crash/crash.h"
#include "schema/names_host.h"

enum { MOST_THREADS = 4 };
static const double RECENT_SECONDS = 30; // a thread that sleeps is looked at seldom

static void describe_assert(const struct rule_context *context, const struct row_event *event,
                            struct finding *finding) {
    struct verdict *verdict = context->verdict;
    finding->cause = "assert";
    finding->summary = verdict_text(verdict, "the assertion `%s` failed", or_empty(event->text));
    finding->fix = "find why the condition is false here; the stack shows how the program got to it";
    finding->location = locate(context, event->process, event->stack, NO_DEVICE);
    evidence_text(verdict, finding, "assertion", or_empty(event->text));
    const char *file = model_fact(context->model, event->process, FACT_ASSERT_FILE);
    if (!file || event->code <= 0 || event->code > INT32_MAX) return;
    verdict_say(verdict, &finding->details, "it is at %s:%d, in `%s`", file, (int)event->code, or_empty(event->name));
    // The macro knows its own line, even without debug information or where the compiler has merged two failures.
    const struct frame *where = finding->location.where;
    bool same_file = where && text_is(path_name(where->file), path_name(file));
    if (where && where->line && (same_file ? where->line == event->code : where->is_user)) return;
    struct frame *own = arena_alloc(&verdict->arena, 1, sizeof *own);
    *own = verdict_copy_frame(verdict, &(struct frame){.function = event->name,
                                                       .file = same_file ? where->file : file,
                                                       .line = (int)event->code,
                                                       .is_user = true});
    finding->location.where = own;
}

static const struct row_activity *last_sample(const struct process *process, int thread) {
    const struct row_activity *last = NULL;
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        if (activity->thread == thread && activity->stack && (!last || activity->to > last->to)) last = activity;
    }
    return last;
}

static struct location sampled_place(const struct rule_context *context, const struct row_activity *sample,
                                     double time) {
    struct location place = locate(context, sample->process, sample->stack, NO_DEVICE);
    place.label = verdict_text(context->verdict, "%s was sampled here %s earlier",
                               sample->is_main ? "its main thread"
                                               : verdict_text(context->verdict, "its thread %d", sample->thread),
                               seconds_text(fmax(time - sample->to, 0)).text);
    return place;
}

struct location last_place(const struct rule_context *context, const struct process *process, double time) {
    const struct row_event *exit = last_event(process, EVENT_EXIT);
    const struct row_activity *sample = last_sample(process, process->row.pid);
    struct location place = locate(context, process->row.id, exit ? exit->stack : 0, NO_DEVICE);
    if (place.where && place.where->is_user && place.where->line) {
        place.label = "it called exit here";
        return place;
    }
    return sample ? sampled_place(context, sample, time) : locate(context, process->row.id, 0, NO_DEVICE);
}

static void relate_sampled_threads(const struct rule_context *context, const struct crash *crash,
                                   struct finding *finding) {
    const struct row_activity *main_thread = last_sample(crash->process, crash->process->row.pid);
    if (main_thread) *LIST_PUSH(&finding->related) = sampled_place(context, main_thread, crash->time);
    for (size_t i = 0; i < crash->process->activities.count && finding->related.count < MOST_THREADS; i++) {
        const struct row_activity *sample = crash->process->activities.items[i];
        if (!sample->is_main && sample->to > crash->time - RECENT_SECONDS &&
            stack_own_code(model_stack(context->model, sample->stack)) &&
            sample == last_sample(crash->process, sample->thread))
            *LIST_PUSH(&finding->related) = sampled_place(context, sample, crash->time);
    }
    if (finding->related.count)
        verdict_say(context->verdict, &finding->notes, "a thread may have moved on after it was sampled");
}

// Where a library's own thread gives up, the main thread's line is the one that the user can act on.
static void relate_threads_at_death(const struct rule_context *context, const struct crash *crash,
                                    struct finding *finding) {
    for (size_t i = crash->process->events.count; i-- > 0;) {
        const struct row_event *event = crash->process->events.items[i];
        bool is_main = event->target == crash->process->row.pid;
        if (!text_is(event->kind, EVENT_THREAD_AT_DEATH) || !stack_own_code(model_stack(context->model, event->stack)))
            continue;
        if (is_main && !(finding->location.where && finding->location.where->is_user)) {
            finding->location.label = "it aborted in a thread of a library";
            if (finding->location.where) *LIST_PUSH(&finding->related) = finding->location;
            finding->location = locate(context, event->process, event->stack, NO_DEVICE);
        } else if (is_main || finding->related.count < MOST_THREADS) {
            relate_stack(context, finding, event->process, event->stack,
                         is_main ? "its main thread was here"
                                 : verdict_text(context->verdict, "its thread %d was here", (int)event->target));
        }
    }
}

void describe_signal(const struct rule_context *context, const struct crash *crash, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct row_event *assertion = last_event(crash->process, EVENT_ASSERT), *raised = abort_of(crash);
    finding->cause = "signal";
    finding->fix = crash->fault->fix;
    evidence_text(verdict, finding, "signal", crash->fault->name);
    evidence_number(finding, "code", crash->fault->code);
    if (crash->fault->code == SIGABRT || crash->fault->code == SIGKILL) finding->traits |= TRAIT_LIKE_WATCHDOG;
    if (assertion && assertion->time == crash->time) {
        describe_assert(context, assertion, finding);
        relate_threads_at_death(context, crash, finding);
        return;
    }
    const char *message = raised && *or_empty(raised->text) ? raised->text : NULL;
    finding->summary =
        verdict_text(verdict, "%s died of %s: %s", crash->process->row.name, crash->fault->name, crash->fault->meaning);
    finding->location = locate(context, crash->process->row.id, raised ? raised->stack : 0, NO_DEVICE);
    for (size_t i = 0; i < finding->location.depth && finding->location.where && !finding->location.where->line; i++)
        if (finding->location.stack[i].is_user && finding->location.stack[i].line)
            finding->location.where = &finding->location.stack[i];
    if (message) {
        evidence_text(verdict, finding, "message", message);
        verdict_say(verdict, &finding->details, "it had just printed: %s", message);
        finding->fix = "correct what its message complains of; the lines above show what it was doing";
    }
    relate_threads_at_death(context, crash, finding);
    if (!finding->location.where && !finding->related.count) relate_sampled_threads(context, crash, finding);
    if (finding->location.where && crash->fault->code == SIGSEGV)
        finding->fix = "check the native code that this line calls, and what is passed to it; gdb or "
                       "`-fsanitize=address` finds the instruction";
}
