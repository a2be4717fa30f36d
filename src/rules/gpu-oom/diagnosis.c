#include <math.h>

#include "base/units.h"
#include "rules/gpu-oom/diagnosis.h"

// A cause must hold this share of the memory within the job's reach. The last request of a job that simply needs too
// much is often small, and would fit in any sliver.
static const double IDLE_SHARE = 0.05, LEAK_SHARE = 0.2;
// Shares of the device.
static const double NEIGHBOUR_SHARE = 0.15, SIBLING_SHARE = 0.25, UNSEEN_SHARE = 0.25, CROWDED_LEAK_SHARE = 0.05;
// The driver refuses somewhat before its last free byte, and a context needs about this much.
static const double DRIVER_MARGIN = 64 * MIB, UNSIZED_REQUEST = 1 * GIB;

// The pool with most idle memory that the requester cannot use.
static double find_starver(struct diagnosis *diagnosis, const struct failure *failure) {
    double all = 0, most = 0;
    for (size_t i = 0; i < POOL_COUNT; i++) {
        const struct pool_totals *pool = &diagnosis->totals.pools[i];
        double idle = pool->idle_elsewhere + (failure->pool == pool_at(i) ? 0 : pool_idle(pool));
        all += idle;
        if (idle <= most) continue;
        most = idle;
        diagnosis->starver = pool_at(i);
    }
    return all;
}

// Another framework's pool that holds most of the memory, and may or may not be using it.
static bool find_closed_pool(struct diagnosis *diagnosis, const struct failure *failure, double reach) {
    struct gpu_user user = failure->user;
    for (size_t i = 0; i < POOL_COUNT; i++) {
        if (pool_at(i)->is_open_or_absent) continue;
        if (diagnosis->totals.pools[i].reserved < fmax(diagnosis->shortfall, reach / 2) ||
            failure->pool == pool_at(i) || pool_is_open(user.model, user.process, pool_at(i), user.device) ||
            stack_is_in_package(user.model, failure->event->stack, pool_at(i)->name))
            continue;
        diagnosis->starver = pool_at(i);
        return true;
    }
    return false;
}

static bool others_hold_it(const struct diagnosis *diagnosis) {
    const struct gpu_totals *totals = &diagnosis->totals;
    double held = totals->neighbours + totals->siblings + totals->unattributed;
    return held >= diagnosis->shortfall &&
           (totals->neighbours >= NEIGHBOUR_SHARE * totals->total ||
            totals->siblings >= SIBLING_SHARE * totals->total ||
            totals->unattributed >= fmax(UNSEEN_SHARE * totals->total, 2 * UNSIZED_REQUEST));
}

static enum oom_cause find_cause(struct diagnosis *diagnosis, const struct rule_context *context,
                                 const struct failure *failure) {
    const struct gpu_totals *totals = &diagnosis->totals;
    if (diagnosis->requested > totals->total - DRIVER_MARGIN || failure->event->bytes > INT64_MAX) return OOM_OVERSIZED;
    double own_idle = failure->pool ? pool_idle(&totals->pools[pool_index(failure->pool)]) : 0;
    double other_idle = diagnosis->is_capped ? 0 : find_starver(diagnosis, failure);
    double reach = diagnosis->is_capped ? totals->own : totals->own + totals->siblings + totals->free;
    diagnosis->leak = gpu_leak_before(failure, chosen_window(context));
    double leaked = leak_grown_bytes(&diagnosis->leak);
    bool leak_would_do = leaked + own_idle >= diagnosis->shortfall && leaked >= LEAK_SHARE * reach;
    // Someone else's large share is a better reason than a little leaked or idle memory in what they left.
    bool crowded = totals->ledger && !diagnosis->is_capped && others_hold_it(diagnosis);
    if (leak_would_do && leaked > other_idle && (!crowded || leaked >= CROWDED_LEAK_SHARE * totals->total))
        return OOM_LEAK;
    if (!totals->ledger) return OOM_UNKNOWN;
    double idle_floor = fmax(diagnosis->shortfall, crowded ? NEIGHBOUR_SHARE * totals->total : IDLE_SHARE * reach);
    if (other_idle >= idle_floor && other_idle >= own_idle) return OOM_CACHE_STARVED;
    if (own_idle >= fmax(idle_floor, diagnosis->requested)) return OOM_FRAGMENTATION;
    if (crowded) return OOM_OTHER_PROCESS;
    if (!diagnosis->is_capped && find_closed_pool(diagnosis, failure, reach)) return OOM_CLOSED_POOL;
    double needed = diagnosis->requested > 0 ? diagnosis->requested + DRIVER_MARGIN : UNSIZED_REQUEST;
    return (failure->pool && !failure->was_refused) || totals->free < needed ? OOM_WORKING_SET : OOM_UNKNOWN;
}

static bool is_at_pool_limit(const struct diagnosis *diagnosis, const struct failure *failure) {
    bool device_had_room = diagnosis->totals.free >= diagnosis->requested + DRIVER_MARGIN;
    double limit = pool_limit(failure->user, failure->pool);
    if (isnan(limit)) return device_had_room && !failure->was_refused;
    double reserved = diagnosis->totals.pools[pool_index(failure->pool)].reserved;
    return reserved >= 0.95 * limit || (device_had_room && reserved + diagnosis->requested > limit);
}

struct diagnosis diagnose(const struct rule_context *context, const struct failure *failure) {
    struct diagnosis diagnosis = {.totals = gpu_totals_at(context, failure->event),
                                  .requested = (double)failure->event->bytes};
    diagnosis.is_capped = failure->pool && is_at_pool_limit(&diagnosis, failure);
    diagnosis.shortfall = fmax(diagnosis.requested - (diagnosis.is_capped ? 0 : or_zero(diagnosis.totals.free)), 1);
    diagnosis.cause = find_cause(&diagnosis, context, failure);
    return diagnosis;
}
