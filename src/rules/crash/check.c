// crash: the first failed assertion, fatal signal or fatal CUDA error. What follows from it is not reported again.
#include <math.h>
#include <signal.h>

#include "analysis/endings.h"
#include "base/strings.h"
#include "base/units.h"
#include "knowledge/cuda.h"
#include "rules/rule.h"
#include "schema/names.h"
#include "schema/names_host.h"

static const double KNOCK_ON_SECONDS = 10, SAME_TICK_SECONDS = 0.15, LONGEST_TICK_SECONDS = 1, BRIEF_SECONDS = 1;

#define FIND_THE_LINE \
    "run it with `python -X faulthandler`, under gdb, or built with `-fsanitize=address` to find the line"

static const struct fault SIGNALS[] = {
    {SIGSEGV, "SIGSEGV", "it used an invalid address, or overflowed its stack", FIND_THE_LINE},
    {SIGBUS, "SIGBUS", "it touched a mapped file that is shorter than its mapping, or on a full disk",
     "check that no mapped file or library is truncated or replaced while the job runs"},
    {SIGFPE, "SIGFPE", "an integer was divided by zero", FIND_THE_LINE},
    {SIGILL, "SIGILL", "it ran an instruction that this CPU lacks, or a trap",
     "use a build for this CPU (not `-march=native` from another machine); otherwise " FIND_THE_LINE},
    {SIGABRT, "SIGABRT", "it aborted", "read the last lines of its standard error, which say why it gave up"},
    {SIGTRAP, "SIGTRAP", "it reached a breakpoint or a trap", FIND_THE_LINE},
    {SIGSYS, "SIGSYS", "it made a system call that its sandbox forbids", "check the container's seccomp profile"},
    {SIGXCPU, "SIGXCPU", "it used up its CPU time", "raise `ulimit -t`"},
    {SIGXFSZ, "SIGXFSZ", "it wrote a file past the size limit", "raise `ulimit -f`"},
    {SIGKILL, "SIGKILL", "nothing shows that memory was short",
     "find who sent it: look at the scheduler's log (a time limit, preemption) and at `dmesg`"},
};

static const struct fault *signal_fault(int signal) {
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        if (SIGNALS[i].code == signal) return &SIGNALS[i];
    return NULL;
}

struct crash {
    const struct process *process;
    const struct fault *fault;
    const struct row_event *cuda_error; // NULL for a signal
    double time;
};

static bool died_without_more_work(const struct model *model, const struct process *process,
                                   const struct row_event *event) {
    return !(series_last(model_series(model, METRIC_LAUNCHES, process->row.id, NO_DEVICE)) > event->launches) &&
           failed_within(model, process, event->time, KNOCK_ON_SECONDS / 2);
}

static bool find_cuda_error(const struct model *model, const struct process *process, struct crash *crash) {
    for (size_t i = 0; i < process->events.count; i++) {
        const struct row_event *event = process->events.items[i];
        if (!text_is(event->kind, EVENT_CUDA_ERROR)) continue;
        // Libraries provoke refusals and survive them, so one counts only if the process then dies.
        bool was_last_work = cuda_call_does_work(event->name) && failed_within(model, process, event->time, 2);
        const struct fault *fault = cuda_fault(event->code, CUDA_STICKY | (was_last_work ? CUDA_REFUSAL : 0));
        // With a size and no device, it was host memory. Some libraries then do without pinning.
        if (event->code == NO_PINNED_MEMORY.code && event->bytes && died_without_more_work(model, process, event))
            fault = &NO_PINNED_MEMORY;
        *crash = (struct crash){process, fault, event, event->time};
        if (fault) return true;
    }
    return false;
}

// A launcher that has lost a worker signals them all, the dead one too, before a tick can show which came first.
static bool was_being_ended(const struct model *model, const struct crash *crash) {
    const struct process *process = crash->process;
    const struct row_event *same = sent_by_job(model, process, crash->fault->code),
                           *any = sent_by_job(model, process, 0);
    if (same && same->process != process->row.id) return true;
    if (!any || any->process == process->row.id || any->time > crash->time) return false;
    bool time_is_exact = crash->time != process->row.ended;
    return any->target > 0 &&
           (time_is_exact || crash->time - any->time > LONGEST_TICK_SECONDS || !job_has_failed(model));
}

static bool find_signal(const struct model *model, const struct process *process, struct crash *crash) {
    int signal = fatal_signal(process);
    *crash = (struct crash){process, signal_fault(signal), NULL, time_of_death(model, process)};
    if (!crash->fault) return false;
    if (was_being_ended(model, crash)) return false;
    if (signal != SIGKILL) return true;
    // The kernel sends this one too, to workers whose parent has gone.
    const struct process *parent = model_process(model, process->row.parent);
    if (parent && parent->row.ended <= crash->time) return false;
    return job_failed_within(model, crash->time, 3 * KNOCK_ON_SECONDS);
}

static bool is_before(const struct crash *a, const struct crash *b) {
    // A process that loses its peer aborts at once, before the tick that finds the peer dead.
    double a_delay = !a->cuda_error && a->fault->code == SIGABRT ? SAME_TICK_SECONDS : 0;
    double b_delay = !b->cuda_error && b->fault->code == SIGABRT ? SAME_TICK_SECONDS : 0;
    return a->time + a_delay < b->time + b_delay;
}

static void describe_cuda_error(const struct rule_context *context, const struct crash *crash,
                                struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct row_event *event = crash->cuda_error;
    finding->summary = crash->fault->meaning;
    finding->location = locate(context, event->process, event->stack, event->device);
    evidence_text(verdict, finding, "error", crash->fault->name);
    evidence_number(finding, "code", crash->fault->code);
    evidence_text(verdict, finding, "call", or_empty(event->name));
    verdict_say(verdict, &finding->details, "`%s` returned %s (%d)", or_empty(event->name), crash->fault->name,
                crash->fault->code);
    if (crash->fault == &NO_PINNED_MEMORY) {
        evidence_number(finding, "requested_bytes", (double)event->bytes);
        verdict_say(verdict, &finding->details, "it asked for %s", bytes_text((double)event->bytes).text);
    }
    if (*or_empty(event->text)) {
        evidence_text(verdict, finding, "kernel", event->text);
        verdict_say(verdict, &finding->details, "the last kernel launched was `%s`", event->text);
    }
    if (cuda_fault(event->code, CUDA_STICKY))
        verdict_say(verdict, &finding->notes,
                    "this is the first call to report it; the kernel at fault was launched here or earlier");
}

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

static void relate_last_seen(const struct rule_context *context, const struct crash *crash, struct finding *finding) {
    const struct row_activity *last = NULL;
    for (size_t i = 0; i < crash->process->activities.count; i++) {
        const struct row_activity *activity = crash->process->activities.items[i];
        if (activity->is_main && activity->stack && (!last || activity->to > last->to)) last = activity;
    }
    if (!last) return;
    struct location *seen = LIST_PUSH(&finding->related);
    *seen = locate(context, last->process, last->stack, NO_DEVICE);
    seen->label =
        verdict_text(context->verdict, "its main thread was sampled here %s earlier, which may have no part in it",
                     seconds_text(fmax(crash->time - last->to, 0)).text);
}

static void describe_signal(const struct rule_context *context, const struct crash *crash, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct row_event *assertion = last_event(crash->process, EVENT_ASSERT),
                           *raised = last_event(crash->process, EVENT_RAISED);
    evidence_text(verdict, finding, "signal", crash->fault->name);
    evidence_number(finding, "code", crash->fault->code);
    if (assertion && assertion->time == crash->time) {
        describe_assert(context, assertion, finding);
        return;
    }
    finding->summary =
        verdict_text(verdict, "%s died of %s: %s", crash->process->row.name, crash->fault->name, crash->fault->meaning);
    // A handler may raise again what abort raised, with less of a stack.
    int stack = 0;
    for (size_t i = crash->process->events.count; raised && raised->time == crash->time && i-- > 0;) {
        const struct row_event *event = crash->process->events.items[i];
        if (text_is(event->kind, EVENT_RAISED) && crash->time - event->time < 1 &&
            model_stack(context->model, event->stack).count)
            stack = event->stack;
    }
    finding->location = locate(context, crash->process->row.id, stack, NO_DEVICE);
    if (!stack) relate_last_seen(context, crash, finding);
    if (stack && crash->fault->code == SIGSEGV)
        finding->fix = "check the native code that this line calls, and what is passed to it; gdb or "
                       "`-fsanitize=address` finds the instruction";
}

static void describe_others(const struct rule_context *context, const struct crash *crash, struct finding *finding) {
    const struct model *model = context->model;
    struct verdict *verdict = context->verdict;
    int later = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *other = model->processes.items[i];
        if (other == crash->process || !other->row.in_job || !has_failed(other)) continue;
        double delay = time_of_death(model, other) - crash->time;
        bool was_stopped = sent_by_job(model, other, 0) || time_of_death(model, other) >= told_to_stop_at(model);
        later += delay > -SAME_TICK_SECONDS && !was_stopped;
        bool is_peer = other->row.parent == crash->process->row.parent && other->row.ended - other->row.started > 1;
        if (is_peer && other->row.exit_code > 0 && delay < 0 && delay > -KNOCK_ON_SECONDS &&
            other->row.ended > crash->process->row.started)
            verdict_say(verdict, &finding->notes,
                        "%s had exited with status %d just before, which may be why; read its output first",
                        process_label(verdict, other), other->row.exit_code);
    }
    if (crash->process->row.parent)
        verdict_say(verdict, &finding->details, "its command was `%.200s`", crash->process->row.command);
    evidence_number(finding, "later_failures", later);
    if (later) verdict_say(verdict, &finding->details, "%d more of the job's processes failed after it", later);
}

// A death test or a probe of the CPU: a brief child that aborts or traps, in a job that goes on unharmed.
static bool looks_intended(const struct model *model, const struct crash *crash) {
    bool gives_up = !crash->cuda_error && (crash->fault->code == SIGABRT || crash->fault->code == SIGILL);
    return gives_up && !job_has_failed(model) && !last_event(crash->process, EVENT_ASSERT) &&
           crash->time - crash->process->row.started < BRIEF_SECONDS;
}

static void check(const struct rule_context *context) {
    const struct model *model = context->model;
    verdict_say(context->verdict, &context->verdict->checked, "crashes");
    double stop = told_to_stop_at(model);
    struct crash first = {0}, intended = {0};
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        struct crash crash;
        if (!process->row.in_job || !(find_cuda_error(model, process, &crash) || find_signal(model, process, &crash)))
            continue;
        struct crash *earliest = looks_intended(model, &crash) ? &intended : &first;
        if (!(crash.time >= stop) && (!earliest->process || is_before(&crash, earliest))) *earliest = crash;
    }
    enum severity severity = !first.process ? SEVERITY_NOTE : job_has_failed(model) ? SEVERITY_ERROR : SEVERITY_WARNING;
    if (!first.process) first = intended;
    if (!first.process) return;

    struct finding *finding =
        verdict_add(context->verdict, "crash", first.cuda_error ? "cuda-error" : "signal", severity);
    bool like_watchdog = !first.cuda_error && (first.fault->code == SIGABRT || first.fault->code == SIGKILL);
    finding->traits = TRAIT_CRASH | (like_watchdog ? TRAIT_LIKE_WATCHDOG : 0);
    finding->from = finding->to = first.time;
    finding->fix = first.fault->fix;
    if (first.cuda_error)
        describe_cuda_error(context, &first, finding);
    else
        describe_signal(context, &first, finding);
    describe_others(context, &first, finding);
}

const struct rule CRASH_RULE = {"crash", "assert signal cuda-error", check};
