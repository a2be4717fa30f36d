#include "report/figures/sites.h"

#include <math.h>
#include <stdlib.h>

#include "base/map.h"
#include "base/strings.h"
#include "report/figures/curve.h"
#include "report/figures/job.h"
#include "schema/names_jax.h"

enum site_memory site_memory(const struct site *site) {
    static const enum site_memory BY_ROLE[] = {
        [ROLE_NONE] = MEMORY_NONE,        [ROLE_GPU_MEMORY] = MEMORY_GPU, [ROLE_IN_POOL] = MEMORY_IN_POOL,
        [ROLE_GPU_OBJECT] = MEMORY_NONE,  [ROLE_GRAPHICS] = MEMORY_GPU,   [ROLE_HOST_BLOCKS] = MEMORY_HOST,
        [ROLE_HOST_MEMORY] = MEMORY_HOST, [ROLE_GPU_CACHE] = MEMORY_GPU};
    enum site_memory memory = site_role(site) == ROLE_GRAPHICS && !site->bytes ? MEMORY_NONE : BY_ROLE[site_role(site)];
    bool feeds_pool = text_is(site->row.pool, "pytorch") || text_is(site->row.pool, JAX_POOL);
    return memory == MEMORY_GPU && feeds_pool ? MEMORY_POOL : memory;
}

// A GPU leak names the kind in its evidence. On the host the cause holds it, as "native-heap" does "heap".
static bool is_of_kind(const struct finding *leak, const struct site *site) {
    const char *kind = finding_text(leak, "kind"), *cause = finding_text(leak, "leak_cause");
    if (kind) return text_is(kind, site_kind_name(site->row.kind));
    return text_has(cause ? cause : leak->cause, site_kind_name(site->row.kind));
}

// A leak whose line is fitted to the whole process's memory names its site only by place and kind.
static bool is_blamed(const struct verdict *verdict, const struct site *site, const struct frame *where) {
    for (size_t i = 0; i < verdict->findings.count; i++) {
        const struct finding *finding = verdict->findings.items[i];
        if (finding->severity == SEVERITY_NOTE || !finding->fit.metric) continue;
        if (finding->fit.site == site->row.id) return true;
        if (frames_share_line(finding->location.where, where) && is_of_kind(finding, site)) return true;
    }
    return false;
}

static int descending(double one, double other) {
    one = isnan(one) ? -INFINITY : one;
    other = isnan(other) ? -INFINITY : other;
    return (one < other) - (one > other);
}

static int by_size(const void *first, const void *second) {
    const struct site_group *one = first, *other = second;
    int order = descending(one->is_blamed, other->is_blamed);
    if (!order) order = descending(one->peak_bytes, other->peak_bytes);
    if (!order) order = descending(one->peak_count, other->peak_count);
    return order ? order : one->sites.items[0]->row.id - other->sites.items[0]->row.id;
}

static int by_growth(const void *first, const void *second) {
    const struct site_group *one = first, *other = second;
    bool grows = one->trend.shape == TREND_GROWING;
    int order = descending(one->is_blamed, other->is_blamed);
    if (!order) order = descending(grows, other->trend.shape == TREND_GROWING);
    if (!order) order = descending(one->peak_bytes > 0, other->peak_bytes > 0);
    if (!order && grows) order = descending(one->trend.growth, other->trend.growth);
    return order ? order : by_size(first, second);
}

site_groups site_groups_of(const struct model *model, const struct verdict *verdict, int device) {
    site_groups groups = {0};
    struct map positions = {0};
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        for (size_t j = 0; j < process->sites.count; j++) {
            const struct site *site = process->sites.items[j];
            if ((device != ANY_DEVICE && site->row.device != device) || !(site->bytes || site->count)) continue;
            const struct frame *where = stack_where(model_stack(model, site->row.stack));
            uint64_t key = hash_number(hash_number(frame_line_key(where), site->row.kind), site_memory(site));
            if (!groups.count || !map_get(&positions, key)) {
                *LIST_PUSH(&groups) = (struct site_group){.kind = site->row.kind,
                                                          .memory = site_memory(site),
                                                          .where = where,
                                                          .peak_bytes = NAN,
                                                          .peak_count = NAN};
                map_set(&positions, key, groups.count);
            }
            struct site_group *group = &groups.items[map_get(&positions, key) - 1];
            *LIST_PUSH(&group->sites) = site;
            group->is_blamed |= is_blamed(verdict, site, where);
            group->peak_bytes = add_known(group->peak_bytes, series_high(site->bytes, 0, model->duration));
            group->peak_count = add_known(group->peak_count, series_high(site->count, 0, model->duration));
        }
    }
    map_free(&positions);
    if (groups.count) qsort(groups.items, groups.count, sizeof *groups.items, by_size);
    return groups;
}

void site_groups_rank(site_groups *groups, const struct model *model) {
    for (size_t i = 0; i < groups->count; i++) {
        struct site_group *group = &groups->items[i];
        struct series_total total = {0};
        struct trend_window life = {.from = INFINITY};
        for (size_t j = 0; j < group->sites.count; j++) {
            const struct site *site = group->sites.items[j];
            const struct process *process = model_process(model, site->row.process);
            total_add(&total, group->peak_bytes > 0 ? site->bytes : site->count, process);
            life.from = fmin(life.from, fmax(process->row.started, 0));
            life.to = fmax(life.to, process_end(model, process));
        }
        group->live = total_finish(&total);
        group->trend = trend_fit(&group->live, life);
    }
    if (groups->count) qsort(groups->items, groups->count, sizeof *groups->items, by_growth);
}

void site_groups_free(site_groups *groups) {
    for (size_t i = 0; i < groups->count; i++) {
        free(groups->items[i].sites.items);
        free(groups->items[i].live.points.items);
    }
    free(groups->items);
    *groups = (site_groups){0};
}

static bool is_same_but_for_spaces(const char *one, const char *other) {
    for (;; one++, other++) {
        one += strspn(one, " \t\r\n");
        other += strspn(other, " \t\r\n");
        if (!*one || *one != *other) return *one == *other;
    }
}

bool is_same_code(const struct frame *one, const struct frame *other) {
    if (!one || !other) return one == other;
    bool is_same_function = text_is(one->function, other->function);
    bool is_same_file =
        text_is(path_name(one->file ? one->file : one->module), path_name(other->file ? other->file : other->module));
    if (one->source && other->source)
        return is_same_but_for_spaces(one->source, other->source) && (is_same_function || is_same_file);
    return is_same_file && is_same_function &&
           (one->function || (one->line == other->line && one->offset == other->offset));
}
