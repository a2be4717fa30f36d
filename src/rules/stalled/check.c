// Finds the periods in which the job made no progress, and decides which of them deserve an alarm.
#include <math.h>
#include <stdlib.h>

#include "analysis/endings.h"
#include "base/strings.h"
#include "base/units.h"
#include "knowledge/cuda.h"
#include "rules/stalled/collectives.h"
#include "rules/stalled/text.h"
#include "schema/names.h"
#include "schema/names_threads.h"

enum { MOST_PERIODS = 32, MOST_FINDINGS = 3 };
static const double MUCH_OF_THE_RUN = 0.5, ENDING_SECONDS = 2, GRACE_SECONDS = 60, LEAST_WATCHED = 1;
// A signal to the whole group may wake the job before gpuwhy has noted its own.
static const double SIGNAL_LAG_SECONDS = 0.25;

struct quiet_period {
    struct span span;
    double seconds; // with what came before an attach
    bool goes_on;
    bool is_partial, is_doubtful; // some of the job still stirs
};

typedef LIST(struct quiet_period) period_list;

// The least of the processes' figures, when the job has been quiet ever since gpuwhy attached.
static double asleep_before(const struct model *model, struct span span) {
    double least = INFINITY;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct row_process *row = &model->processes.items[i]->row;
        if (row->in_job) least = fmin(least, fmax(model_fact_number(model, row->id, FACT_ALL_ASLEEP), 0));
    }
    return span.from < LEAST_WATCHED && span.to - span.from >= LEAST_WATCHED && isfinite(least) ? least : 0;
}

static void add_period(const struct model *model, period_list *periods, struct span span, bool goes_on, double least) {
    double seconds = span.to - span.from + (span.from < LEAST_WATCHED ? asleep_before(model, span) : 0);
    if (seconds >= least) *LIST_PUSH(periods) = (struct quiet_period){span, seconds, .goes_on = goes_on};
}

static void find_periods(const struct rule_context *context, const struct series *quiet, double stall_after,
                         period_list *periods) {
    const struct model *model = context->model;
    size_t count = quiet->points.count;
    double told = told_to_stop_at(model);
    bool is_only_the_last = context->options.live && isnan(told);
    for (size_t i = is_only_the_last && count ? count - 1 : 0; i < count; i++) {
        const struct point *point = &quiet->points.items[i], *next = i + 1 < count ? point + 1 : NULL;
        if (!(point->value > 0) || (next && next->value > point->value && next->low > 0)) continue;
        // Samples are this far apart at most, unless they have been thinned.
        double latest_end = point->time + point->value / 4 + 1.5, end = next ? next->time : model->duration;
        if (context->options.live && point->value < stall_after) end = point->time; // not before the sampler is sure
        struct span span = {point->time - point->value, fmin(end, latest_end)};
        // What follows the order to stop is teardown, which a GPU's driver can drag out.
        if (told >= span.from + stall_after && told < span.to) span.to = told;
        add_period(model, periods, span, !next, stall_after);
    }
}

// It ended only because the job did: told to stop, killed, or failed by a timeout.
static bool was_fatal(const struct model *model, struct quiet_period period) {
    const struct process *first = model_process(model, 1);
    double told = told_to_stop_at(model);
    if (told > period.span.from && told <= period.span.to + SIGNAL_LAG_SECONDS)
        return model->duration - period.span.to <= GRACE_SECONDS;
    if (told <= period.span.from)
        return period.span.to >= model->duration - ENDING_SECONDS && first && first->row.signal;
    return isnan(told) && first && first->row.ended >= period.span.to - ENDING_SECONDS &&
           failed_within(model, first, period.span.to, ENDING_SECONDS);
}

// A stir somewhere in the job cut the period short, but the same waits went on until the job was stopped.
static bool never_came_unstuck(const struct model *model, struct stall stall) {
    double told = told_to_stop_at(model);
    if (!stall.waiter || !(series_at(model_series(model, METRIC_QUIET_SECONDS, 0, NO_DEVICE), told) > 0)) return false;
    return stays_until(stall.waiter->activity, told) &&
           (stall.holdup ? stays_until(stall.holdup->activity, told) : stall.meaning != MEANS_CHILD);
}

// Gives the reason for which the quiet is no stall, or NULL.
static const char *innocent_reason(const struct model *model, struct quiet_period period, struct stall stall) {
    const double in_use = 0.05;
    if (!stall.waiter) return NULL;
    if (stall.meaning == MEANS_IDLE) return "it was waiting for clients or commands";
    struct span late = later_half(period.span);
    const struct waiter *sink = stall_sink(stall);
    if (sink->meaning == MEANS_PACING && !(sink->check && sink->check->code) && loops_turned(sink->process, late))
        return "its loop went on making steps";
    if (stack_has_tag(stall.waiter->stack, TAG(MEMORY_WAIT))) return "its pool was waiting for GPU memory to be freed";
    double launches = series_last(model_series(model, METRIC_LAUNCHES, stall.waiter->process->row.id, NO_DEVICE));
    bool works_unseen =
        stall.meaning < MEANS_WINDOW && !(launches > 0) && job_gpu_utilization(model, period.span) >= in_use;
    return works_unseen ? "the GPU was busy with work that passes no hook" : NULL;
}

static unsigned traits_of(enum meaning meaning) {
    if (meaning == MEANS_POLLING || meaning == MEANS_PACING) return TRAIT_SLEEPS_IN_LOOP;
    if (meaning == MEANS_CHILD) return TRAIT_AWAITS_CHILD;
    return meaning == MEANS_COLLECTIVE ? TRAIT_COLLECTIVE : 0;
}

// A kernel's first launch may compile it, which keeps the thread busy and the GPU idle.
static bool may_be_compiling(const struct wait_snapshot *snapshot, struct stall stall) {
    const double idle = 0.05;
    return stall.meaning == MEANS_GPU_WAIT && stall.waiter && cuda_call_launches(stall.waiter->activity->call) &&
           text_is(stall.waiter->activity->state, STATE_RUNNING) &&
           job_gpu_utilization(snapshot->model, snapshot->period) < idle;
}

static bool may_be_meant(const struct wait_snapshot *snapshot, struct stall stall) {
    if (may_be_compiling(snapshot, stall)) return true;
    if (stall.meaning == MEANS_STOPPED || possible_worker(snapshot, stall)) return true;
    if (stall.meaning == MEANS_CHILD && stall.holdup) return is_brief_sleep(snapshot, stall.holdup);
    return stall.waiter && is_brief_sleep(snapshot, stall.waiter);
}

static void clear_idleness(const struct rule_context *context, const struct waiter *waiter) {
    struct verdict *verdict = context->verdict;
    bool serves = text_is(waiter->activity->object, OBJECT_LISTENER);
    verdict_say(verdict, &verdict->cleared, "%s was idle, not stalled: it was waiting for %s",
                waiter->process->row.name, serves ? "clients" : "a command or a request");
}

static struct finding *same_stall(const struct verdict *verdict, const struct finding *finding) {
    const struct frame *where = finding->location.where;
    for (size_t i = 0; i < verdict->findings.count; i++) {
        struct finding *other = verdict->findings.items[i];
        const struct frame *there = other->location.where;
        if (other == finding || !text_is(other->id, finding->id) || !text_is(other->cause, finding->cause)) continue;
        if (where == there || frames_share_line(where, there)) return other;
    }
    return NULL;
}

// Stalls at one line make one finding. `may_alarm` if they are a waste, should they add up to much of the run.
static void gather(const struct rule_context *context, struct finding *finding, bool may_alarm, size_t *findings) {
    struct verdict *verdict = context->verdict;
    struct finding *earlier = same_stall(verdict, finding);
    double seconds = finding_number(finding, "seconds");
    if (earlier || *findings >= MOST_FINDINGS)
        verdict_remove(verdict, finding);
    else
        ++*findings;
    if (earlier && finding->severity > earlier->severity) earlier->severity = finding->severity;
    if (earlier && earlier->from < finding->to && finding->from < earlier->to) return; // one stall, seen in two ways
    if (earlier) {
        evidence_number(earlier, "times", finding_number(earlier, "times") + 1);
        seconds += finding_number(earlier, "total_seconds");
        finding = earlier;
    }
    evidence_number(finding, "total_seconds", seconds);
    if (may_alarm && finding->severity == SEVERITY_NOTE && seconds >= MUCH_OF_THE_RUN * context->model->duration)
        finding->severity = SEVERITY_WARNING;
}

static void report(const struct rule_context *context, const struct wait_snapshot *snapshot, struct quiet_period period,
                   struct stall stall, size_t *findings) {
    struct verdict *verdict = context->verdict;
    bool is_stuck = period.goes_on || was_fatal(context->model, period) || never_came_unstuck(context->model, stall);
    bool is_excused = period.is_doubtful || may_be_meant(snapshot, stall);
    enum severity severity = SEVERITY_NOTE;
    const struct process *job = model_process(context->model, 1);
    bool ended_well = job && job->row.exit_code == 0 && isnan(told_to_stop_at(context->model));
    if (is_stuck && !is_excused)
        severity = context->options.live || (ended_well && period.is_partial) ? SEVERITY_WARNING : SEVERITY_ERROR;
    struct finding *finding = verdict_add(verdict, "stalled", stall_cause(stall.meaning), severity);
    finding->traits = TRAIT_STALL | traits_of(stall.meaning) | (is_stuck && !ended_well ? TRAIT_GOES_ON : 0);
    finding->from = period.span.from;
    finding->to = period.span.to;
    describe_stall(context, snapshot, stall, period.seconds, period.is_partial, finding);
    if (is_stuck && stall.meaning == MEANS_COLLECTIVE && !verdict->communicators.count) {
        list_communicators(context, snapshot);
        explain_collectives(verdict, finding);
    }
    evidence_number(finding, "times", 1);
    if (is_stuck && !verdict->communicators.count && !context->options.live) list_communicators(context, snapshot);
    if (!is_stuck)
        finding->summary = verdict_text(verdict, "for %s, %s", seconds_text(period.seconds).text, finding->summary);
    if (severity == SEVERITY_NOTE)
        excuse(context, finding->id, finding->cause, finding->location, finding->summary,
               is_stuck ? "the wait may be meant" : "the job resumed");
    // GPU work that did finish was only long.
    gather(context, finding, !is_excused && stall.meaning != MEANS_GPU_WAIT, findings);
}

static void report_partial(const struct rule_context *context, double stall_after, size_t *findings) {
    const struct model *model = context->model;
    if (verdict_has(context->verdict, TRAIT_GOES_ON)) return;
    double end = fmin(told_to_stop_at(model) - SIGNAL_LAG_SECONDS, model->duration);
    struct partial_stall found;
    find_partial_stall(model, end, stall_after, &found);
    // The order to stop may have come on the heels of the alarm.
    if (!found.stall.waiter && told_to_stop_at(model) > end) {
        wait_snapshot_free(&found.snapshot);
        end = fmin(told_to_stop_at(model), model->duration);
        find_partial_stall(model, end, stall_after, &found);
    }
    struct quiet_period period = {found.span, found.span.to - found.span.from, true, true, !found.is_certain};
    bool is_quiet = series_at(model_series(model, METRIC_QUIET_SECONDS, 0, NO_DEVICE), end) >= stall_after;
    if (found.stall.waiter && (found.is_certain || !is_quiet) && !innocent_reason(model, period, found.stall)) {
        *findings = 0;
        report(context, &found.snapshot, period, found.stall, findings);
    }
    wait_snapshot_free(&found.snapshot);
}

static int longest_first(const void *one, const void *other) {
    const struct quiet_period *a = one, *b = other;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

static void count_repeats(struct verdict *verdict) {
    for (size_t i = 0; i < verdict->findings.count; i++) {
        struct finding *finding = verdict->findings.items[i];
        if (text_is(finding->id, "stalled") && finding_number(finding, "times") > 1)
            verdict_say(verdict, &finding->details, "it stalled there %.0f times, for %s in all",
                        finding_number(finding, "times"), seconds_text(finding_number(finding, "total_seconds")).text);
    }
}

static void check(const struct rule_context *context) {
    const struct model *model = context->model;
    const struct series *quiet = model_series(model, METRIC_QUIET_SECONDS, 0, NO_DEVICE);
    double stall_after = model_fact_number(model, 0, FACT_STALL_AFTER);
    if (!quiet || !(stall_after > 0)) return;
    verdict_say(context->verdict, &context->verdict->checked, "stalls");
    if (text_is(model_fact(model, 0, FACT_MODE), "attach") && job_gpu_bytes(model, model->duration) > 0)
        verdict_not_checked(context->verdict, "a kernel that hangs",
                            "from outside it looks like GPU work; `gpuwhy run` tells them apart");
    period_list periods = {0};
    find_periods(context, quiet, stall_after, &periods);
    if (periods.count > 2) qsort(periods.items, periods.count - 1, sizeof *periods.items, longest_first);
    // The last comes first, as the job may never have left it; then the longest.
    size_t findings = 0;
    for (size_t i = 0; i < periods.count && i < MOST_PERIODS; i++) {
        struct quiet_period period = periods.items[i ? i - 1 : periods.count - 1];
        struct wait_snapshot snapshot = wait_snapshot_of(model, period.span, stall_after);
        struct stall stall = follow_waits(&snapshot);
        const char *why = innocent_reason(model, period, stall);
        if (stall.meaning == MEANS_IDLE) clear_idleness(context, stall.waiter);
        if (why)
            excuse(context, "stalled", stall_cause(stall.meaning),
                   locate(context, stall.waiter->process->row.id, stall.waiter->activity->stack, NO_DEVICE),
                   verdict_text(context->verdict, "no progress for %s", seconds_text(period.seconds).text), why);
        else
            report(context, &snapshot, period, stall, &findings);
        wait_snapshot_free(&snapshot);
    }
    report_partial(context, stall_after, &findings);
    if (!context->verdict->communicators.count && !context->options.live) list_communicators(context, NULL);
    count_repeats(context->verdict);
    free(periods.items);
}

const struct rule STALLED_RULE = {
    "stalled", "window stdin debugger lock polling network child file gpu-wait collective busy-loop", check};
