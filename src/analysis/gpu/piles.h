// Finds the lines at which one process's GPU memory or objects pile up.
#pragma once
#include "analysis/gpu/usage.h"
#include "rules/rule.h"

// What one line keeps making, of one kind.
struct pile {
    const struct site *site; // the line's fastest-growing site; NULL for growth that no call accounts for
    const struct pool *pool; // set if all that can be seen is this pool's growth
    struct trend trend;      // of its bytes, or of its count if it has no size
    double bytes_per_second, objects_per_second;
    double objects, created; // at the end of the trend
    bool is_measured;        // the bytes are NVML's growth in step with it
    bool is_resized;         // a fixed number of buffers that get larger
};

typedef LIST(struct pile) pile_list;

// Heaviest first. Release the list with free(piles.items).
pile_list piles_find(struct gpu_user user, struct trend_window window);
void piles_sort(pile_list *piles);

const char *pile_cause(const struct pile *pile);

static inline double pile_seconds(const struct pile *pile) {
    return pile->trend.to - pile->trend.from;
}

// Gives the growth that NVML sees beyond the allocations to the objects that pile up with it, or a pile of its own.
void piles_add_overhead(pile_list *piles, struct gpu_user user, struct trend_window window);

// Whether something innocent accounts for a pile: loading, a working set that grows, or memory that changes hands.
bool pile_is_explained(const struct pile *pile, struct gpu_user user, struct trend_window window);
// How many times the process went round a loop that lies outside any forward or backward pass, at least.
double loop_turns(struct gpu_user user, double from, double to);
