#include <math.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/units.h"
#include "rules/slow/slow.h"
#include "schema/names.h"
#include "verdict/merge/job.h"

struct merge *merge_new(struct verdict *merged) {
    struct merge *merge = xcalloc(1, sizeof *merge);
    merge->verdict = merged;
    return merge;
}

void merge_skip(struct merge *merge, const char *file, const char *why) {
    // The cause names the file, which the list does already.
    if (text_starts(why, file) && why[strlen(file)] == ' ')
        verdict_not_checked(merge->verdict, file, "it%s", why + strlen(file));
    else
        verdict_not_checked(merge->verdict, file, "%s", why);
}

// The worst; then the first to fail, the wait that shows what holds it up, or the fastest to grow.
static bool is_more_telling(const struct group *group, const struct finding *finding, struct observation observation) {
    if (!group->finding) return true;
    if (finding->severity != group->finding->severity) return finding->severity > group->finding->severity;
    if (is_failure(finding)) return observation.to < group->shown.to;
    if (is_collective(finding))
        return isnan(finding_number(group->finding, "holdup_pid")) && !isnan(finding_number(finding, "holdup_pid"));
    return observation.bytes_per_second > group->shown.bytes_per_second;
}

static void add_finding(struct merge *merge, const struct finding *finding, const task_set *tasks) {
    uint64_t key = hash_text(hash_text(place_key(finding->location.where), finding->id), finding->cause);
    key = hash_number(key, finding->severity == SEVERITY_NOTE); // a rank with a note must not be named in an alarm
    if (!map_get(&merge->group_places, key)) {
        (void)LIST_PUSH(&merge->groups);
        map_set(&merge->group_places, key, merge->groups.count);
    }
    struct group *group = &merge->groups.items[map_get(&merge->group_places, key) - 1];
    double started = merge->parts.items[merge->parts.count - 1].started;
    struct observation observation = {tasks->items[0], started + finding->from, started + finding->to,
                                      finding_number(finding, "bytes_per_second")};
    if (is_more_telling(group, finding, observation)) {
        if (group->finding) verdict_remove(merge->verdict, group->finding);
        group->finding = copy_finding(merge->verdict, finding);
        group->shown = observation;
    }
    for (size_t i = 0; i < tasks->count; i++) {
        observation.task = tasks->items[i];
        *LIST_PUSH(&group->observations) = observation;
    }
}

static void add_gap(struct merge *merge, const struct not_checked *text, size_t first_task) {
    struct arena *arena = &merge->verdict->arena;
    uint64_t key = hash_text(0, text->what);
    if (!map_get(&merge->gap_places, key)) {
        LIST_PUSH(&merge->gaps)->text =
            (struct not_checked){arena_strdup(arena, text->what), arena_strdup(arena, text->why)};
        map_set(&merge->gap_places, key, merge->gaps.count);
    }
    struct gap *gap = &merge->gaps.items[map_get(&merge->gap_places, key) - 1];
    for (size_t task = first_task; task < merge->tasks.count; task++) *LIST_PUSH(&gap->tasks) = task;
}

static double bytes_used(const struct ledger *ledger) {
    double used = 0;
    for (size_t i = 0; i < ledger->rows.count; i++)
        if (!text_is(ledger->rows.items[i].group, "free")) used += fmax(ledger->rows.items[i].bytes, 0);
    return used;
}

// The job's peaks are those of the recording with the fullest GPU.
static void add_peaks(struct merge *merge, const struct verdict *verdict) {
    double fullest = 0;
    for (size_t i = 0; i < verdict->peaks.count; i++)
        if (verdict->peaks.items[i]->device >= 0) fullest = fmax(fullest, bytes_used(verdict->peaks.items[i]));
    if (fullest <= merge->peak_bytes) return;
    merge->peak_bytes = fullest;
    merge->peak_part = merge->parts.count - 1;
    merge->verdict->peaks.count = 0;
    for (size_t i = 0; i < verdict->peaks.count; i++)
        *LIST_PUSH(&merge->verdict->peaks) = copy_ledger(merge->verdict, verdict->peaks.items[i]);
}

// The ranks of a job run the same loops, and are excused and alerted alike, so the first of each stands for all.
static bool is_first(struct merge *merge, const char *id, const char *words, uint64_t place) {
    uint64_t key = hash_text(hash_text(place, id), words);
    bool is_new = !map_get(&merge->listed, key);
    map_set(&merge->listed, key, 1);
    return is_new;
}

static void add_lists(struct merge *merge, const char *file, const struct verdict *verdict) {
    struct verdict *merged = merge->verdict;
    struct arena *arena = &merged->arena;
    if (!merged->clock || (!merged->steps.count && verdict->steps.count)) merged->clock = verdict->clock;
    for (size_t i = 0; i < verdict->steps.count; i++) {
        struct steps steps = verdict->steps.items[i];
        if (!is_first(merge, NULL, NULL, place_key(steps.location.where))) continue;
        steps.location = copy_location(merged, &steps.location);
        *LIST_PUSH(&merged->steps) = steps;
    }
    for (size_t i = 0; i < verdict->excused.count; i++) {
        struct excused excused = verdict->excused.items[i];
        if (!is_first(merge, excused.id, excused.why, place_key(excused.location.where))) continue;
        excused.what = verdict_text(merged, "in %s: %s", file, excused.what);
        excused.why = arena_strdup(arena, excused.why);
        excused.location = copy_location(merged, &excused.location);
        *LIST_PUSH(&merged->excused) = excused;
    }
    for (size_t i = 0; i < verdict->alerts.count; i++) {
        const struct alert_outcome *alert = &verdict->alerts.items[i];
        if (is_first(merge, alert->id, alert->withdrawn, (uint64_t)alert->line + 1))
            *LIST_PUSH(&merged->alerts) = (struct alert_outcome){arena_strdup(arena, alert->id),
                                                                 arena_strdup(arena, alert->cause),
                                                                 arena_strdup(arena, alert->summary),
                                                                 arena_strdup(arena, alert->file),
                                                                 alert->line,
                                                                 alert->time,
                                                                 arena_strdup(arena, alert->withdrawn)};
    }
}

void merge_add(struct merge *merge, const char *file, const struct model *model, const struct verdict *verdict) {
    struct verdict *merged = merge->verdict;
    double started = model_fact_number(model, 0, FACT_STARTED);
    *LIST_PUSH(&merge->parts) = (struct part){.file = arena_strdup(&merged->arena, file),
                                              .host = arena_strdup(&merged->arena, model_fact(model, 0, FACT_HOST)),
                                              .job_id = arena_strdup(&merged->arena, model_fact(model, 0, FACT_JOB_ID)),
                                              .started = started,
                                              .ended = started + model->duration};
    merged->first_recording = merge->parts.items[0].file;
    size_t first_task = merge->tasks.count;
    tasks_add(merge, model);

    task_set tasks = {0};
    for (size_t i = 0; i < verdict->findings.count; i++) {
        tasks_of_finding(merge, model, verdict->findings.items[i], &tasks);
        add_finding(merge, verdict->findings.items[i], &tasks);
    }
    free(tasks.items);
    for (size_t i = 0; i < verdict->not_checked.count; i++) add_gap(merge, &verdict->not_checked.items[i], first_task);
    for (size_t i = 0; i < verdict->checked.count; i++)
        verdict_say(merged, &merged->checked, "%s", verdict->checked.items[i]);
    // These sentences have figures in them, so every recording's differ: one recording's stand for all.
    for (size_t i = 0, known = merged->cleared.count; !known && i < verdict->cleared.count; i++)
        verdict_say(merged, &merged->cleared, "in %s: %s", file, verdict->cleared.items[i]);
    add_peaks(merge, verdict);
    copy_communicators(merged, verdict);
    add_lists(merge, file, verdict);
    for (size_t i = 0; i < verdict->paces.count; i++) {
        struct pace pace = copy_pace(merged, verdict->paces.items[i]);
        *LIST_PUSH(&merged->paces) = pace;
    }
}

// A recording holds its like processes in one finding, so only whole recordings are known to be free of it.
static void say_where_absent(struct merge *merge, const struct group *group) {
    bool *shows = xcalloc(merge->parts.count, sizeof *shows);
    for (size_t i = 0; i < group->observations.count; i++)
        shows[merge->tasks.items[group->observations.items[i].task].part] = true;
    task_set others = {0};
    for (size_t i = 0; i < merge->tasks.count; i++)
        if (!shows[merge->tasks.items[i].part]) *LIST_PUSH(&others) = i;
    if (others.count)
        verdict_say(merge->verdict, &group->finding->details, NOT_SEEN_IN "%s", label_tasks(merge, &others));
    free(others.items);
    free(shows);
}

static void describe_group(struct merge *merge, const struct group *group) {
    struct verdict *verdict = merge->verdict;
    struct finding *finding = group->finding;
    const char *file = merge->parts.items[merge->tasks.items[group->shown.task].part].file;
    task_set tasks = tasks_of_group(group);
    finding->ranks = label_ranks(merge, &tasks);
    finding->hosts = label_hosts(merge, &tasks);
    evidence_text(verdict, finding, "recording", file);
    verdict_say(verdict, &finding->notes, "these figures are from %s", file);
    if (!finding->ranks && tasks.count > 1)
        verdict_say(verdict, &finding->details, "seen in %s", label_tasks(merge, &tasks));
    free(tasks.items);

    double slowest = NAN, fastest = NAN;
    for (size_t i = 0; i < group->observations.count; i++) {
        slowest = fmin(slowest, group->observations.items[i].bytes_per_second);
        fastest = fmax(fastest, group->observations.items[i].bytes_per_second);
    }
    if (fastest > 2 * slowest && slowest > 0)
        verdict_say(verdict, &finding->details, "%s grows fastest, at %s/s; the slowest grows at %s/s",
                    label_task(merge, group->shown.task), bytes_text(fastest).text, bytes_text(slowest).text);
    if (finding->severity != SEVERITY_NOTE) say_where_absent(merge, group);
}

static bool is_one_job(struct merge *merge) {
    const char *what = "which rank failed first or is waited for", *id = NULL;
    for (size_t i = 0; i < merge->parts.count; i++) {
        const char *other = merge->parts.items[i].job_id;
        if (id && other && !text_is(id, other)) {
            verdict_not_checked(merge->verdict, what, "the recordings are of different jobs, among them %s and %s", id,
                                other);
            return false;
        }
        if (other) id = other;
    }
    const char *repeated = label_repeated_ranks(merge);
    if (repeated)
        verdict_not_checked(merge->verdict, what, "there is more than one recording of %s, so they are of several runs",
                            rank_words(merge, repeated));
    return !repeated;
}

// Where srun starts torchrun and no worker comes to life, the recording has srun's rank, which counts something else.
static void drop_outer_ranks(struct merge *merge) {
    int inner_size = 0;
    for (size_t i = 0; i < merge->tasks.count; i++)
        if (merge->tasks.items[i].process > 1) inner_size = merge->tasks.items[i].world_size;
    for (size_t i = 0; inner_size && i < merge->tasks.count; i++) {
        struct task *task = &merge->tasks.items[i];
        if (task->process > 1 || task->world_size == inner_size) continue;
        task->rank = -1;
        task->world_size = 0;
    }
}

static void list_gaps(struct merge *merge) {
    struct verdict *verdict = merge->verdict;
    const char *missing = label_missing_ranks(merge);
    if (missing) verdict_not_checked(verdict, rank_words(merge, missing), "missing from the recordings that were read");
    for (size_t i = 0; i < merge->gaps.count; i++) {
        const struct gap *gap = &merge->gaps.items[i];
        const char *what = gap->text.what;
        if (gap->tasks.count < merge->tasks.count)
            what = verdict_text(verdict, "%s, in %s", what, label_tasks(merge, &gap->tasks));
        verdict_not_checked(verdict, what, "%s", gap->text.why);
    }
}

// Goes before the other things that were checked.
static void say_what_was_read(struct merge *merge) {
    struct verdict *verdict = merge->verdict;
    task_set all = {0};
    for (size_t i = 0; i < merge->tasks.count; i++) *LIST_PUSH(&all) = i;
    const char *ranks = label_ranks(merge, &all), *hosts = label_hosts(merge, &all);
    free(all.items);
    struct buffer text = {0};
    buffer_printf(&text, "%s recording%s", count_text((double)merge->parts.count).text,
                  merge->parts.count == 1 ? "" : "s");
    if (ranks) buffer_printf(&text, " of %s", rank_words(merge, ranks));
    if (hosts) buffer_printf(&text, " (on %s)", hosts);
    if (verdict->peaks.count)
        buffer_printf(&text, " with the highest peak in %s", merge->parts.items[merge->peak_part].file);
    text_list *checked = &verdict->checked;
    (void)LIST_PUSH(checked);
    for (size_t i = checked->count - 1; i; i--) checked->items[i] = checked->items[i - 1];
    checked->items[0] = arena_strdup(&verdict->arena, text.data);
    buffer_free(&text);
}

// verdict_sort keeps this order within a severity.
static void put_leaders_first(struct merge *merge) {
    merge->verdict->findings.count = 0;
    for (int leaders = 1; leaders >= 0; leaders--) {
        for (size_t i = 0; i < merge->groups.count; i++) {
            const struct group *group = &merge->groups.items[i];
            if (group->finding && group->leads == leaders) *LIST_PUSH(&merge->verdict->findings) = group->finding;
        }
    }
}

// Only recordings that know their ranks are known to be of processes that wait for each other.
static void compare_paces(struct merge *merge) {
    struct verdict *verdict = merge->verdict;
    for (size_t i = 0; i < verdict->paces.count; i++)
        if (isnan(verdict->paces.items[i].rank)) return;
    struct finding *found = merge->parts.count > 1 && !verdict_has(verdict, TRAIT_SLOW)
                                ? find_straggler(verdict, SLOW_LEAST_SECONDS)
                                : NULL;
    if (!found) return;
    found->ranks = verdict_text(verdict, "%.0f", finding_number(found, "rank"));
    for (size_t i = 0; i < merge->tasks.count; i++)
        if (merge->tasks.items[i].rank == finding_number(found, "rank"))
            found->hosts = merge->parts.items[merge->tasks.items[i].part].host;
    for (size_t i = 0; i < verdict->findings.count && found->severity != SEVERITY_NOTE; i++)
        if (finding_is(verdict->findings.items[i], TRAIT_IDLE_GPU) &&
            verdict->findings.items[i]->severity != SEVERITY_NOTE)
            verdict_demote(verdict, verdict->findings.items[i], "it follows from the slow finding");
}

void merge_finish(struct merge *merge) {
    drop_outer_ranks(merge);
    for (size_t i = 0; i < merge->groups.count; i++) describe_group(merge, &merge->groups.items[i]);
    list_gaps(merge);
    say_what_was_read(merge);
    bool is_one = is_one_job(merge);
    if (is_one) blame_ranks(merge);
    put_leaders_first(merge);
    if (is_one) compare_paces(merge);
    verdict_sort(merge->verdict);

    for (size_t i = 0; i < merge->groups.count; i++) free(merge->groups.items[i].observations.items);
    for (size_t i = 0; i < merge->gaps.count; i++) free(merge->gaps.items[i].tasks.items);
    free(merge->parts.items);
    free(merge->tasks.items);
    free(merge->groups.items);
    free(merge->gaps.items);
    map_free(&merge->group_places);
    map_free(&merge->gap_places);
    map_free(&merge->listed);
    free(merge);
}
