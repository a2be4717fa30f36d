// Healthy programs whose GPU memory rises with their steps, and how each is told from a leak.
#include <math.h>

#include "analysis/gpu/sites.h"
#include "analysis/leaks/leak.h"
#include "analysis/stacks.h"

static const double LEAST_LAYER_BUFFERS = 8, LEAST_COMPILATIONS = 5;
// More than this is a leak even if it is compiled code.
static const double MOST_CODE_SHARE = 0.05;

static bool is_peer(const struct site *site, const struct leak_part *part) {
    return site->row.device == part->site->row.device && site_role(site) == site_role(part->site);
}

// A full buffer whose entries, made at one line, are replaced by entries made at another.
static bool changes_hands(const struct leak_part *part) {
    bool by_count = site_role(part->site) == ROLE_GPU_OBJECT;
    double falling = 0;
    for (size_t i = 0; i < part->process->sites.count; i++) {
        const struct site *site = part->process->sites.items[i];
        if (is_peer(site, part) && (!by_count || site->row.kind == part->site->row.kind))
            falling += or_zero(-trend_rate_of(&part->growth.trend, by_count ? site->count : site->bytes));
    }
    return falling > 0.6 * part->growth.trend.slope;
}

// As inputs lengthen, each step's passing memory grows far faster than what stays from one step to the next. Buffers
// that a package keeps enlarging, or one for each layer as in a key-value cache, last only as long as a task.
static bool is_working_set(const struct leak_part *part, const struct model *model) {
    const struct trend *trend = &part->growth.trend;
    if (part->objects >= LEAST_LAYER_BUFFERS || !stack_is_direct(model, part->stack)) return true;
    double grown = 0;
    for (size_t i = 0; i < part->process->sites.count; i++) {
        const struct site *site = part->process->sites.items[i];
        if (is_peer(site, part))
            grown += or_zero(series_high(site->bytes, trend->marks[TREND_MARKS * 4 / 5], trend->to)) -
                     or_zero(series_high(site->bytes, trend->from, trend->marks[TREND_MARKS / 5]));
    }
    return grown > 3 * trend->growth; // concatenation itself holds two copies for a moment
}

// Each new program brings its code. Until there is much of it, the time that this wastes is the fault.
static bool comes_of_compiling(const struct leak_part *part, struct gpu_user user) {
    const struct row_device *device = model_device(user.model, user.device);
    double compilations = 0;
    for (size_t i = 0; i < user.process->sites.count; i++)
        if (user.process->sites.items[i]->row.kind == SITE_COMPILATION)
            compilations += or_zero(
                series_increase(user.process->sites.items[i]->created, part->growth.trend.from, part->growth.trend.to));
    return !part->pool && !(part->site && part->site->row.pool) && compilations >= LEAST_COMPILATIONS &&
           !(device && part_bytes(part) > MOST_CODE_SHARE * device->total_bytes);
}

enum excuse gpu_part_excuse(const struct leak_part *part, struct gpu_user user) {
    if (comes_of_compiling(part, user)) return EXCUSE_NEW_CODE;
    if (!part->site) return EXCUSE_NONE;
    if (part->site->row.kind == SITE_EVENT && stack_has_tag(model_stack(user.model, part->stack), TAG(EVENT_PER_ARRAY)))
        return EXCUSE_PART_OF_ANOTHER;
    if (changes_hands(part)) return EXCUSE_CHANGES_HANDS;
    return part->is_resized && is_working_set(part, user.model) ? EXCUSE_WORKING_SET : EXCUSE_NONE;
}
