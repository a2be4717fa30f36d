#include "probe/heap/heap.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "probe/heap/walk.h"

static const double WALK_SHARE = 0.7; // of the time. The rest is for the buffers of the objects that it reached

static bool is_growth_unexplained(const struct walk *walk) {
    const struct heap_request *request = walk->request;
    for (enum resource resource = RESOURCE_HOST; resource <= RESOURCE_GPU; resource++) {
        double held = 0;
        for (size_t i = 0; i < walk->paths.nodes.count; i++)
            held += walk->paths.nodes.items[i].figures.amounts[resource];
        if (request->grown[resource] > 0 && held - request->history->totals[resource] < request->grown[resource] / 2)
            return true;
    }
    return false;
}

struct heap_reading heap_read(const struct heap_request *request) {
    struct walk *walk = xcalloc(1, sizeof *walk);
    walk->request = request;
    walk->objects = objects_over(request->pages, request->layout);
    walk->edges.most_items = (size_t)request->most_objects;
    walk->most_objects = request->most_objects;
    double start = clock_thread_cpu();
    walk->deadline = start + WALK_SHARE * request->most_seconds;
    LIST_PUSH(&walk->paths.nodes)->key = 0; // the sum of all, above the scopes

    walk_from_roots(walk);
    struct heap_reading reading = {.is_too_large = walk->is_cut_short};
    walk->is_cut_short = false;
    walk->deadline = start + request->most_seconds;
    walk->most_objects = reading.is_too_large ? INFINITY : request->most_objects;
    settle_claims(walk);
    if (!reading.is_too_large && (request->is_dying || (request->history->reads && is_growth_unexplained(walk)))) {
        walk_garbage(walk);
        settle_claims(walk);
    }
    reading.is_too_large |= walk->is_cut_short;
    reading.objects = (double)walk->count;
    paths_add_up(&walk->paths);
    choose_holders(walk, &reading);

    for (size_t cost = 0; cost < COST_COUNT; cost++) free(walk->queues[cost].items);
    free(walk->sole.items);
    free(walk->claims.items);
    free(walk->edges.list.items);
    map_free(&walk->visited);
    map_free(&walk->claimed);
    map_free(&walk->coroutines);
    paths_free(&walk->paths);
    objects_free(&walk->objects);
    free(walk);
    return reading;
}

void heap_reading_free(struct heap_reading *reading) {
    free(reading->holders.items);
    arena_free(&reading->arena);
}

void heap_history_free(struct heap_history *history) {
    map_free(&history->places);
    map_free(&history->named);
    free(history->figures.items);
}
