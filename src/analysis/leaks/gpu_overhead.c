// What NVML counts beyond the allocations: the memory of driver objects, and of interfaces that have no hooks.
#include <math.h>
#include <stdlib.h>

#include "analysis/gpu/sites.h"
#include "analysis/leaks/leak.h"
#include "base/units.h"
#include "schema/names_nvml.h"

// NVML moves in steps of 2 MiB.
static const double MIN_MEASURED_BYTES = 4 * MIB;
enum { LEAST_UNATTRIBUTED_RISES = 10 };

static bool is_unsized(const struct leak_part *part) {
    return part->site && (site_role(part->site) == ROLE_GPU_OBJECT || site_role(part->site) == ROLE_GRAPHICS);
}

// What a part would be expected to add to NVML's count, unseen by the allocation hooks.
static double claim(const struct leak_part *part) {
    if (!is_unsized(part)) return 0;
    return fmax(part->bytes_per_second, part->objects_per_second * gpu_kind_of(part->site)->usual_bytes);
}

static double overhead_rate(struct gpu_user user, const struct trend *during) {
    struct series overhead = overhead_series(user, during->from, during->to);
    struct trend trend =
        trend_fit(&overhead, (struct trend_window){during->from, during->to, .fixed_from = true, .fixed_to = true});
    // A few large steps are not a trend by themselves, but here the objects are the trend.
    double half = (during->to - during->from) / 2, middle = series_at(&overhead, during->from + half);
    double early = middle - series_at(&overhead, during->from), late = series_at(&overhead, during->to) - middle;
    free(overhead.points.items);
    if (trend.shape == TREND_GROWING) return trend.growth >= MIN_MEASURED_BYTES ? trend.slope : 0;
    bool in_step = early + late >= MIN_MEASURED_BYTES && early > late / 3 && late > early / 3;
    return in_step ? (early + late) / (2 * half) : 0;
}

static bool share_between_objects(part_list *parts, struct gpu_user user) {
    const struct leak_part *heaviest = NULL;
    double claims = 0;
    for (size_t i = 0; i < parts->count; i++) {
        claims += claim(&parts->items[i]);
        if (claim(&parts->items[i]) > (heaviest ? claim(heaviest) : 0)) heaviest = &parts->items[i];
    }
    if (!heaviest) return false;
    double rate = overhead_rate(user, &heaviest->growth.trend);
    for (size_t i = 0; rate > 0 && i < parts->count; i++) {
        struct leak_part *part = &parts->items[i];
        if (!(claim(part) > 0)) continue;
        part->bytes_per_second = rate * claim(part) / claims;
        part->is_measured = true;
        part->series = nvml_sees(user) ? user_series(user, METRIC_GPU_PROCESS_BYTES) : part->site->count;
    }
    return rate > 0;
}

// The driver rounds allocations up to 2 MiB or less, and some allocators take memory ahead of need.
static bool is_rounding(const part_list *parts, double bytes_per_second) {
    double most = 0;
    for (size_t i = 0; i < parts->count; i++)
        if (!is_unsized(&parts->items[i])) most += 2 * parts->items[i].bytes_per_second;
    return bytes_per_second <= most;
}

void add_gpu_overhead(part_list *parts, struct gpu_user user, const struct clocks *clocks) {
    if (user.device == NO_DEVICE || share_between_objects(parts, user) || !nvml_sees(user)) return;
    struct series overhead = overhead_series(user, clocks->window.from, clocks->end);
    struct leak_part part = {.series = user_series(user, METRIC_GPU_PROCESS_BYTES),
                             .growth = growth_find(clocks, &overhead),
                             .is_measured = true};
    part.bytes_per_second = part.growth.trend.slope;
    if (is_growing(&part.growth) && part.growth.trend.rises >= LEAST_UNATTRIBUTED_RISES &&
        !is_rounding(parts, part.bytes_per_second)) {
        part_judge(clocks, &part, &overhead, NAN);
        *LIST_PUSH(parts) = part;
    }
    free(overhead.points.items);
}
