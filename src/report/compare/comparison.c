#include "report/compare/comparison.h"

#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "report/environment.h"
#include "report/figures/sites.h"

enum { MOST_SITE_CHANGES = 12, MANY_OBJECTS = 32 };

static const struct {
    const char *name, *sentence;
} OUTCOMES[] = {
    [OUTCOME_HEALTHY] = {"healthy", "neither run has a problem"},
    [OUTCOME_FIXED] = {"fixed", "the fix worked"},
    [OUTCOME_IMPROVED] = {"improved", "better, but not fixed"},
    [OUTCOME_UNCHANGED] = {"unchanged", "not fixed"},
    [OUTCOME_INCONCLUSIVE] = {"inconclusive", "these runs cannot tell whether the fix worked"},
    [OUTCOME_WORSE] = {"worse", "something got worse"},
};

const char *outcome_name(enum outcome outcome) {
    return OUTCOMES[outcome].name;
}

const char *outcome_sentence(enum outcome outcome) {
    return OUTCOMES[outcome].sentence;
}

// Small sites come and go by chance, as the heap is sampled.
static bool matters(const struct site_group *group, const struct job_figures *figures) {
    if (group->is_blamed) return true;
    if (!group->where || group->memory == MEMORY_POOL) return false;
    if (group->memory == MEMORY_NONE) return group->peak_count >= MANY_OBJECTS;
    return group->peak_bytes >=
           fmax(MIB, group->memory == MEMORY_HOST ? figures->host_peak / 10 : figures->gpu_peak / 100);
}

// Of several groups with the same code, one that grows is preferred; they are ranked so.
static const struct site_group *find_group(const site_groups *groups, const struct site_group *wanted) {
    for (size_t i = 0; i < groups->count; i++) {
        const struct site_group *group = &groups->items[i];
        if (group->kind == wanted->kind && is_same_code(group->where, wanted->where)) return group;
    }
    return NULL;
}

static bool grows(const struct site_group *group) {
    return group->trend.shape == TREND_GROWING;
}

static void add_site(struct compared_run *after, struct compared_run *owner, const char *how,
                     const struct site_group *group) {
    if (after->sites.count == MOST_SITE_CHANGES) return;
    const char *place = group->where ? phrase_frame(&owner->phrases, group->where) : "";
    *LIST_PUSH(&after->sites) =
        (struct change){how, site_kind_plural(group->kind), group->where, place, group->peak_bytes, NULL};
}

static void compare_sites(struct compared_run *before, const site_groups *old, struct compared_run *after) {
    site_groups new = site_groups_of(after->model, after->verdict, ANY_DEVICE);
    site_groups_rank(&new, after->model);
    for (size_t i = 0; i < old->count; i++) {
        const struct site_group *group = &old->items[i];
        if (!matters(group, &before->figures)) continue;
        const struct site_group *match = find_group(&new, group);
        if (!match)
            add_site(after, before, "vanished", group);
        else if (grows(group) && !grows(match) && match->trend.shape != TREND_TOO_SHORT)
            add_site(after, after, "stopped growing", match);
    }
    for (size_t i = 0; i < new.count; i++) {
        const struct site_group *group = &new.items[i];
        if (!matters(group, &after->figures)) continue;
        const struct site_group *match = find_group(old, group);
        if (!match)
            add_site(after, after, "appeared", group);
        else if (grows(group) && !grows(match) && match->trend.shape != TREND_TOO_SHORT)
            add_site(after, after, "started growing", group);
    }
    site_groups_free(&new);
}

static void compare_settings(const setting_list *old, struct compared_run *after) {
    setting_list new = environment_of(&after->phrases, after->model);
    for (size_t i = 0; i < old->count + new.count; i++) {
        const struct setting *setting = i < old->count ? &old->items[i] : &new.items[i - old->count];
        struct setting_change change = {setting->name, setting_value(old, setting->name),
                                        setting_value(&new, setting->name), setting->names_hosts};
        bool differs = i < old->count ? !change.after || !text_is(change.before, change.after) : !change.before;
        if (differs && !setting->is_incidental) *LIST_PUSH(&after->settings) = change;
    }
    free(new.items);
}

void comparison_make(struct compared_run *runs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        runs[i].phrases = phrases_for(runs[i].model);
        runs[i].figures = job_figures(runs[i].model, runs[i].verdict);
    }
    site_groups sites = site_groups_of(runs->model, runs->verdict, ANY_DEVICE);
    site_groups_rank(&sites, runs->model);
    setting_list settings = environment_of(&runs->phrases, runs->model);
    for (size_t i = 1; i < count; i++) {
        judge_fix(runs, &runs[i]);
        compare_speed(runs, &runs[i]);
        compare_sites(runs, &sites, &runs[i]);
        compare_settings(&settings, &runs[i]);
    }
    free(settings.items);
    site_groups_free(&sites);
}

void comparison_free(struct compared_run *runs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        free(runs[i].reasons.items);
        free(runs[i].findings.items);
        free(runs[i].sites.items);
        free(runs[i].settings.items);
        phrases_free(&runs[i].phrases);
    }
}
