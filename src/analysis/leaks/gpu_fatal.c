// Looks for a leak that led up to a failed request.
#include <math.h>
#include <stdlib.h>

#include "analysis/gpu/sites.h"
#include "analysis/holders/growth.h"

static const double SAMPLE_SECONDS = 0.1;
// A leak that fills the device between a few samples shows no trend, only a loop and its many live objects.
static const double QUICK_LEAK_OBJECTS = 16, QUICK_LEAK_TURNS = 12, QUICK_LEAK_SECONDS = 2;
static const double MOST_LAYERS = 128; // a loop over a model's layers keeps its buffers too

static const struct holding *largest_holding(const struct failure *failure) {
    const struct holding *largest = NULL;
    for (size_t i = 0; i < failure->event->holding_count; i++) {
        const struct holding *held = &failure->event->holdings[i];
        const struct site *site = model_site(failure->user.model, held->site);
        if (!site || site->row.device != failure->user.device) continue;
        enum site_role role = site_role(site);
        if ((role == ROLE_IN_POOL || (role == ROLE_GPU_MEMORY && !site->row.pool)) &&
            (!largest || held->bytes > largest->bytes))
            largest = held;
    }
    return largest;
}

// When the series was last below a tenth of these bytes.
static double start_of_rise(const struct series *series, double bytes, double before) {
    size_t count = series_count_to(series, before);
    for (size_t i = count; i > 0; i--) {
        const struct point *point = &series->points.items[i - 1];
        if (point->value < bytes / 10) return fmax(point->time, (i < count ? point[1].time : before) - SAMPLE_SECONDS);
    }
    return (count ? series->points.items[0].time : before) - SAMPLE_SECONDS;
}

// Buffers made and dropped at another line, outside any forward pass, show the turns of a loop. So do a model's inputs,
// which its graphs keep alive.
static double turns_around(const struct site *holder, struct gpu_user user, double from, double to) {
    double turns = 0;
    bool holds_graphs = stack_is_in_forward_pass(user.model, holder->row.stack);
    for (size_t i = 0; i < user.process->sites.count; i++) {
        const struct site *site = user.process->sites.items[i];
        if (site == holder || site_role(site) != site_role(holder) || site->row.in_backward) continue;
        double made = series_increase(site->created, from, to);
        double kept = or_zero(series_high(site->count, from, to) - or_zero(series_at(site->count, from)));
        double shown = holds_graphs && made > MOST_LAYERS ? made : made - kept;
        if (shown > turns && !stack_is_in_forward_pass(user.model, site->row.stack) &&
            !stack_is_loading_model(user.model, site->row.stack))
            turns = shown;
    }
    return turns;
}

static struct leak quick_leak(struct gpu_user user, const struct holding *held, double from, double to) {
    struct leak leak = {0};
    const struct site *site = model_site(user.model, held->site);
    if (held->count < QUICK_LEAK_OBJECTS || !(to - from > 0 && to - from <= QUICK_LEAK_SECONDS) ||
        stack_is_loading_model(user.model, site->row.stack) ||
        turns_around(site, user, from, to + 1) < QUICK_LEAK_TURNS)
        return leak;
    struct growth growth = {trend_over(from, to), {.kind = BY_SECONDS}, .until = to};
    growth.trend.shape = TREND_GROWING;
    growth.trend.growth = held->bytes;
    growth.trend.slope = held->bytes / (to - from);
    stage_list stages = stages_of(user.model, user.process);
    for (size_t i = stages.count; i-- > 0;) {
        double turns = series_increase(stages.items[i].loop->turns, from, to + 1);
        if (!(turns >= QUICK_LEAK_TURNS) || stages.items[i].to < to - SAMPLE_SECONDS) continue;
        growth.clock = (struct clock){BY_STEPS, stages.items[i].loop->turns, stages.items[i]};
        growth.trend.ticks = turns;
    }
    free(stages.items);
    *LIST_PUSH(&leak.parts) = (struct leak_part){.process = user.process,
                                                 .device = user.device,
                                                 .site = site,
                                                 .stack = site->row.stack,
                                                 .series = site->bytes,
                                                 .growth = growth,
                                                 .bytes_per_second = growth.trend.slope,
                                                 .objects_per_second = held->count / (to - from),
                                                 .objects = held->count,
                                                 .created = fmax(held->count, series_at(site->created, to + 1))};
    return leak;
}

// Earlier candidates rest on better evidence, so a later one must account for much more.
static void keep_larger(struct leak *kept, struct leak candidate, double factor) {
    bool is_larger = leak_grown_bytes(&candidate) > factor * leak_grown_bytes(kept);
    free(is_larger ? kept->parts.items : candidate.parts.items);
    if (is_larger) *kept = candidate;
}

// A library may enlarge one buffer for as long as a task lasts. That is harmless only while it fits.
static bool is_one_growing_variable(const struct model *model, struct leak_part *part) {
    if (part->excuse != EXCUSE_WORKING_SET) return false;
    struct keepers keepers = keepers_of(model, &(struct leak){{part, 1, 1}});
    return keepers.count && keepers.list[0].holder->row.objects == 1 && !keepers.list[0].holder->items &&
           keepers.list[0].amount >= series_low(part->series, keepers.list[0].time - 1, keepers.list[0].time) / 2 &&
           part->growth.clock.kind == BY_STEPS;
}

// What grew until `to` with no excuse, and was still held at the failure.
static struct leak leak_until(struct gpu_user user, struct trend_window window, double to, double failed) {
    window.to = fmin(window.to, to);
    window.fixed_to = false;
    struct leak leak = {gpu_parts(user, window)};
    size_t kept = 0;
    for (size_t i = 0; i < leak.parts.count; i++) {
        struct leak_part *part = &leak.parts.items[i];
        if (is_one_growing_variable(user.model, part)) part->excuse = EXCUSE_NONE;
        bool is_gone = part->site && series_low(part->site->count, part->growth.trend.to, failed - SAMPLE_SECONDS) <
                                         series_at(part->site->count, part->growth.trend.to) / 2;
        if (!part->excuse && !is_gone) leak.parts.items[kept++] = *part;
    }
    leak.parts.count = kept;
    return leak;
}

struct leak gpu_leak_before(const struct failure *failure, struct trend_window chosen) {
    const struct model *model = failure->user.model;
    double time = failure->event->time;
    struct leak largest = {0};
    // The process that fails need not be the one that leaks.
    for (size_t i = 0; i < model->processes.count; i++) {
        struct gpu_user user = {model, model->processes.items[i], failure->user.device};
        if (!user.process->row.in_job || user.process->row.ended < time - 1 ||
            !process_uses_device(user.process, user.device))
            continue;
        keep_larger(&largest, leak_until(user, chosen, time, time), 1);
        // A job that survives its first failure stays full from then on, with no room to grow.
        if (failure->first_time < time) keep_larger(&largest, leak_until(user, chosen, failure->first_time, time), 1);
    }

    // However small a part of the run it was, the last rise of the largest holder is what filled the device.
    const struct holding *held = largest_holding(failure);
    if (!held) return largest;
    double from = start_of_rise(model_site(model, held->site)->bytes, held->bytes, time);
    struct trend_window rise = {.from = from, .to = time, .fixed_from = true};
    keep_larger(&largest, leak_until(failure->user, rise, time, time), 2);
    keep_larger(&largest, quick_leak(failure->user, held, from, time), 2);
    return largest;
}
