// When a process's variables are worth reading: while something grows, ever less often, and once at each new peak.
#include <math.h>

#include "base/units.h"
#include "record/heap/state.h"
#include "record/host/watch.h"

enum { LEAST_RISES = 4 };
static const double SHORTEST_PAUSE = 0.7, LONGEST_PAUSE = 60, PAUSE_SHARE_OF_GROWTH = 0.8, PAUSE_PER_COST = 300;
static const double FOLLOW_UP_SHARE = 0.25;
static const double PEAK_RISE = 1.15, PEAK_WOBBLE = 1.02, LEAST_PEAK[] = {512 * MIB, 64 * MIB};

// The least rise that counts, and the least growth that is worth a read.
static const struct {
    double step, worth;
} GAUGES[GAUGE_COUNT] = {[GAUGE_HOST] = {MIB / 4, 3 * MIB},
                         [GAUGE_GPU] = {MIB / 16, 2 * MIB},
                         [GAUGE_HANDLES] = {1, 8},
                         [GAUGE_DESCRIPTORS] = {2, 16}};

static double gpu_peak(const struct wire_slot *slot) {
    double bytes = 0;
    for (size_t i = 0; slot && i < WIRE_DEVICES; i++) bytes += (double)slot->devices[i].peak_load;
    return bytes;
}

void update_gauges(const struct recorder *recorder, const struct member *member) {
    struct heap_watch *watch = heap_watch_of(member);
    const struct watched_process *host = watched(member);
    double values[GAUGE_COUNT] = {host->memory.anonymous + host->memory.swapped + host->memory.shared,
                                  member->gpu_bytes, member->gpu_objects, host->descriptors};
    bool grows = false;
    for (size_t i = 0; i < GAUGE_COUNT; i++) {
        struct gauge_state *gauge = &watch->gauges[i];
        gauge->value = values[i];
        if (member->is_importing && i == GAUGE_HOST) gauge->climb.rises = 0;
        gauge->at_read = fmin(gauge->at_read, gauge->climb.record);
        grows |=
            climb_update(&gauge->climb, recorder->now - watch->first_seen, values[i], GAUGES[i].step) >= LEAST_RISES;
    }
    watch->growing_since = grows ? fmin(watch->growing_since, recorder->now) : NAN;
    if (member->is_importing) watch->peak_moved_at = recorder->now;
    // A forked worker's memory is mostly its parent's.
    double peaks[] = {host->is_forked ? 0 : values[GAUGE_HOST], gpu_peak(member->slot)};
    for (size_t i = 0; i < COUNT_OF(peaks); i++) {
        if (peaks[i] <= PEAK_WOBBLE * watch->peak[i]) continue;
        watch->peak[i] = peaks[i];
        if (i || !peaks[1]) watch->peak_moved_at = recorder->now;
    }
}

// Growth comes before a peak, and among processes the one that has grown most.
double need_of_read(const struct recorder *recorder, const struct member *member) {
    const struct heap_watch *watch = heap_watch_of(member);
    double now = recorder->now, need = 0;
    if (!watch->is_python || watch->is_unreadable || now - watch->looked_at < SHORTEST_PAUSE) return 0;
    double pause = fmin(PAUSE_SHARE_OF_GROWTH * (watch->read_at - watch->growing_since),
                        fmax(LONGEST_PAUSE, PAUSE_PER_COST * watch->last_cost));
    pause = fmax(pause, 2 * watch->last_cost);
    for (size_t i = 0; i < GAUGE_COUNT && now - watch->read_at >= pause; i++) {
        const struct gauge_state *gauge = &watch->gauges[i];
        double grown = (gauge->climb.record - gauge->at_read) / GAUGES[i].worth;
        if (gauge->climb.rises >= LEAST_RISES && grown >= 1) need = fmax(need, 1 + grown);
    }
    double age_at_read = watch->read_at - watch->first_seen;
    if (watch->variables_grew && member->has_closed_pool &&
        now - watch->read_at >= fmax(2 * watch->last_cost, FOLLOW_UP_SHARE * age_at_read))
        need = fmax(need, 1);
    size_t i = watch->peak[1] > 0;
    // A little more may be an optimizer's state. That can wait until the process is twice as old.
    double rise = now - watch->first_seen >= 2 * age_at_read ? PEAK_WOBBLE : PEAK_RISE;
    bool is_new_peak = watch->peak[i] >= fmax(LEAST_PEAK[i], rise * watch->peak_at_read[i]);
    return need > 0 ? need : is_new_peak && now - watch->peak_moved_at >= PEAK_SETTLES;
}
