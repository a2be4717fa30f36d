// Late steps against early ones. It is a fault when one line has the extra time, and the work is the same.
#include <math.h>

#include "analysis/time/phases.h"
#include "base/units.h"
#include "knowledge/frameworks.h"
#include "rules/slow/slow.h"
#include "schema/names.h"

enum { QUARTERS = 4 };
static const double LEAST_STEPS = 20, LEAST_RATIO = 1.5, MORE_WORK = 1.3, HAS_THE_EXTRA = 0.65, ONE_JUMP = 0.85;
// A line that always was most of the step slows with the whole machine, so there the rise must be large.
static const double MOST_OF_THE_STEP = 0.7, LONG_RISE = 2.5;

struct slowdown {
    const struct rule_context *context;
    const struct steady *steady;
    struct span quarters[QUARTERS]; // with equal numbers of steps
    double seconds[QUARTERS];       // the usual step in each
    struct time_part line;          // its seconds are for a late step
    double early_seconds;           // of that line, for an early step
};

static double growth_per_step(const struct slowdown *slowdown, const char *metric) {
    const struct series *series =
        model_series(slowdown->context->model, metric, slowdown->steady->process->row.id, NO_DEVICE);
    struct span early = slowdown->quarters[0], late = slowdown->quarters[QUARTERS - 1];
    return counted_in(series, late) / steps_in(slowdown->steady, late) /
           (counted_in(series, early) / steps_in(slowdown->steady, early));
}

static bool does_more_work(const struct slowdown *slowdown) {
    bool is_more = growth_per_step(slowdown, METRIC_LAUNCHES) > MORE_WORK;
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        is_more |=
            FRAMEWORKS[i]->cpu_bytes_metric && growth_per_step(slowdown, FRAMEWORKS[i]->cpu_bytes_metric) > MORE_WORK;
    return is_more;
}

static void find_line(struct slowdown *slowdown) {
    const struct steady *steady = slowdown->steady;
    const struct model *model = slowdown->context->model;
    struct phase_cache cache = {0};
    struct time_profile early = time_profile_of(model, &cache, steady->process, steady->thread, slowdown->quarters[0]);
    struct time_profile late =
        time_profile_of(model, &cache, steady->process, steady->thread, slowdown->quarters[QUARTERS - 1]);
    for (size_t i = 0; i < late.lines.count; i++) {
        struct time_part line = late.lines.items[i];
        double before = 0, scale = slowdown->seconds[QUARTERS - 1] / late.seconds;
        for (size_t j = 0; j < early.lines.count && line.line; j++)
            if (early.lines.items[j].line && sampled_line_key(early.lines.items[j].line) == sampled_line_key(line.line))
                before += early.lines.items[j].seconds / early.seconds * slowdown->seconds[0];
        line.seconds *= scale, line.running *= scale;
        if (line.line && line.seconds - before > slowdown->line.seconds - slowdown->early_seconds)
            slowdown->line = line, slowdown->early_seconds = before;
    }
    time_profile_free(&early);
    time_profile_free(&late);
    map_free(&cache.frames);
}

// One jump shows in two neighbouring parts at most. Each counts as the least from then on, which passes over bursts.
static bool rose_at_once(const struct slowdown *slowdown) {
    enum { PARTS = 8 };
    const struct steady *steady = slowdown->steady;
    double first = series_at(steady->stage.loop->turns, steady->span.from), steps = steps_in(steady, steady->span);
    double floors[PARTS], least = INFINITY, largest = 0;
    for (int i = PARTS - 1; i >= 0; i--) {
        double seconds = loop_turn_seconds_in(steady->stage.loop, time_of_step(steady, first + steps * i / PARTS),
                                              time_of_step(steady, first + steps * (i + 1) / PARTS));
        floors[i] = least = fmin(least, seconds);
        if (i + 2 < PARTS) largest = fmax(largest, floors[i + 2] - floors[i]);
    }
    return largest >= ONE_JUMP * (floors[PARTS - 1] - floors[0]);
}

// Why it is no fault; NULL if it is one.
static const char *excuse_of(const struct slowdown *slowdown) {
    const double *seconds = slowdown->seconds;
    double ratio = seconds[QUARTERS - 1] / seconds[0], extra = seconds[QUARTERS - 1] - seconds[0];
    // The machine's changing speed can make an earlier quarter the slowest, so a large rise counts all the same.
    if (!(seconds[3] >= 0.9 * fmax(seconds[1], seconds[2])) && ratio < LONG_RISE)
        return "they were slower still before that, so it may be passing";
    enum phase phase = slowdown->line.phase;
    bool has_the_extra = slowdown->line.seconds - slowdown->early_seconds >= HAS_THE_EXTRA * extra;
    // Longer inputs lengthen the rest of the step too.
    double rest = (seconds[QUARTERS - 1] - slowdown->line.seconds) / (seconds[0] - slowdown->early_seconds);
    if (phase == PHASE_GPU_WAIT ||
        (phase_is_model(phase) &&
         (!has_the_extra || rest >= MORE_WORK || slowdown->early_seconds >= MOST_OF_THE_STEP * seconds[0])))
        return "the extra time is in the model's own work, as when inputs lengthen";
    if (phase == PHASE_RANKS) return "the extra time goes to waiting for other ranks";
    // A busier machine does not make a step use more CPU time.
    double cpu_ratio = growth_per_step(slowdown, METRIC_CPU_SECONDS);
    if (!has_the_extra && !(cpu_ratio >= LONG_RISE))
        return "no one line has the extra time, as when the machine gets busier";
    if (slowdown->line.running > slowdown->line.seconds / 2 && cpu_ratio < sqrt(ratio))
        return "it uses no more CPU time for a step, so it only gets less of the CPU";
    return fmax(ratio, cpu_ratio) >= LONG_RISE || slowdown->early_seconds < MOST_OF_THE_STEP * seconds[0]
               ? NULL
               : "the same line had most of the early steps too, and a busier machine slows it as much";
}

static void report(const struct slowdown *slowdown, struct location location) {
    struct verdict *verdict = slowdown->context->verdict;
    double early = slowdown->seconds[0], late = slowdown->seconds[QUARTERS - 1];
    struct finding *finding = verdict_add(verdict, SLOW_RULE.id, "slowdown", SEVERITY_WARNING);
    finding->traits = TRAIT_SLOW | TRAIT_SLOWS_DOWN;
    finding->location = location;
    finding->from = slowdown->steady->span.from, finding->to = slowdown->steady->span.to;
    finding->summary = verdict_text(
        verdict, "steps get slower as the job goes on: late ones take %.2g times as long as early ones", late / early);
    finding->fix = slowdown->line.phase == PHASE_COLLECTING ? "keep fewer Python objects alive, or call `gc.freeze()` "
                                                              "now and then: each full collection goes over them all"
                   : slowdown->line.phase == PHASE_NEXT_BATCH
                       ? "find what the loader does more of as it goes on, such as seeking from the start or "
                         "outgrowing the page cache"
                       : "this line does more in each step, as if it went over all earlier ones: keep a running result "
                         "or a window, or do it once at the end";
    evidence_number(finding, "early_step_seconds", early);
    evidence_number(finding, "late_step_seconds", late);
    evidence_number(finding, "line_step_seconds", slowdown->line.seconds);
    verdict_say(verdict, &finding->details, "a step took %s in the first quarter of the steps, and %s in the last",
                duration_text(early).text, duration_text(late).text);
    verdict_say(verdict, &finding->details, "this line went from about %s to %s a step",
                duration_text(slowdown->early_seconds).text, duration_text(slowdown->line.seconds).text);
    if (rose_at_once(slowdown)) {
        finding->fix = "none is needed if this work is meant to start part of the way through; otherwise find what "
                       "changed for this line then";
        verdict_demote(verdict, finding, "it came at once and not bit by bit, as when a job begins a new phase");
    } else if (phase_is_model(slowdown->line.phase)) {
        finding->fix = "none is needed if this line's inputs lengthen; otherwise find what piles up here, such as "
                       "hooks that are never removed";
        verdict_demote(verdict, finding, "the line is in the model, whose inputs may be getting longer");
    } else if (!(slowdown->steady->stage.calls > 0))
        verdict_demote(verdict, finding, "the loop calls no framework, so it cannot be seen whether its inputs grow");
    else if (slowdown->line.seconds - slowdown->early_seconds < (late - early) / 2)
        verdict_demote(verdict, finding, "most of the extra time is spread over other lines");
    else if (does_more_work(slowdown))
        verdict_demote(verdict, finding,
                       "late steps also launch more or make larger tensors, so their inputs may be longer");
}

bool find_slowdown(const struct rule_context *context, const struct steady *steady, double least_seconds) {
    struct slowdown slowdown = {.context = context, .steady = steady};
    double steps = steps_in(steady, steady->span);
    if (!(steps >= LEAST_STEPS) || steady->span.to - steady->span.from < least_seconds) return false;
    verdict_say(context->verdict, &context->verdict->checked, "step time");
    double first = series_at(steady->stage.loop->turns, steady->span.from);
    for (int i = 0; i < QUARTERS; i++) {
        slowdown.quarters[i] = (struct span){time_of_step(steady, first + steps * i / QUARTERS),
                                             time_of_step(steady, first + steps * (i + 1) / QUARTERS)};
        slowdown.seconds[i] =
            loop_turn_seconds_in(steady->stage.loop, slowdown.quarters[i].from, slowdown.quarters[i].to);
    }
    const double *seconds = slowdown.seconds;
    if (!(seconds[3] >= LEAST_RATIO * seconds[0])) return false;
    find_line(&slowdown);
    struct location location = locate(context, steady->process->row.id, slowdown.line.stack, NO_DEVICE);
    const char *why = excuse_of(&slowdown);
    if (why)
        excuse(context, SLOW_RULE.id, "slowdown", location,
               verdict_text(context->verdict, "steps went from %s to %s", duration_text(seconds[0]).text,
                            duration_text(seconds[3]).text),
               why);
    else
        report(&slowdown, location);
    return !why;
}
