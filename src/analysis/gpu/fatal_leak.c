// Looks for a leak that led up to a failed request.
#include <math.h>
#include <stdlib.h>

#include "rules/shared/gpu_leak_text.h"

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
    struct leak leak = {.user = user};
    const struct site *site = model_site(user.model, held->site);
    if (held->count < QUICK_LEAK_OBJECTS || !(to - from > 0 && to - from <= QUICK_LEAK_SECONDS) ||
        stack_is_loading_model(user.model, site->row.stack) ||
        turns_around(site, user, from, to + 1) < QUICK_LEAK_TURNS)
        return leak;
    double rate = held->bytes / (to - from);
    *LIST_PUSH(&leak.piles) =
        (struct pile){.site = site,
                      .trend = {.shape = TREND_GROWING, .from = from, .to = to, .slope = rate, .growth = held->bytes},
                      .bytes_per_second = rate,
                      .objects_per_second = held->count / (to - from),
                      .objects = held->count,
                      .created = fmax(held->count, series_at(site->created, to + 1))};
    return leak;
}

// Earlier candidates rest on better evidence, so a later one must account for much more.
static void keep_larger(struct leak *kept, struct leak candidate, double factor) {
    bool is_larger = leak_grown_bytes(&candidate) > factor * leak_grown_bytes(kept);
    free(is_larger ? kept->piles.items : candidate.piles.items);
    if (is_larger) *kept = candidate;
}

static struct leak still_held(struct leak leak, double time) {
    const struct pile *pile = leak.piles.count ? &leak.piles.items[0] : NULL;
    if (pile && pile->site && series_low(pile->site->count, pile->trend.to, time) < 0.8 * pile->objects)
        leak.piles.count = 0;
    return leak;
}

struct leak leak_before(const struct rule_context *context, const struct failure *failure) {
    const struct model *model = context->model;
    double time = failure->event->time;
    struct leak largest = {.user = failure->user};
    // The process that fails need not be the one that leaks.
    for (size_t i = 0; i < model->processes.count; i++) {
        struct gpu_user user = {model, model->processes.items[i], failure->user.device};
        if (!user.process->row.in_job || user.process->row.ended < time - 1 ||
            !process_uses_device(user.process, user.device))
            continue;
        struct trend_window window = growth_window(context, user.process);
        window.to = fmin(window.to, time);
        window.fixed_to = false;
        keep_larger(&largest, (struct leak){user, piles_find(user, window)}, 1);
        // A job that survives its first failure stays full from then on, with no room to grow.
        window.to = fmin(window.to, failure->first_time);
        if (window.to < time) keep_larger(&largest, still_held((struct leak){user, piles_find(user, window)}, time), 1);
    }
    // However small a part of the run it was, the last rise of the largest holder is what filled the device.
    const struct holding *held = largest_holding(failure);
    if (!held) return largest;
    double from = start_of_rise(model_site(model, held->site)->bytes, held->bytes, time);
    struct trend_window rise = {.from = from, .to = time, .fixed_from = true};
    keep_larger(&largest, (struct leak){failure->user, piles_find(failure->user, rise)}, 2);
    keep_larger(&largest, quick_leak(failure->user, held, from, time), 2);
    return largest;
}
