// Finds the lines at which one process's GPU memory or objects pile up.
#include <math.h>
#include <stdlib.h>

#include "analysis/gpu/sites.h"
#include "analysis/leaks/leak.h"
#include "base/map.h"
#include "base/units.h"

enum { LEAST_RISES = 4 };
// A cache of handles is bounded, if generously. Kernels are loaded at first use, which NVML counts and no call
// explains.
static const double ALARM_BYTES = 32 * MIB, CACHE_ALARM_BYTES = 1 * GIB, UNATTRIBUTED_ALARM_BYTES = 128 * MIB;

struct member {
    uint64_t key; // shared by the sites of one part
    const struct site *site;
    const struct pool *pool;
};

typedef LIST(struct member) member_list;

static int compare_members(const void *left, const void *right) {
    const struct member *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->site->row.id - b->site->row.id;
}

// A pool hands its blocks to whichever line asks next, so the sites of one that cannot be seen into make one part. One
// that can is judged by what is inside it, and its cache may grow as it likes. What it sets aside for graphs is no
// cache.
static member_list list_members(struct gpu_user user) {
    member_list members = {0};
    bool is_open[POOL_COUNT], has_graphics = graphics_device(user.process) == user.device;
    for (size_t i = 0; i < POOL_COUNT; i++)
        is_open[i] = pool_is_open(user.model, user.process, pool_at(i), user.device);
    for (size_t i = 0; i < user.process->sites.count; i++) {
        const struct site *site = user.process->sites.items[i];
        enum site_role role = site_role(site);
        if (!site_kind_is_on_gpu(site->row.kind) ||
            (site->row.device == NO_DEVICE ? !has_graphics : site->row.device != user.device))
            continue;
        const struct pool *pool = role == ROLE_GPU_MEMORY && !is_graph_pool(site) ? pool_named(site->row.pool) : NULL;
        if (pool && is_open[pool_index(pool)]) continue;
        uint64_t key = hash_number(stack_line_key(user.model, site->row.stack), site->row.kind);
        // Without a cache of the framework's own, each stream-ordered allocation is one buffer.
        if (site->row.kind == SITE_STREAM_ORDERED) pool = NULL;
        *LIST_PUSH(&members) = (struct member){pool ? hash_text(0, pool->name) : key, site, pool};
    }
    if (members.count) qsort(members.items, members.count, sizeof *members.items, compare_members);
    return members;
}

// Most lines give everything back between samples, and need no fitting.
static size_t count_rises(const struct series *series) {
    size_t rises = 0;
    for (size_t i = 1; series && i < series->points.count; i++)
        rises += series->points.items[i].low > series->points.items[i - 1].low;
    return rises;
}

static const struct site *fastest_site(const struct member *members, size_t count, const struct trend *trend) {
    const struct site *fastest = members[0].site;
    double most = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        const struct site *site = members[i].site;
        double rate = trend_rate_of(trend, site->bytes) + trend_rate_of(trend, site->count);
        if (rate > most) most = rate, fastest = site;
    }
    return fastest;
}

static struct series sum_members(const struct member *members, size_t count, bool of_bytes) {
    const struct series **parts = xcalloc(count, sizeof *parts);
    for (size_t i = 0; i < count; i++) parts[i] = of_bytes ? members[i].site->bytes : members[i].site->count;
    struct series sum = series_sum(parts, count);
    free(parts);
    return sum;
}

static double capacity_of(struct gpu_user user) {
    const struct row_device *device = model_device(user.model, user.device);
    return device ? device->total_bytes : NAN;
}

static struct leak_part part_of_members(const struct member *members, size_t count, const struct series *objects,
                                        struct growth growth, const struct growth *of_objects) {
    const struct trend *trend = &growth.trend;
    struct leak_part part = {.site = fastest_site(members, count, trend), .pool = members[0].pool, .growth = growth};
    part.stack = part.site->row.stack;
    part.objects_per_second =
        or_zero(is_growing(of_objects) ? of_objects->trend.growth / trend_seconds(&of_objects->trend)
                                       : trend_rate_of(trend, objects));
    part.objects = or_zero(series_at(objects, trend->to));
    part.is_resized =
        !is_growing(of_objects) && part.objects_per_second * trend_seconds(trend) < fmax(LEAST_RISES, part.objects / 8);
    for (size_t i = 0; i < count; i++) part.created += or_zero(series_at(members[i].site->created, trend->to));
    return part;
}

static void fit_members(part_list *parts, const struct member *members, size_t count, struct gpu_user user,
                        const struct clocks *clocks) {
    size_t rises = 0;
    for (size_t i = 0; i < count; i++)
        rises += count_rises(members[i].site->bytes) + count_rises(members[i].site->count);
    if (rises + count < LEAST_RISES) return;
    struct series bytes = sum_members(members, count, true), objects = sum_members(members, count, false);
    struct growth of_bytes = growth_find(clocks, &bytes), of_objects = growth_find(clocks, &objects);
    enum site_role role = site_role(members[0].site);
    bool by_bytes = is_growing(&of_bytes);
    if (by_bytes || (is_growing(&of_objects) && (role == ROLE_GPU_OBJECT || role == ROLE_GRAPHICS))) {
        struct leak_part *part = LIST_PUSH(parts);
        *part = part_of_members(members, count, &objects, by_bytes ? of_bytes : of_objects, &of_objects);
        part->bytes_per_second = by_bytes ? of_bytes.trend.slope : 0;
        part->series = by_bytes ? part->site->bytes : part->site->count;
        part_judge(clocks, part, by_bytes ? &bytes : &objects, capacity_of(user));
    }
    free(bytes.points.items);
    free(objects.points.items);
}

// A pool's own count also has the buffers that were made in ways that the hooks do not follow.
static void add_unseen_buffers(part_list *parts, struct gpu_user user, const struct clocks *clocks,
                               const struct pool *pool) {
    const struct series *in_use = pool->limit_metric ? user_series(user, pool->in_use_metric) : NULL;
    struct leak_part part = {.pool = pool, .series = in_use, .growth = growth_find(clocks, in_use)};
    if (!is_growing(&part.growth)) return;
    double seen = 0;
    for (size_t i = 0; i < user.process->sites.count; i++) {
        const struct site *site = user.process->sites.items[i];
        if (site->row.kind == pool->buffer_kind && site->row.device == user.device)
            seen += trend_rate_of(&part.growth.trend, site->bytes);
    }
    part.bytes_per_second = part.growth.trend.slope;
    if (seen >= part.bytes_per_second / 4) return;
    part_judge(clocks, &part, in_use, capacity_of(user));
    *LIST_PUSH(parts) = part;
}

static void set_thresholds(struct leak_part *part, const struct model *model) {
    part->alarm_bytes = part->site || part->pool ? ALARM_BYTES : UNATTRIBUTED_ALARM_BYTES;
    if (!part->site) return;
    if (handle_cache_of(model, part->site)) {
        part->alarm_bytes = CACHE_ALARM_BYTES;
        return;
    }
    part->alarm_objects = part->site->row.pool ? 0 : gpu_kind_of(part->site)->many;
    // Lazily loaded code and a library's own streams and graphs take memory too, in small numbers.
    if (site_role(part->site) == ROLE_GPU_OBJECT &&
        part->objects_per_second * part_seconds(part) < part->alarm_objects / 2)
        part->alarm_bytes = INFINITY;
}

part_list gpu_parts(struct gpu_user user, struct trend_window chosen) {
    part_list parts = {0};
    struct clocks clocks = clocks_of(user.model, user.process, chosen);
    member_list members = list_members(user);
    for (size_t first = 0, end = 0; first < members.count; first = end) {
        while (end < members.count && members.items[end].key == members.items[first].key) end++;
        fit_members(&parts, members.items + first, end - first, user, &clocks);
    }
    free(members.items);
    for (size_t i = 0; i < POOL_COUNT; i++) add_unseen_buffers(&parts, user, &clocks, pool_at(i));
    add_growth_in_closed_pool(&parts, user, &clocks);
    add_gpu_overhead(&parts, user, &clocks);
    for (size_t i = 0; i < parts.count; i++) {
        struct leak_part *part = &parts.items[i];
        part->process = user.process;
        part->device = user.device;
        set_thresholds(part, user.model);
        enum excuse excuse = gpu_part_excuse(part, user);
        if (excuse) part->excuse = excuse;
    }
    judge_graph_pools(&parts, user, clocks.end);
    clocks_free(&clocks);
    parts_sort(&parts);
    return parts;
}

const char *gpu_part_cause(const struct leak_part *part) {
    if (part->pool) return "pool";
    if (!part->site) return "unknown";
    if (is_graph_pool(part->site)) return "graph";
    return part->site->row.kind == SITE_STREAM_ORDERED && part->site->row.pool ? "tensor"
                                                                               : gpu_kind_of(part->site)->cause;
}
