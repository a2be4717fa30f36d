// A pool that cannot be seen into may hide a leak in blocks that it took long ago. The variables show it.
#include <math.h>

#include "analysis/gpu/sites.h"
#include "analysis/holders/figures.h"
#include "analysis/leaks/leak.h"

enum { LEAST_READS = 3 };
static const double LEAST_ITEMS = 8, KEEPS_PACE = 0.5, NEAR_THE_END = 0.7;

static const struct pool *closed_pool_of(struct gpu_user user) {
    for (size_t i = 0; i < user.process->sites.count; i++) {
        const struct site *site = user.process->sites.items[i];
        const struct pool *pool = pool_named(site->row.pool);
        if (pool && !pool->in_use_metric && site->row.device == user.device) return pool;
    }
    return NULL;
}

// Its bytes and its items rose from each read to the next, and no slower by the step at the end than before.
static bool keeps_growing(const struct holder *holder, const struct point *reads, size_t count,
                          const struct series *turns) {
    const struct series *bytes = holder->amounts[RESOURCE_GPU];
    if (holder->sites.count || !(series_increase(holder->items, reads[0].time, reads[count - 1].time) >= LEAST_ITEMS))
        return false;
    for (size_t i = 1; i < count; i++)
        if (!(series_increase(bytes, reads[i - 1].time, reads[i].time) > 0 &&
              series_increase(holder->items, reads[i - 1].time, reads[i].time) > 0))
            return false;
    double first = reads[0].time, late = reads[count - 2].time, last = reads[count - 1].time;
    return series_increase(bytes, late, last) / series_increase(turns, late, last) >=
           KEEPS_PACE * series_increase(bytes, first, late) / series_increase(turns, first, late);
}

void add_growth_in_closed_pool(part_list *parts, struct gpu_user user, const struct clocks *clocks) {
    const struct pool *pool = closed_pool_of(user);
    const struct series *reads = heap_reads(user.model, user.process);
    for (size_t i = 0; i < parts->count; i++)
        if (parts->items[i].pool == pool) return;
    if (!pool || !clocks->stages.count || clocks->stages.items[0].work == WORK_LOADS) return;
    struct stage stage = clocks->stages.items[0];
    double end = fmin(stage.to, clocks->window.to);
    size_t first = series_count_to(reads, fmax(stage.from, clocks->window.from)), count = series_count_to(reads, end);
    if (count < first + LEAST_READS) return;
    const struct point *points = reads->points.items + first;
    count -= first;
    struct leak_part part = {.pool = pool, .stack = stage.loop->row.stack};
    struct trend *trend = &part.growth.trend;
    *trend = trend_over(points[0].time, points[count - 1].time);
    for (size_t i = 0; i < user.process->holders.count; i++) {
        const struct holder *holder = user.process->holders.items[i];
        if (keeps_growing(holder, points, count, stage.loop->turns))
            trend->growth = fmax(trend->growth, series_increase(holder->amounts[RESOURCE_GPU], trend->from, trend->to));
    }
    if (!(trend->growth > 0)) return;
    trend->shape = TREND_GROWING;
    trend->ticks = series_increase(stage.loop->turns, trend->from, trend->to);
    part.bytes_per_second = trend->slope = trend->growth / trend_seconds(trend);
    part.growth.clock = (struct clock){BY_STEPS, stage.loop->turns, stage};
    part.growth.until = end;
    part_judge(clocks, &part, NULL, NAN);
    if (!part.excuse && trend->to < stage.from + NEAR_THE_END * (end - stage.from)) part.excuse = EXCUSE_NOT_READ_SINCE;
    *LIST_PUSH(parts) = part;
}
