#include <math.h>
#include <stdlib.h>

#include "base/units.h"
#include "detect/gpu_memory/failure.h"
#include "store/names_jax.h"

// A cause must hold this share of the memory within the job's reach. The last request of a job that simply needs too
// much is often small, and would fit in any sliver.
static const double IDLE_SHARE = 0.05, LEAK_SHARE = 0.2;
// Shares of the device.
static const double NEIGHBOUR_SHARE = 0.15, SIBLING_SHARE = 0.25, UNSEEN_SHARE = 0.25;
// The driver refuses somewhat before its last free byte, and a context needs about this much.
static const double DRIVER_MARGIN = 64 * MIB, UNSIZED_REQUEST = 1 * GIB;
// A leak that fills the device between a few samples shows no trend, only a loop and its many live objects.
static const double QUICK_LEAK_OBJECTS = 16, QUICK_LEAK_TURNS = 12, QUICK_LEAK_SECONDS = 2;

static double leak_bytes(const struct leak *leak) {
    double bytes = 0;
    for (size_t i = 0; i < leak->piles.count; i++)
        bytes += leak->piles.items[i].bytes_per_second * pile_seconds(&leak->piles.items[i]);
    return bytes;
}

static const struct holding *largest_holding(const struct failure *failure) {
    const struct holding *largest = NULL;
    for (size_t i = 0; i < failure->event->holding_count; i++) {
        const struct holding *held = &failure->event->holdings[i];
        const struct site *site = model_site(failure->user.model, held->site);
        if (!site || site->row.device != failure->user.device) continue;
        enum gpu_role role = gpu_kind_of(site)->role;
        if ((role == ROLE_IN_POOL || (role == ROLE_MEMORY && !site->row.pool)) &&
            (!largest || held->bytes > largest->bytes))
            largest = held;
    }
    return largest;
}

// The sample before the one at which the series had reached a tenth of these bytes.
static double start_of_rise(const struct series *series, double bytes, double before) {
    for (size_t i = series ? series->points.count : 0; i > 0; i--) {
        const struct point *point = &series->points.items[i - 1];
        if (point->time <= before && point->value < bytes / 10)
            return fmax(point->time, i < series->points.count ? point[1].time - 0.1 : before - 0.1);
    }
    return series && series->points.count ? fmin(series->points.items[0].time, before) - 0.1 : NAN;
}

// Buffers made and dropped at another line, outside any forward pass, show the turns of a loop.
static double turns_around(const struct site *holder, struct gpu_user user, double from, double to) {
    double turns = 0;
    for (size_t i = 0; i < user.process->sites.count; i++) {
        const struct site *site = user.process->sites.items[i];
        if (site == holder || gpu_kind_of(site)->role != gpu_kind_of(holder)->role || site->row.in_backward) continue;
        double dropped = series_increase(site->created, from, to) -
                         or_zero(series_high(site->count, from, to) - or_zero(series_at(site->count, from)));
        if (dropped > turns && !stack_is_in_forward_pass(user.model, site->row.stack) &&
            !stack_is_loading_model(user.model, site->row.stack))
            turns = dropped;
    }
    return turns;
}

static void find_quick_leak(struct leak *leak, const struct failure *failure) {
    const struct holding *held = largest_holding(failure);
    if (!held || held->count < QUICK_LEAK_OBJECTS) return;
    const struct site *site = model_site(failure->user.model, held->site);
    double to = failure->event->time, from = start_of_rise(site->bytes, held->bytes, to);
    if (!(to - from > 0 && to - from <= QUICK_LEAK_SECONDS) ||
        stack_is_loading_model(failure->user.model, site->row.stack) ||
        turns_around(site, failure->user, from, to + 1) < QUICK_LEAK_TURNS)
        return;
    double rate = held->bytes / (to - from);
    *LIST_PUSH(&leak->piles) =
        (struct pile){.site = site,
                      .trend = {.shape = TREND_GROWING, .from = from, .to = to, .slope = rate, .growth = held->bytes},
                      .bytes_per_second = rate,
                      .objects_per_second = held->count / (to - from),
                      .objects = held->count,
                      .created = fmax(held->count, series_at(site->created, to + 1))};
}

// The process that fails need not be the one that leaks.
static struct leak largest_leak(const struct inquiry *inquiry, const struct failure *failure) {
    const struct model *model = inquiry->model;
    struct leak largest = {.user = failure->user};
    find_quick_leak(&largest, failure);
    for (size_t i = 0; i < model->processes.count; i++) {
        struct leak leak = {.user = {model, model->processes.items[i], failure->user.device}};
        const struct process *process = leak.user.process;
        if (!process->row.in_job || process->row.ended < failure->event->time - 1 ||
            !process_uses_device(process, failure->user.device))
            continue;
        struct trend_window window = growth_window(inquiry, process);
        window.to = fmin(window.to, failure->event->time);
        window.fixed_to = false;
        leak.piles = piles_find(leak.user, window);
        bool is_larger = leak_bytes(&leak) > leak_bytes(&largest) * (process == failure->user.process ? 0.5 : 1);
        free(is_larger ? largest.piles.items : leak.piles.items);
        if (is_larger) largest = leak;
    }
    return largest;
}

// The pool with most idle memory that the requester cannot use.
static double find_starver(struct diagnosis *diagnosis, const struct failure *failure) {
    double all = 0, most = 0;
    for (size_t i = 0; i < POOL_COUNT; i++) {
        const struct pool_books *pool = &diagnosis->books.pools[i];
        double idle = pool->idle_elsewhere + (failure->pool == &POOLS[i] ? 0 : pool_idle(pool));
        all += idle;
        if (idle <= most) continue;
        most = idle;
        diagnosis->starver = &POOLS[i];
    }
    return all;
}

// Another framework's pool that holds most of the memory, and may or may not be using it.
static bool find_closed_pool(struct diagnosis *diagnosis, const struct failure *failure, double reach) {
    struct gpu_user user = failure->user;
    // PyTorch has no pool of its own when its inside cannot be seen.
    for (size_t i = POOL_PYTORCH + 1; i < POOL_COUNT; i++) {
        if (diagnosis->books.pools[i].reserved < fmax(diagnosis->shortfall, reach / 2) || failure->pool == &POOLS[i] ||
            pool_is_open(user.model, user.process, &POOLS[i], user.device) ||
            stack_is_in_package(user.model, failure->event->stack, POOLS[i].name))
            continue;
        diagnosis->starver = &POOLS[i];
        return true;
    }
    return false;
}

static bool others_hold_it(const struct diagnosis *diagnosis) {
    const struct books *books = &diagnosis->books;
    double held = books->neighbours + books->siblings + books->unattributed;
    return held >= diagnosis->shortfall &&
           (books->neighbours >= NEIGHBOUR_SHARE * books->total || books->siblings >= SIBLING_SHARE * books->total ||
            books->unattributed >= fmax(UNSEEN_SHARE * books->total, 2 * UNSIZED_REQUEST));
}

static enum oom_cause find_cause(struct diagnosis *diagnosis, const struct inquiry *inquiry,
                                 const struct failure *failure) {
    const struct books *books = &diagnosis->books;
    if (diagnosis->requested > books->total - DRIVER_MARGIN || failure->event->bytes > INT64_MAX) return OOM_OVERSIZED;
    double own_idle = failure->pool ? pool_idle(&books->pools[failure->pool - POOLS]) : 0;
    double other_idle = diagnosis->is_capped ? 0 : find_starver(diagnosis, failure);
    double reach = diagnosis->is_capped ? books->own : books->own + books->siblings + books->free;
    diagnosis->leak = largest_leak(inquiry, failure);
    double leaked = leak_bytes(&diagnosis->leak);
    bool leak_would_do = leaked + own_idle >= diagnosis->shortfall && leaked >= LEAK_SHARE * reach;
    if (leak_would_do && leaked > other_idle) return OOM_LEAK;
    if (!books->ledger) return OOM_UNKNOWN;
    // Someone else's large share is a better reason than a little idle memory in what they left.
    bool crowded = !diagnosis->is_capped && others_hold_it(diagnosis);
    double idle_floor = fmax(diagnosis->shortfall, crowded ? NEIGHBOUR_SHARE * books->total : IDLE_SHARE * reach);
    if (other_idle >= idle_floor && other_idle >= own_idle) return OOM_CACHE_STARVED;
    if (own_idle >= fmax(idle_floor, diagnosis->requested)) return OOM_FRAGMENTATION;
    if (crowded) return OOM_OTHER_PROCESS;
    if (!diagnosis->is_capped && find_closed_pool(diagnosis, failure, reach)) return OOM_CLOSED_POOL;
    double needed = diagnosis->requested > 0 ? diagnosis->requested + DRIVER_MARGIN : UNSIZED_REQUEST;
    return failure->pool || books->free < needed ? OOM_WORKING_SET : OOM_UNKNOWN;
}

static bool is_at_pool_limit(const struct diagnosis *diagnosis, const struct failure *failure) {
    bool device_had_room = diagnosis->books.free >= diagnosis->requested + DRIVER_MARGIN;
    double limit = series_last(user_series(failure->user, METRIC_JAX_LIMIT));
    if (failure->pool != &POOLS[POOL_JAX] || isnan(limit)) return device_had_room;
    double reserved = diagnosis->books.pools[POOL_JAX].reserved;
    return reserved >= 0.95 * limit || (device_had_room && reserved + diagnosis->requested > limit);
}

struct diagnosis diagnose(const struct inquiry *inquiry, const struct failure *failure) {
    struct diagnosis diagnosis = {.books = books_at(inquiry, failure->event),
                                  .requested = (double)failure->event->bytes};
    diagnosis.is_capped = failure->pool && is_at_pool_limit(&diagnosis, failure);
    diagnosis.shortfall = fmax(diagnosis.requested - (diagnosis.is_capped ? 0 : or_zero(diagnosis.books.free)), 1);
    diagnosis.cause = find_cause(&diagnosis, inquiry, failure);
    return diagnosis;
}
