#include "analysis/gpu/piles.h"

#include <math.h>
#include <stdlib.h>

#include "base/map.h"
#include "schema/names_jax.h"

enum { MIN_STEPS = 4 };

struct member {
    uint64_t key; // shared by the sites of one pile
    const struct site *site;
    const struct pool *pool;
};

typedef LIST(struct member) member_list;

static int compare_members(const void *left, const void *right) {
    const struct member *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->site->row.id - b->site->row.id;
}

// A pool hands its blocks to whichever line asks next, so the sites of one that cannot be seen into make one pile. One
// that can is judged by what is inside it, and its cache may grow as it likes.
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
        const struct pool *pool = role == ROLE_GPU_MEMORY ? pool_named(site->row.pool) : NULL;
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

static double rise(const struct series *series, const struct trend *trend) {
    double tenth = (trend->to - trend->from) / 10;
    return or_zero(series_low(series, trend->to - tenth, trend->to)) -
           or_zero(series_low(series, trend->from, trend->from + tenth));
}

// The start is left out, as the buffers may have been made during it.
static bool stays_level(const struct series *count, const struct trend *trend) {
    struct trend later = {.from = trend->from + (trend->to - trend->from) / 4, .to = trend->to};
    return rise(count, &later) < fmax(MIN_STEPS - 1, or_zero(series_at(count, trend->to)) / 10);
}

static const struct site *fastest_site(const struct member *members, size_t count, const struct trend *trend) {
    const struct site *fastest = members[0].site;
    double most = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        const struct site *site = members[i].site;
        double grown = rise(site->bytes, trend) + rise(site->count, trend);
        if (grown <= most) continue;
        most = grown;
        fastest = site;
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

static void fit_members(pile_list *piles, const struct member *members, size_t count, struct trend_window window,
                        bool is_slowing) {
    size_t rises = 0;
    for (size_t i = 0; i < count; i++)
        rises += count_rises(members[i].site->bytes) + count_rises(members[i].site->count);
    if (rises + count < MIN_STEPS) return;
    struct series bytes = sum_members(members, count, true), objects = sum_members(members, count, false);
    struct trend (*fit)(const struct series *, struct trend_window) = is_slowing ? trend_fit_slowing_work : trend_fit;
    struct trend of_bytes = fit(&bytes, window), of_objects = fit(&objects, window);
    enum site_role role = site_role(members[0].site);
    bool by_bytes = of_bytes.shape == TREND_GROWING, by_count = of_objects.shape == TREND_GROWING;
    if (by_bytes || (by_count && (role == ROLE_GPU_OBJECT || role == ROLE_GRAPHICS))) {
        struct pile pile = {.pool = members[0].pool, .trend = by_bytes ? of_bytes : of_objects};
        pile.site = fastest_site(members, count, &pile.trend);
        pile.bytes_per_second = by_bytes ? of_bytes.slope : 0;
        pile.objects_per_second =
            by_count ? of_objects.slope : or_zero(rise(&objects, &pile.trend)) / pile_seconds(&pile);
        pile.objects = or_zero(series_at(&objects, pile.trend.to));
        pile.is_resized = !by_count && stays_level(&objects, &pile.trend);
        for (size_t i = 0; i < count; i++) pile.created += or_zero(series_at(members[i].site->created, pile.trend.to));
        *LIST_PUSH(piles) = pile;
    }
    free(bytes.points.items);
    free(objects.points.items);
}

// JAX's allocator also counts buffers that were made in ways that the hooks do not follow.
static void add_unseen_jax_buffers(pile_list *piles, struct gpu_user user, struct trend_window window) {
    struct trend trend = trend_fit(user_series(user, METRIC_JAX_IN_USE), window);
    if (trend.shape != TREND_GROWING) return;
    double seen = 0;
    for (size_t i = 0; i < user.process->sites.count; i++) {
        const struct site *site = user.process->sites.items[i];
        if (site->row.kind == SITE_JAX_BUFFER && site->row.device == user.device) seen += rise(site->bytes, &trend);
    }
    if (seen < trend.growth / 4)
        *LIST_PUSH(piles) = (struct pile){.pool = &JAX.pool, .trend = trend, .bytes_per_second = trend.slope};
}

// Without bytes to go by, a stream matters more than an event.
static double weight(const struct pile *pile) {
    double usual_bytes = pile->site ? gpu_kind_of(pile->site)->usual_bytes : 0;
    return pile->bytes_per_second + 1e-9 * pile->objects_per_second * (1 + usual_bytes);
}

static int compare_piles(const void *left, const void *right) {
    double a = weight(left), b = weight(right);
    return (a < b) - (a > b);
}

void piles_sort(pile_list *piles) {
    if (piles->count) qsort(piles->items, piles->count, sizeof *piles->items, compare_piles);
}

// The tensors that the backward pass makes for each that the rest of the step does.
static double backward_length(struct gpu_user user, double from, double to) {
    double made[2] = {0, 0};
    for (size_t i = 0; i < user.process->sites.count; i++) {
        const struct site *site = user.process->sites.items[i];
        if (site->row.kind == SITE_TENSOR)
            made[site->row.in_backward] += or_zero(series_increase(site->created, from, to));
    }
    return made[0] > 0 && made[1] > 0 ? made[1] / made[0] : NAN;
}

// A graph that is never cut makes each step slower than the last, and its growth slows with them.
static bool graph_keeps_lengthening(struct gpu_user user, struct trend_window window) {
    double eighth = (window.to - window.from) / 8;
    double early = backward_length(user, window.from, window.to - 3 * eighth);
    double middle = backward_length(user, window.to - 3 * eighth, window.to - eighth);
    return middle > 1.2 * early && backward_length(user, window.to - eighth, window.to) > 1.05 * middle;
}

pile_list piles_find(struct gpu_user user, struct trend_window window) {
    pile_list piles = {0};
    bool is_slowing = graph_keeps_lengthening(user, window);
    member_list members = list_members(user);
    for (size_t first = 0, end = 0; first < members.count; first = end) {
        while (end < members.count && members.items[end].key == members.items[first].key) end++;
        fit_members(&piles, members.items + first, end - first, window, is_slowing);
    }
    free(members.items);
    add_unseen_jax_buffers(&piles, user, window);
    piles_add_overhead(&piles, user, window);
    size_t kept = 0;
    for (size_t i = 0; i < piles.count; i++)
        if (!pile_is_explained(&piles.items[i], user, window)) piles.items[kept++] = piles.items[i];
    piles.count = kept;
    piles_sort(&piles);
    return piles;
}

const char *pile_cause(const struct pile *pile) {
    if (pile->pool) return "pool";
    if (!pile->site) return "unknown";
    return pile->site->row.kind == SITE_STREAM_ORDERED && pile->site->row.pool ? "tensor"
                                                                               : gpu_kind_of(pile->site)->cause;
}
