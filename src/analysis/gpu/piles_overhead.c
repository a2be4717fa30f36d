#include <math.h>
#include <stdlib.h>

#include "analysis/gpu/piles.h"
#include "base/units.h"

// NVML moves in steps of 2 MiB.
static const double MIN_MEASURED_BYTES = 4 * MIB;

static bool is_unsized(const struct pile *pile) {
    return pile->site && (site_role(pile->site) == ROLE_GPU_OBJECT || site_role(pile->site) == ROLE_GRAPHICS);
}

// What a pile would be expected to add to NVML's count, unseen by the allocation hooks.
static double claim(const struct pile *pile) {
    if (!is_unsized(pile)) return 0;
    return fmax(pile->bytes_per_second, pile->objects_per_second * gpu_kind_of(pile->site)->usual_bytes);
}

static double overhead_rate(struct gpu_user user, const struct trend *during) {
    struct series overhead = overhead_series(user, during->from, during->to);
    struct trend trend = trend_fit(&overhead, (struct trend_window){during->from, during->to, true, true});
    // A few large steps are not a trend by themselves, but here the objects are the trend.
    double half = (during->to - during->from) / 2, middle = series_at(&overhead, during->from + half);
    double early = middle - series_at(&overhead, during->from), late = series_at(&overhead, during->to) - middle;
    free(overhead.points.items);
    if (trend.shape == TREND_GROWING) return trend.growth >= MIN_MEASURED_BYTES ? trend.slope : 0;
    bool in_step = early + late >= MIN_MEASURED_BYTES && early > late / 3 && late > early / 3;
    return in_step ? (early + late) / (2 * half) : 0;
}

static bool share_between_objects(pile_list *piles, struct gpu_user user) {
    const struct pile *heaviest = NULL;
    double claims = 0;
    for (size_t i = 0; i < piles->count; i++) {
        claims += claim(&piles->items[i]);
        if (claim(&piles->items[i]) > (heaviest ? claim(heaviest) : 0)) heaviest = &piles->items[i];
    }
    if (!heaviest) return false;
    double rate = overhead_rate(user, &heaviest->trend);
    for (size_t i = 0; rate > 0 && i < piles->count; i++) {
        struct pile *pile = &piles->items[i];
        if (!(claim(pile) > 0)) continue;
        pile->bytes_per_second = rate * claim(pile) / claims;
        pile->is_measured = true;
    }
    return rate > 0;
}

// The driver rounds allocations up to 2 MiB or less, and some allocators take memory ahead of need.
static bool is_rounding(const pile_list *piles, double bytes_per_second) {
    double most = 0;
    for (size_t i = 0; i < piles->count; i++)
        if (!is_unsized(&piles->items[i])) most += 2 * piles->items[i].bytes_per_second;
    return bytes_per_second <= most;
}

void piles_add_overhead(pile_list *piles, struct gpu_user user, struct trend_window window) {
    if (user.device == NO_DEVICE || share_between_objects(piles, user) || !nvml_sees(user)) return;
    struct series overhead = overhead_series(user, window.from, window.to);
    struct trend trend = trend_fit(&overhead, window);
    free(overhead.points.items);
    if (trend.shape == TREND_GROWING && !is_rounding(piles, trend.slope))
        *LIST_PUSH(piles) = (struct pile){.trend = trend, .bytes_per_second = trend.slope, .is_measured = true};
}
