// Finds the processes whose GPU is mostly idle while they keep giving it work.
#include <math.h>

#include "analysis/growth.h"
#include "analysis/time/steady.h"
#include "base/strings.h"
#include "rules/gpu-starved/starved.h"
#include "schema/names.h"
#include "schema/names_nvml.h"

static const double WARM_UP_SHARES[] = {0.25, 0.5}; // tried in turn
static const double LEAST_SECONDS = 3, LEAST_LIVE_SECONDS = 60;
static const double MOSTLY_IDLE = 0.5, IDLE_FOR_WARNING = 0.6;
enum { MOST_PROFILES = 16 };

static double increase(const struct model *model, const struct process *process, const char *metric, struct span span) {
    return series_increase(model_series(model, metric, process->row.id, NO_DEVICE), span.from, span.to);
}

static double work_in(const struct model *model, const struct process *process, struct span span) {
    return fmax(increase(model, process, METRIC_LAUNCHES, span), 0) +
           fmax(increase(model, process, METRIC_COPIES, span), 0);
}

// From its first work for the GPU to its last, less the warm-up. Without hooks, all the time that it was watched.
static struct span steady_span(const struct rule_context *context, const struct process *process,
                               double warm_up_share) {
    struct trend_window window = window_of_process(context->model, process, chosen_window(context));
    if (!process->row.hooked) return (struct span){window.from, window.to};
    struct span span = span_of_launches(context->model, process);
    if (isnan(span.from)) return span;
    double from = window.fixed_from ? window.from : span.from + warm_up_share * span_length(span);
    return (struct span){fmax(from, span.from), fmin(span.to, window.to)};
}

// A model that is split over several GPUs keeps one of them busy at a time, so their shares are added.
static double idle_share(const struct model *model, struct starvation *starvation, struct span span) {
    double busy = 0;
    starvation->device = NO_DEVICE;
    for (size_t i = 0; i < model->devices.count; i++) {
        int device = model->devices.items[i].index;
        if (!process_is_on_device(model, starvation->process, device, starvation->steady)) continue;
        busy += series_mean(model_series(model, METRIC_GPU_UTILIZATION, 0, device), span.from, span.to);
        if (starvation->device == NO_DEVICE) starvation->device = device;
    }
    return starvation->device == NO_DEVICE ? NAN : 1 - busy;
}

static bool is_shared(const struct model *model, const struct starvation *starvation) {
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *other = model->processes.items[i];
        if (!other->row.in_job && process_is_on_device(model, other, starvation->device, starvation->steady))
            return true;
    }
    return false;
}

static bool is_idle_throughout(const struct model *model, struct starvation *starvation) {
    for (int i = 0; i < STEADY_PARTS; i++) {
        struct span part = steady_part(starvation->steady, i);
        if (idle_share(model, starvation, part) < MOSTLY_IDLE) return false;
        if (starvation->process->row.hooked && !(work_in(model, starvation->process, part) > 0)) return false;
    }
    return true;
}

static bool is_mostly_idle(const struct rule_context *context, struct starvation *starvation) {
    const struct model *model = context->model;
    const struct process *process = starvation->process;
    struct span steady = starvation->steady;
    double seconds = span_length(steady);
    if (!(seconds >= (context->options.live ? LEAST_LIVE_SECONDS : LEAST_SECONDS))) return false;
    starvation->idle_share = idle_share(model, starvation, steady);
    if (isnan(starvation->idle_share)) {
        if (process->row.hooked)
            verdict_not_checked(context->verdict, "whether the GPU was kept busy",
                                "NVML gave no utilisation for the job's GPU");
        return false;
    }
    verdict_say(context->verdict, &context->verdict->checked, "GPU idle time");
    if (starvation->idle_share < MOSTLY_IDLE) {
        if (is_shared(model, starvation))
            verdict_not_checked(context->verdict, "whether the job kept its GPU busy",
                                "other processes were on GPU %d, and its utilisation counts their work too",
                                starvation->device);
        return false;
    }
    // Unknown without hooks, and then so are the causes that need them.
    double none = process->row.hooked ? 0 : NAN;
    starvation->launches_per_second = none + fmax(increase(model, process, METRIC_LAUNCHES, steady), 0) / seconds;
    starvation->copies_per_second = none + fmax(increase(model, process, METRIC_COPIES, steady), 0) / seconds;
    starvation->waits_per_second = none + fmax(increase(model, process, METRIC_WAITS, steady), 0) / seconds;
    starvation->wait_share = none + fmax(increase(model, process, METRIC_WAIT_NANOSECONDS, steady), 0) * 1e-9 / seconds;
    return true;
}

// A few seconds from the middle of a run may be start-up, unless the rest of it is no better.
static bool may_be_starting(const struct rule_context *context, const struct starvation *starvation) {
    if (is_seen_to_end(context, starvation->process) || span_length(starvation->steady) >= LEAST_LIVE_SECONDS)
        return false;
    struct rule_context whole = *context;
    whole.options.to = INFINITY;
    struct starvation later = *starvation;
    later.steady = (struct span){starvation->steady.to, steady_span(&whole, starvation->process, 0).to};
    if (!(span_length(later.steady) > 0)) return !is_seen_to_end(&whole, starvation->process);
    return idle_share(context->model, &later, later.steady) < IDLE_FOR_WARNING;
}

// Its steps say best where start-up ends. A cause may also lie outside them, so the span of its launches is tried next.
// Counts the processes that had to be profiled in `profiled`.
static struct finding *judge_process(const struct rule_context *context, const struct process *process,
                                     size_t *profiled) {
    struct span spans[] = {
        {NAN, NAN}, steady_span(context, process, WARM_UP_SHARES[0]), steady_span(context, process, WARM_UP_SHARES[1])};
    if (isnan(spans[1].from)) return NULL;
    struct steady steady = steady_of(context->model, process, chosen_window(context));
    if (steady.stage.loop && work_in(context->model, process, steady.span) > 0) spans[0] = steady.span;
    // Where nothing stands out, a warm-up that is too short must not be all that shows the GPU to be idle.
    size_t telling = span_length(spans[0]) >= fmax(LEAST_SECONDS, span_length(spans[2])) ? 0 : 2;
    struct starvation idle = {0};
    struct finding *finding = NULL;
    for (size_t i = 0; i < COUNT_OF(spans) && !finding; i++) {
        struct starvation starvation = {
            .process = process, .steady = spans[i], .loop = steady.stage.loop, .steps = steps_in(&steady, spans[i])};
        if (!is_mostly_idle(context, &starvation)) continue;
        ++*profiled;
        profile_feeder(context->model, &starvation);
        if (starvation.idle_share >= IDLE_FOR_WARNING && is_idle_throughout(context->model, &starvation))
            finding = explain_starvation(context, &starvation);
        if (finding && finding->severity != SEVERITY_NOTE && may_be_starting(context, &starvation))
            verdict_demote(context->verdict, finding,
                           "the run is cut short here: too short to tell this from start-up");
        if (i == telling)
            idle = starvation;
        else
            starvation_free(&starvation);
    }
    if (!finding && idle.process && !context->options.live) finding = describe_idleness(context, &idle);
    starvation_free(&idle);
    return finding;
}

static void check(const struct rule_context *context) {
    struct finding *first = NULL;
    for (size_t i = 0, profiled = 0; i < context->model->processes.count && profiled < MOST_PROFILES; i++) {
        const struct process *process = context->model->processes.items[i];
        struct finding *finding = process->row.in_job ? judge_process(context, process, &profiled) : NULL;
        if (!finding) continue;
        if (first && finding->severity > first->severity) {
            verdict_remove(context->verdict, first);
            first = NULL;
        }
        if (first) { // ranks starve alike, and make one finding
            finding->location.label = "starved as well";
            *LIST_PUSH(&first->related) = finding->location;
            verdict_remove(context->verdict, finding);
            continue;
        }
        first = finding;
    }
}

const struct rule GPU_STARVED_RULE = {"gpu-starved",
                                      "input-pipeline recompiling sync cpu-quota host-code launch-bound gc", check};
