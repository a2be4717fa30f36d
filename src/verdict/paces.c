#include "verdict/paces.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/time/phases.h"
#include "analysis/time/steady.h"
#include "schema/names.h"
#include "schema/names_nvml.h"

enum { MOST_PACES = 256, MOST_PHASES = 6, MOST_LINES = 8, BATCHES = 8 };
static const double LEAST_SECONDS = 1, LEAST_LIVE_SECONDS = 30, LEAST_SHARE = 0.025;

// Half the width of a 95% interval for the mean step, from batches of steps: neighbouring steps are alike.
static double step_error(const struct steady *steady) {
    const double student = 2.365;
    double sum = 0, squares = 0, length = (steady->span.to - steady->span.from) / BATCHES;
    for (int i = 0; i < BATCHES; i++) {
        double rate =
            steps_in(steady, (struct span){steady->span.from + i * length, steady->span.from + (i + 1) * length}) /
            length;
        sum += rate, squares += rate * rate;
    }
    double mean = sum / BATCHES, deviation = sqrt(fmax(squares - sum * mean, 0) / (BATCHES - 1));
    return student * deviation / sqrt(BATCHES) / (mean * mean);
}

static struct time_share share_of(const struct rule_context *context, const struct steady *steady,
                                  const struct time_part *part, double all) {
    struct location location = locate(context, steady->process->row.id, part->stack, NO_DEVICE);
    struct stack stack = model_stack(context->model, part->stack);
    for (size_t i = 0; i < location.depth && i < stack.count; i++)
        if (stack.frames[i] == part->line) location.where = &location.stack[i];
    return (struct time_share){phase_name(part->phase), location, part->seconds / all};
}

// A phase stands once, at the line that has most of it. Other time is told by its lines.
static void add_phases(const struct rule_context *context, const struct steady *steady,
                       const struct time_profile *profile, struct pace *pace) {
    bool is_listed[PHASE_COUNT] = {0};
    struct time_share *shares = pace->phases = arena_alloc(&context->verdict->arena, MOST_PHASES + 1, sizeof *shares);
    for (size_t i = 0; i < profile->calls.count; i++) {
        struct time_part part = profile->calls.items[i];
        if (part.phase ? is_listed[part.phase] : !part.line) continue;
        if (part.phase) part.seconds = phase_seconds(profile, part.phase), is_listed[part.phase] = true;
        double share = part.seconds / profile->seconds;
        if (share < LEAST_SHARE) continue;
        size_t at = pace->phase_count;
        for (; at && shares[at - 1].share < share; at--) shares[at] = shares[at - 1];
        shares[at] = share_of(context, steady, &part, profile->seconds);
        pace->phase_count += pace->phase_count < MOST_PHASES;
    }
}

// A GPU that is busy while its multiprocessors are not is spinning in a collective.
static bool is_in_group(const struct model *model, struct phase_cache *cache, const struct steady *steady,
                        const struct pace *pace) {
    if (!isnan(pace->rank) || (pace->gpu_busy > 0.5 && pace->multiprocessors < pace->gpu_busy / 8)) return true;
    struct time_profile life =
        time_profile_of(model, cache, steady->process, steady->thread, (struct span){0, steady->span.to});
    bool waits = life.waiting_for_ranks > 0;
    time_profile_free(&life);
    return waits;
}

static struct pace pace_of(const struct rule_context *context, struct phase_cache *cache, const struct steady *steady,
                           bool is_first) {
    const struct model *model = context->model;
    const struct process *process = steady->process;
    const struct loop *loop = steady->stage.loop;
    struct span span = steady->span;
    double steps = steps_in(steady, span), rank = model_fact_number(model, process->row.id, FACT_RANK);
    if (isnan(rank)) rank = model_fact_number(model, 0, FACT_RANK);
    struct pace pace = {.location = locate(context, process->row.id, loop ? loop->row.stack : 0, NO_DEVICE),
                        .thread = steady->thread,
                        .rank = rank,
                        .from = span.from,
                        .to = span.to,
                        .start_up = loop ? steady->stage.from : NAN,
                        .steps = loop ? steady->stage.turns : NAN,
                        .step_seconds = steps > 0 ? (span.to - span.from) / steps : NAN,
                        .step_error = steps >= BATCHES ? step_error(steady) : NAN,
                        .usual_step_seconds = loop ? loop_turn_seconds(loop) : NAN,
                        .gpu_busy = gpu_mean(model, process, METRIC_GPU_UTILIZATION, span),
                        .multiprocessors = gpu_mean(model, process, METRIC_GPU_SM_ACTIVITY, span),
                        .tensor_cores = gpu_mean(model, process, METRIC_GPU_TENSOR_ACTIVITY, span)};
    struct time_profile profile = time_profile_of(model, cache, process, steady->thread, span);
    memcpy(pace.waiting, profile.waiting, sizeof pace.waiting);
    double third = (span.to - span.from) / THIRDS;
    pace.has_gap = loop && !(series_increase(loop->turns, span.from + third, span.to - third) > 0);
    pace.is_in_group = is_in_group(model, cache, steady, &pace);
    if (is_first) add_phases(context, steady, &profile, &pace);
    pace.lines = arena_alloc(&context->verdict->arena, MOST_LINES, sizeof *pace.lines);
    for (size_t i = 0; i < profile.lines.count && pace.line_count < MOST_LINES; i++) {
        const struct time_part *part = &profile.lines.items[i];
        if (part->line && part->seconds >= LEAST_SHARE * profile.seconds)
            pace.lines[pace.line_count++] = share_of(context, steady, part, profile.seconds);
    }
    time_profile_free(&profile);
    return pace;
}

void list_paces(const struct rule_context *context) {
    struct phase_cache cache = {0};
    steady_list list = steady_processes(context->model, chosen_window(context));
    for (size_t i = 0; i < list.count && i < MOST_PACES; i++) {
        struct span span = list.items[i].span;
        // While the job runs, only the ranks' paces beside each other are of use.
        if (span.to - span.from >= (context->options.live ? LEAST_LIVE_SECONDS : LEAST_SECONDS) &&
            (!context->options.live || list.count > 1))
            *LIST_PUSH(&context->verdict->paces) = pace_of(context, &cache, &list.items[i], !i);
    }
    free(list.items);
    map_free(&cache.frames);
}
