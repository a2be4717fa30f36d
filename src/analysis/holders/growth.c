#include "analysis/holders/growth.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/holders/figures.h"
#include "base/strings.h"

// Of the leak's growth: for all its holders together, and for each. And of a holder's growth, for one below it.
static const double EXPLAINS = 0.25, MATTERS = 0.04, CARRIES = 0.15, DOMINATES = 0.5;
static const double SLACK_SECONDS = 1, LEAST_OBJECTS = 4, STEADY_SIZE = 1.1, LARGER_ITEMS = 1.5;

struct search {
    const struct model *model;
    const struct leak *leak;
    const struct process *process;
    enum resource resource;
    bool joins_sites;
    double from, to; // the reads; `from` is NAN where there is only one
    double middle;   // a read between those; NAN for none
    double least;    // growth
    bool skips_bounded;
    struct keepers found;
};

static bool is_leaking_line(const struct search *search, const struct site *site) {
    for (size_t i = 0; site && i < search->leak->parts.count; i++) {
        const struct leak_part *part = &search->leak->parts.items[i];
        if (part->site && part->site->row.kind == site->row.kind &&
            stack_line_key(search->model, part->stack) == stack_line_key(search->model, site->row.stack))
            return true;
    }
    return false;
}

static double rise(const struct search *search, const struct series *series) {
    return or_zero(series_at(series, search->to)) -
           (isnan(search->from) ? 0 : or_zero(series_at(series, search->from)));
}

// More and more containers have no limit, and neither has one whose items grow or that was full long ago.
static bool is_filling(const struct search *search, const struct keeper *keeper) {
    const struct holder *holder = keeper->holder;
    double limit = holder->row.max_items, earlier = isnan(search->middle) ? search->from : search->middle;
    double seconds = search->to - (isnan(search->from) ? search->leak->parts.items[0].growth.trend.from : search->from);
    double items_at_end =
        keeper->items + keeper->items_grown / seconds * (search->leak->parts.items[0].growth.trend.to - search->to);
    double size_before =
        series_at(holder->amounts[search->resource], search->from) / series_at(holder->items, search->from);
    bool has_fixed_limit = holder->row.objects == 1 ||
                           series_at(holder->limit, earlier) >= series_at(holder->limit, search->to) / STEADY_SIZE;
    bool was_full = series_at(holder->items, earlier) >= limit;
    return keeper->items_grown > 0 && fmax(keeper->items, items_at_end / STEADY_SIZE) <= limit && has_fixed_limit &&
           !was_full &&
           !(series_at(holder->items, search->from) >= LEAST_OBJECTS &&
             keeper->amount / keeper->items > LARGER_ITEMS * size_before);
}

static struct keeper measure(const struct search *search, const struct holder *holder) {
    const struct series *amounts = holder->amounts[search->resource];
    struct keeper keeper = {holder,
                            search->resource,
                            search->to,
                            series_at(holder->items, search->to),
                            holder->items ? rise(search, holder->items) : NAN,
                            or_zero(series_at(amounts, search->to)),
                            .grown = rise(search, amounts)};
    keeper.is_bounded = is_filling(search, &keeper);
    // What was loaded once, early on, has stood still since.
    if (keeper.amount - series_at(amounts, search->middle) < keeper.grown / 100) keeper.grown = 0;
    double from_lines = 0;
    for (size_t i = 0; i < holder->sites.count && search->joins_sites; i++)
        if (is_leaking_line(search, model_site(search->model, holder->sites.items[i]->key.site)))
            from_lines += or_zero(series_at(holder->sites.items[i], search->to));
    if (search->joins_sites) keeper.grown = fmin(keeper.grown, from_lines);
    return keeper;
}

static bool stack_is_in(struct stack stack, const char *class) {
    char package[128];
    snprintf(package, sizeof package, "/%.*s", (int)strcspn(class, ". "), class);
    for (size_t i = 0; i < stack.count && !(stack.frames[i]->is_user && stack.frames[i]->is_python); i++)
        if (text_has(stack.frames[i]->module, package) || text_has(stack.frames[i]->file, package)) return true;
    return false;
}

// A count of objects says nothing of bytes, so the package of their class must also be what allocates.
static bool is_of_leaking_library(const struct search *search, const struct holder *holder) {
    const struct leak_part *lead = search->leak->parts.items;
    for (size_t i = 0; i < search->process->holders.count; i++) {
        const struct holder *kept = search->process->holders.items[i];
        const char *classes = kept->row.classes;
        if (!holder_descends_from(kept, holder) || classes[strcspn(classes, ". ")] != '.' || kept->items) continue;
        if (stack_is_in(model_stack(search->model, lead->stack), classes) ||
            (lead->cause == LEAK_IN_REGION && known_of_classes(classes).kind == CLASS_UNSIZED))
            return true;
    }
    return false;
}

static void keep(struct search *search, struct keeper keeper) {
    struct keepers *found = &search->found;
    if (search->resource == RESOURCE_UNSIZED && !is_of_leaking_library(search, keeper.holder)) return;
    if (search->skips_bounded && keeper.is_bounded) return;
    size_t at = found->count < MOST_KEEPERS ? found->count++ : MOST_KEEPERS;
    for (; at && found->list[at - 1].grown < keeper.grown; at--)
        if (at < MOST_KEEPERS) found->list[at] = found->list[at - 1];
    if (at < MOST_KEEPERS) found->list[at] = keeper;
}

// The answer is the outermost container that gains items. A link to more of the same class is no step further.
static void descend(struct search *search, struct keeper keeper, int depth) {
    enum { DEEPEST = 32 };
    LIST(struct keeper) below = {0};
    bool has_dominant = false, has_better = false;
    for (size_t i = 0; i < search->process->holders.count && depth < DEEPEST; i++) {
        const struct holder *child = search->process->holders.items[i];
        if (child->parent != keeper.holder) continue;
        struct keeper next = measure(search, child);
        bool is_link =
            !child->items && text_is(child->row.classes, keeper.holder->row.classes) && child->row.objects > 1;
        if (next.grown < fmax(search->least / 2, MATTERS * keeper.grown) || is_link) continue;
        has_better |= next.grown >= CARRIES * keeper.grown || next.is_bounded;
        has_dominant |= next.grown >= DOMINATES * keeper.grown && child->row.objects <= keeper.holder->row.objects &&
                        (next.items_grown > 0 || !holder_is_item(child));
        *LIST_PUSH(&below) = next;
    }
    bool is_cycle = holder_form_of(keeper.holder) == FORM_GARBAGE;
    if (!has_better || is_cycle || (keeper.items_grown > 0 && !has_dominant))
        keep(search, keeper);
    else
        for (size_t i = 0; i < below.count; i++) descend(search, below.items[i], depth + 1);
    free(below.items);
}

static double expected_growth(const struct search *search) {
    const struct leak_part *lead = search->leak->parts.items;
    const struct trend *trend = &lead->growth.trend;
    double from = isnan(search->from) ? trend->from : search->from, rate = 0;
    for (size_t i = 0; i < search->leak->parts.count; i++) {
        const struct leak_part *part = &search->leak->parts.items[i];
        if (part->process == search->process)
            rate += resource_is_bytes(search->resource) ? part->bytes_per_second - part->overhead
                                                        : part->objects_per_second;
    }
    double to = fmin(search->to, fmax(trend->to, lead->growth.until));
    if (lead->cause == LEAK_ON_GPU || !lead->series || search->resource != RESOURCE_HOST || to > trend->to)
        return rate * (to - from);
    // The job's speed varies, so what the floor really rose by is nearer than the rate.
    double rise = series_low(lead->series, to, trend->to) - series_low(lead->series, from, trend->to);
    return rise > 0 ? rise * rate / trend->slope : rate * (to - from);
}

static struct keepers search_between(struct search search, bool is_measured) {
    double expected = is_measured ? expected_growth(&search) : NAN, grown = 0;
    search.found = (struct keepers){.seconds = search.to - search.from, .expected = expected, .was_read = true};
    search.least = fmax(resource_is_bytes(search.resource) ? 1 : LEAST_OBJECTS, MATTERS * expected);
    for (size_t i = 0; i < search.process->holders.count && !(expected <= 0); i++) {
        if (search.process->holders.items[i]->parent) continue;
        struct keeper keeper = measure(&search, search.process->holders.items[i]);
        if (keeper.grown < search.least) continue;
        grown += keeper.grown;
        descend(&search, keeper, 0);
    }
    if (grown < EXPLAINS * expected) search.found.count = 0;
    return search.found;
}

// A late read may come after the holder has gone, and an early one before the job had loaded its data.
static struct keepers search_reads(struct search search, bool is_measured) {
    const struct leak_part *lead = search.leak->parts.items;
    const struct series *reads = heap_reads(search.model, search.process);
    const struct trend *trend = &lead->growth.trend;
    size_t first = series_count_to(reads, trend->from);
    size_t end = series_count_to(reads, fmax(trend->to, lead->growth.until) + 3 * SLACK_SECONDS);
    struct keepers found = {0};
    if (end == first + 1 && first && reads->points.items[first - 1].time >= trend->from - SLACK_SECONDS) first--;
    for (size_t last = end; last > first && last + 2 > end && !found.count; last--) {
        search.to = reads->points.items[last - 1].time;
        search.from = last - 1 > first ? reads->points.items[first].time : NAN;
        search.middle = last - 2 > first ? reads->points.items[(first + last - 1) / 2].time : NAN;
        if (search.joins_sites || !isnan(search.from)) found = search_between(search, is_measured);
    }
    return found;
}

static enum resource resource_of(const struct leak_part *part) {
    switch (part->cause) {
    case LEAK_ON_GPU:
        return part->site && site_role(part->site) == ROLE_GPU_OBJECT ? RESOURCE_HANDLES : RESOURCE_GPU;
    case LEAK_PINNED:
        return RESOURCE_PINNED;
    case LEAK_SHARED_MEMORY:
        return RESOURCE_SHARED;
    case LEAK_DESCRIPTORS:
        return RESOURCE_DESCRIPTORS;
    case LEAK_THREADS:
    case LEAK_PROCESSES:
    case LEAK_COPY_ON_WRITE:
        return RESOURCE_COUNT;
    default:
        return RESOURCE_HOST;
    }
}

bool leak_may_have_holder(const struct leak_part *part) {
    return resource_of(part) != RESOURCE_COUNT;
}

struct keepers keepers_of(const struct model *model, const struct leak *leak) {
    const struct leak_part *lead = leak->parts.items;
    struct search search = {model, leak, lead->process, resource_of(lead), .skips_bounded = lead->is_beyond_limits};
    if (search.resource == RESOURCE_COUNT) return (struct keepers){0};
    bool is_in_graphs = lead->cause == LEAK_ON_GPU && lead->site && is_graph_pool(lead->site);
    search.joins_sites = lead->cause == LEAK_ON_GPU && lead->site && !lead->pool && !is_in_graphs;
    struct keepers found = search_reads(search, true);
    if (found.count || search.joins_sites || lead->cause == LEAK_PYTHON_OBJECTS || lead->cause == LEAK_RETENTION)
        return found;
    // What keeps the memory may be objects that do not show how much: graphs, images, an extension's tables.
    search.resource = is_in_graphs ? RESOURCE_HANDLES : RESOURCE_UNSIZED;
    struct keepers counted = search_reads(search, false);
    return counted.count ? counted : found;
}
