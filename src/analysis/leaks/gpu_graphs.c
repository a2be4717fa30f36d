// Tells graphs that are captured without end from a fixed set of them, by the memory that is set aside for each.
#include <math.h>

#include "analysis/gpu/sites.h"
#include "analysis/leaks/leak.h"

static const double LEAST_NEW_GRAPHS = 3;

static double last_capture(struct gpu_user user, double end) {
    double last = 0;
    for (size_t i = 0; i < user.process->sites.count; i++) {
        const struct site *site = user.process->sites.items[i];
        if (!is_graph_pool(site) || site->row.device != user.device) continue;
        size_t count = series_count_to(site->created, end);
        while (count > 1 &&
               site->created->points.items[count - 1].value == site->created->points.items[count - 2].value)
            count--;
        if (count) last = fmax(last, site->created->points.items[count - 1].time);
    }
    return last;
}

// A server captures a graph for each of its batch sizes, by running the model as its real work does, and then stops.
static enum excuse excuse_of(const struct leak_part *part, struct gpu_user user, double end) {
    const struct trend *trend = &part->growth.trend;
    if (graphs_at(user, trend->to) - graphs_at(user, trend->from) < LEAST_NEW_GRAPHS) return EXCUSE_GRAPHS_GONE;
    double rest = end - last_capture(user, end), seconds = part_seconds(part);
    if (part->excuse || part->growth.continues || rest <= fmax(EXIT_SECONDS, seconds / 4)) return part->excuse;
    return rest >= seconds ? EXCUSE_LOADED : EXCUSE_MAY_HAVE_LOADED;
}

// A graph's outputs lie in its pool. One line may also start a whole training, whose own leak must not hide here.
static bool are_outputs(const struct leak_part *buffers, const struct leak_part *pools, const struct model *model) {
    return buffers->site && site_role(buffers->site) == ROLE_IN_POOL &&
           stack_line_key(model, buffers->stack) == stack_line_key(model, pools->stack) &&
           buffers->growth.trend.to <= pools->growth.trend.to + EXIT_SECONDS &&
           part_bytes(buffers) <= 1.25 * part_bytes(pools);
}

void judge_graph_pools(part_list *parts, struct gpu_user user, double end) {
    for (size_t i = 0; i < parts->count; i++) {
        struct leak_part *part = &parts->items[i];
        if (!is_graph_pool(part->site)) continue;
        part->excuse = excuse_of(part, user, end);
        part->may_be_loading = true;
        for (size_t j = 0; j < parts->count && part->excuse != EXCUSE_GRAPHS_GONE; j++)
            if (are_outputs(&parts->items[j], part, user.model)) parts->items[j].excuse = EXCUSE_PART_OF_ANOTHER;
    }
}
