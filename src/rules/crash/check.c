// crash: the failure that ended the job, with what followed from it folded in; and the first that the job survived.
#include <math.h>
#include <stdlib.h>

#include "analysis/endings.h"
#include "knowledge/errors.h"
#include "rules/crash/crash.h"
#include "rules/shared/exception_text.h"

static const double KNOCK_ON_SECONDS = 10, BRIEF_SECONDS = 0.5;

static bool is_python(const struct crash *crash) {
    return crash->kind == CRASH_EXCEPTION || crash->kind == CRASH_THREAD;
}

static struct finding *report(const struct rule_context *context, const struct crash *crash, enum severity severity) {
    struct finding *finding = verdict_add(context->verdict, "crash", "unknown", severity);
    finding->traits = TRAIT_CRASH | (crash->lost_peer ? TRAIT_LOST_PEER | TRAIT_LIKE_WATCHDOG : 0);
    finding->from = finding->to = crash->time;
    if (crash->kind == CRASH_CUDA) describe_cuda_error(context, crash, finding);
    if (crash->kind == CRASH_SIGNAL) describe_signal(context, crash, finding);
    if (crash->exception.own) describe_exception(context, crash, finding);
    if (came_of_gpu_fault(context->model, crash)) finding->traits |= TRAIT_GPU;
    describe_no_room(context, crash, finding);
    if (crash->process->row.parent && crash->exception.sighting != EXCEPTION_ENDS_PROCESS)
        verdict_say(context->verdict, &finding->details, "its command was `%.200s`", crash->process->row.command);
    return finding;
}

static void name_peer_that_left(const struct rule_context *context, const struct crash *crash,
                                struct finding *finding) {
    const struct row_process *own = &crash->process->row;
    for (size_t i = 0; i < context->model->processes.count; i++) {
        const struct process *other = context->model->processes.items[i];
        bool is_near = other->row.parent == own->parent || (crash->lost_peer && other->row.parent == own->id);
        double delay = other->row.ended - crash->time;
        if (other == crash->process || !other->row.in_job || !is_near || other->row.ended - other->row.started < 1 ||
            other->row.ended < own->started || other->row.exit_code < (crash->lost_peer ? 0 : 1) ||
            !(delay < (crash->lost_peer ? 1 : 0) && delay > -KNOCK_ON_SECONDS) || fatal_exception(other).own)
            continue;
        verdict_say(context->verdict, &finding->notes,
                    "%s had exited with status %d just before, which may be why; read its output first",
                    process_label(context->verdict, other), other->row.exit_code);
        return;
    }
}

static bool are_alike(const struct model *model, const struct crash *one, const struct crash *other) {
    const struct row_event *a = exception_origin(one->exception), *b = exception_origin(other->exception);
    return a && b && text_is(a->name, b->name) && stack_line_key(model, a->stack) == stack_line_key(model, b->stack);
}

static void fold_consequences(const struct rule_context *context, const crash_list *crashes, const struct crash *first,
                              struct finding *finding) {
    struct verdict *verdict = context->verdict;
    int later = 0, alike = 0;
    const struct crash *next = NULL;
    for (const struct crash *other = crashes->items; other < crashes->items + crashes->count; other++) {
        if (!is_consequence(other, first) || other->kind == CRASH_THREAD) continue;
        bool is_brief = other->process->row.ended - other->process->row.started < BRIEF_SECONDS;
        if (other->kind == CRASH_EXIT && (is_brief || sent_by_job(context->model, other->process, 0))) continue;
        bool is_alike = are_alike(context->model, other, first) && !other->exception.remote;
        alike += is_alike;
        later += !is_alike && other->process != first->process;
        if (!are_alike(context->model, other, first) && other->kind == CRASH_EXCEPTION &&
            (!next || other->time < next->time))
            next = other;
    }
    evidence_number(finding, "later_failures", later);
    if (alike) evidence_number(finding, "occurrences", alike + 1);
    if (alike) verdict_say(verdict, &finding->details, "%d more of the job's processes raised the same there", alike);
    if (later) verdict_say(verdict, &finding->details, "%d more of the job's processes failed after it", later);
    if (next)
        relate_stack(context, finding, next->process->row.id, next->exception.own->stack,
                     verdict_text(verdict, "then came %s%s", class_without_module(next->exception.own->name),
                                  next->lost_peer ? ", for want of it" : ""));
    name_peer_that_left(context, first, finding);
}

// A status is the program's own word, so it is no finding unless something else shows why, or came of it.
static bool needs_finding(const crash_list *crashes, const struct crash *first) {
    if (first->kind != CRASH_EXIT || first->no_room) return true;
    for (size_t i = 0; first->exception.own && i < crashes->count; i++)
        if (crashes->items[i].lost_peer && is_consequence(&crashes->items[i], first)) return true;
    return false;
}

static void say_where_it_ended(const struct rule_context *context, const struct crash *crash) {
    struct verdict *verdict = context->verdict;
    const struct row_event *printed = exception_origin(crash->exception);
    struct location place = printed ? locate(context, printed->process, printed->stack, NO_DEVICE)
                                    : last_place(context, crash->process, crash->time);
    if (printed)
        place.label = verdict_text(verdict, "it had just printed %s, raised here", exception_text(verdict, printed));
    if (place.label && place.where) verdict->last_seen = place;
}

// A death by a signal or on the GPU is seldom meant, so it is an alarm even so.
static void report_survived(const struct rule_context *context, const crash_list *crashes, const struct crash *first) {
    const struct model *model = context->model;
    const struct crash *death = NULL, *intended = NULL, *raised = NULL;
    if (!crashes->count) return;
    for (const struct crash *crash = crashes->items; crash < crashes->items + crashes->count; crash++) {
        if (crash->kind == CRASH_EXIT || crash == first || (first && is_consequence(crash, first))) continue;
        const struct crash **earliest = is_python(crash) ? &raised : looks_intended(model, crash) ? &intended : &death;
        if (!*earliest ||
            ((*earliest)->lost_peer == crash->lost_peer ? crash->time < (*earliest)->time : !crash->lost_peer))
            *earliest = crash;
    }
    if (death) {
        struct finding *finding =
            report(context, death, job_has_failed(model) && !first ? SEVERITY_ERROR : SEVERITY_WARNING);
        if (!first) fold_consequences(context, crashes, death, finding);
    } else if (intended && !first) {
        report(context, intended, SEVERITY_NOTE);
    }
    if (!raised || (death && raised->time > death->time)) return;
    struct finding *finding = report(context, raised, SEVERITY_NOTE);
    finding->traits |= TRAIT_SURVIVED;
    verdict_say(context->verdict, &finding->notes, "the job went on after it");
}

static void check(const struct rule_context *context) {
    const struct model *model = context->model;
    verdict_say(context->verdict, &context->verdict->checked, "crashes");
    crash_list crashes = list_crashes(model);
    const struct crash *ending = job_ending(&crashes);
    // In mid-run a traceback needs no alert, as the job has just printed it.
    bool has_ended =
        ending && !context->options.live &&
        (job_has_failed(model) || (ending->kind == CRASH_EXCEPTION && ending->process->row.exit_code != 0));
    const struct crash *first = has_ended ? first_failure(model, &crashes) : NULL;
    if (first && needs_finding(&crashes, first)) {
        fold_consequences(context, &crashes, first, report(context, first, SEVERITY_ERROR));
    } else if (first) {
        say_where_it_ended(context, first);
        first = NULL;
    }
    report_survived(context, &crashes, first);
    check_hardware(context);
    if (!first) check_time_limit(context);
    free(crashes.items);
}

const struct rule CRASH_RULE = {"crash", "assert signal cuda-error exception hardware", check};
