// Healthy programs whose memory rises to the end, and how each is told from a leak.
#include <math.h>

#include "analysis/gpu/piles.h"
#include "schema/names.h"
#include "schema/names_jax.h"

// Growth must go with this share of the process's time or launches, unless it has lasted for LONG_SECONDS.
static const double MIN_SHARE_OF_WORK = 0.25, LONG_SECONDS = 600;
static const double MAX_LAUNCHES_PER_WEIGHT = 4, MAX_TENSORS_PER_WEIGHT = 10, QUICK_PASS_SECONDS = 3, MIN_TURNS = 5;
static const double SAMPLING_MARGIN_SECONDS = 0.25, MIN_LAUNCHES_OF_WORK = 20, MIN_LAYER_BUFFERS = 8;
static const double MIN_REPLACEMENTS = 16;

// Data is uploaded, and then most of the work is done on it with no more growth.
static bool came_before_the_work(const struct pile *pile, struct gpu_user user, struct trend_window window) {
    // The last sample of the growth may hold the start of the work too.
    double split = pile->trend.to - SAMPLING_MARGIN_SECONDS, during = launches_between(user, pile->trend.from, split);
    double after = launches_between(user, split, window.to) - 2 * SAMPLING_MARGIN_SECONDS * during / pile_seconds(pile);
    return after >= MIN_LAUNCHES_OF_WORK && after > during / 2;
}

// Such as a last evaluation, which collects its predictions.
static bool is_closing_phase(const struct pile *pile, struct gpu_user user, struct trend_window window) {
    const struct series *launches = model_series(user.model, METRIC_LAUNCHES, user.process->row.id, NO_DEVICE);
    if (window.fixed_from || pile_seconds(pile) >= LONG_SECONDS || !launches || !launches->points.count) return false;
    double working = pile->trend.to - fmax(launches->points.items[0].time, window.from);
    return pile_seconds(pile) < MIN_SHARE_OF_WORK * working &&
           launches_between(user, pile->trend.from, pile->trend.to) <
               MIN_SHARE_OF_WORK * launches_between(user, window.from, pile->trend.to);
}

static bool is_model_loading(const struct pile *pile, struct gpu_user user) {
    return stack_is_loading_model(user.model, pile->site->row.stack) &&
           launches_between(user, pile->trend.from, pile->trend.to) <
               MAX_LAUNCHES_PER_WEIGHT * pile->objects_per_second * pile_seconds(pile) &&
           loop_turns(user, pile->trend.from, pile->trend.to) < MIN_TURNS;
}

static double count_weights(struct gpu_user user, double time) {
    double weights = 0;
    for (size_t i = 0; i < user.process->sites.count; i++) {
        const struct site *site = user.process->sites.items[i];
        if (site->row.kind == SITE_TENSOR && stack_is_loading_model(user.model, site->row.stack))
            weights += or_zero(series_at(site->count, time));
    }
    return weights;
}

// A pass through a deep model is slow, and keeps each layer's activations.
static bool is_one_pass(const struct pile *pile, struct gpu_user user) {
    double from = pile->trend.from, to = pile->trend.to;
    if (!pile->site->row.in_backward && !stack_is_in_forward_pass(user.model, pile->site->row.stack)) return false;
    return loop_turns(user, from, to) < MIN_TURNS &&
           (pile_seconds(pile) < QUICK_PASS_SECONDS ||
            series_increase(pile->site->created, from, to) < MAX_TENSORS_PER_WEIGHT * count_weights(user, from));
}

static bool is_peer(const struct site *site, const struct pile *pile) {
    return site->row.device == pile->site->row.device && site_role(site) == site_role(pile->site);
}

// The least that a series fell in any third of the trend, which a single release does not count towards.
static double steady_fall(const struct series *series, const struct trend *trend) {
    double third = (trend->to - trend->from) / 3, least = INFINITY;
    for (int i = 0; i < 3; i++)
        least = fmin(least, or_zero(series_at(series, trend->from + i * third) -
                                    series_at(series, trend->from + (i + 1) * third)));
    return 3 * least;
}

// A full buffer whose entries, made at one line, are replaced by entries made at another.
static bool changes_hands(const struct pile *pile, struct gpu_user user) {
    bool by_count = site_role(pile->site) == ROLE_GPU_OBJECT;
    double fallen = 0;
    for (size_t i = 0; i < user.process->sites.count; i++) {
        const struct site *site = user.process->sites.items[i];
        if (is_peer(site, pile) && (!by_count || site->row.kind == pile->site->row.kind))
            fallen += steady_fall(by_count ? site->count : site->bytes, &pile->trend);
    }
    return fallen > 0.6 * pile->trend.growth;
}

// A queue of fixed length that filled just before the end: it kept all that it was given, and now drops one for each.
static bool has_begun_to_turn_over(const struct pile *pile, struct trend_window window) {
    const struct site *site = pile->site;
    double from = pile->trend.from, to = pile->trend.to;
    double made_after = series_increase(site->created, to, window.to);
    double kept_after = series_high(site->count, to, window.to) - series_high(site->count, from, to);
    return series_increase(site->count, from, to) >= 0.8 * series_increase(site->created, from, to) &&
           made_after >= fmax(MIN_REPLACEMENTS, pile->objects / 20) && kept_after < made_after / 4;
}

// As inputs lengthen, each step's passing memory grows far faster than what stays from one step to the next.
static bool follows_working_set(const struct pile *pile, struct gpu_user user) {
    double from = pile->trend.from, to = pile->trend.to, part = (to - from) / 5, grown = 0;
    for (size_t i = 0; i < user.process->sites.count; i++) {
        const struct site *site = user.process->sites.items[i];
        if (is_peer(site, pile))
            grown +=
                or_zero(series_high(site->bytes, to - part, to)) - or_zero(series_high(site->bytes, from, from + part));
    }
    // torch.cat([kept, new]) itself holds two copies for a moment.
    return grown > 3 * pile->trend.growth;
}

// Each new program brings its code. In a short run the time that this wastes is the fault, not the memory.
static bool comes_of_compiling(const struct pile *pile, struct gpu_user user) {
    const struct series *compilations =
        model_series(user.model, METRIC_JAX_COMPILATIONS, user.process->row.id, NO_DEVICE);
    return !pile->pool && !(pile->site && pile->site->row.pool) && pile_seconds(pile) < LONG_SECONDS &&
           series_increase(compilations, pile->trend.from, pile->trend.to) >= MIN_TURNS;
}

// Buffers that a package keeps enlarging, or one for each layer as in a key-value cache, last only as long as a task.
static bool is_task_state(const struct pile *pile, struct gpu_user user) {
    return pile->objects >= MIN_LAYER_BUFFERS || !stack_is_direct(user.model, pile->site->row.stack);
}

// Each of JAX's arrays has an event, however small it is. The arrays are judged by their bytes.
static bool comes_with_arrays(const struct pile *pile, struct gpu_user user) {
    return pile->site->row.kind == SITE_EVENT && stack_has_module(user.model, pile->site->row.stack, "xla_cuda_plugin");
}

bool pile_is_explained(const struct pile *pile, struct gpu_user user, struct trend_window window) {
    if (came_before_the_work(pile, user, window) || is_closing_phase(pile, user, window)) return true;
    if (comes_of_compiling(pile, user)) return true;
    if (!pile->site) return false;
    if (is_model_loading(pile, user) || is_one_pass(pile, user) || changes_hands(pile, user)) return true;
    if (comes_with_arrays(pile, user) || has_begun_to_turn_over(pile, window)) return true;
    return pile->is_resized && (is_task_state(pile, user) || follows_working_set(pile, user));
}

double loop_turns(struct gpu_user user, double from, double to) {
    double turns = 0;
    for (size_t i = 0; i < user.process->sites.count; i++) {
        const struct site *site = user.process->sites.items[i];
        double made = series_increase(site->created, from, to);
        if (!(made > turns) || !site_kind_is_on_gpu(site->row.kind) || site->row.in_backward) continue;
        if (site->row.pool && site_role(site) == ROLE_GPU_MEMORY) continue;
        if (!stack_is_in_forward_pass(user.model, site->row.stack) &&
            !stack_is_loading_model(user.model, site->row.stack))
            turns = made;
    }
    return turns;
}
