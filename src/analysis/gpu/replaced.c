// Workers that are replaced before their growth matters give all of it back each time.
#include "rules/shared/gpu_leak_text.h"

enum { MIN_OBJECTS = 5 };

// Whether so much growth harms nobody in a worker that ends.
static bool is_modest(const struct leak *leak, double grown_bytes) {
    const struct row_device *device = model_device(leak->user.model, leak->user.device);
    return device && grown_bytes < device->total_bytes / 10;
}

// It is told by the share that is kept, as the other worker may have been slower, or too brief to show a trend.
static bool piles_up_likewise(const struct site *site, const struct pile *pile, const struct model *model) {
    if (site->row.kind != pile->site->row.kind || !site->count || !site->created) return false;
    double kept = series_high(site->count, 0, model->duration);
    return kept >= MIN_OBJECTS && 2 * kept * pile->created >= pile->objects * series_last(site->created) &&
           stack_line_key(model, site->row.stack) == stack_line_key(model, pile->site->row.stack);
}

static double seconds_in_use(const struct site *site) {
    size_t count = site->created->points.count;
    return count ? site->created->points.items[count - 1].time - site->created->points.items[0].time : 0;
}

static bool ended_before(const struct process *process, double time) {
    return process->row.ended <= time && process->row.exit_code <= 0;
}

static bool takes_turns_with(const struct leak *leak, const struct process *other) {
    const struct pile *pile = &leak->piles.items[0];
    bool came_first = ended_before(other, pile->trend.from);
    for (size_t i = 0; i < other->sites.count; i++) {
        const struct site *site = other->sites.items[i];
        if (!site->created || !site->created->points.count) continue;
        // The last worker may be cut short by the job's end, but a short trial run says nothing of what follows it.
        bool in_turn = came_first ? seconds_in_use(site) >= pile_seconds(pile) / 2
                                  : ended_before(leak->user.process, site->created->points.items[0].time);
        if (in_turn && piles_up_likewise(site, pile, leak->user.model)) return true;
    }
    return false;
}

bool leak_is_in_replaced_worker(const struct leak *leak) {
    const struct model *model = leak->user.model;
    const struct process *own = leak->user.process;
    if (!leak->piles.items[0].site || !is_modest(leak, leak_grown_bytes(leak))) return false;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *other = model->processes.items[i];
        if (other != own && other->row.parent == own->row.parent && takes_turns_with(leak, other)) return true;
    }
    return false;
}

bool leak_follows_replaced_worker(const struct leak *leak, const struct finding *earlier) {
    if (!is_modest(leak, leak_grown_bytes(leak))) return false;
    if (finding_number(earlier, "recycled") > 0) return true;
    const struct process *other = model_process(leak->user.model, earlier->location.process);
    return other && ended_before(other, leak->piles.items[0].trend.from) &&
           is_modest(leak, finding_number(earlier, "grown_bytes"));
}
