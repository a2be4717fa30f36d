// One rank's trouble soon becomes every rank's: the rest wait for it, then time out or are ended. This names the one.
#include <math.h>
#include <stdlib.h>

#include "analysis/endings.h"
#include "base/units.h"
#include "rules/stalled/collectives.h"
#include "verdict/merge/job.h"

static const double CLOCK_DOUBT = 0.2; // seconds: a tick, and what hosts' clocks usually differ by

static bool is_collective_wait(const struct group *group) {
    return group->finding && is_collective(group->finding);
}

static bool ended_badly(const struct task *task) {
    return !task->was_stopped && !isnan(task->ended) && is_own_failure(task->exit_code, task->signal);
}

static const char *ending_of(const struct merge *merge, const struct task *task) {
    if (task->signal) return verdict_text(merge->verdict, "was killed by signal %d", task->signal);
    return task->exit_code < 0 ? "ended" : verdict_text(merge->verdict, "exited with status %d", task->exit_code);
}

// For each task, when it failed, or NAN. Release it with free.
static double *failure_times(const struct merge *merge) {
    double *times = xcalloc(merge->tasks.count, sizeof *times);
    for (size_t i = 0; i < merge->tasks.count; i++)
        times[i] = ended_badly(&merge->tasks.items[i]) ? merge->tasks.items[i].ended : NAN;
    for (size_t i = 0; i < merge->groups.count; i++) {
        const struct group *group = &merge->groups.items[i];
        for (size_t j = 0; group->finding && is_failure(group->finding) && j < group->observations.count; j++) {
            const struct observation *observation = &group->observations.items[j];
            times[observation->task] = fmin(times[observation->task], observation->to);
        }
    }
    return times;
}

static bool is_seen_in(const struct group *group, size_t task) {
    for (size_t i = 0; i < group->observations.count; i++)
        if (group->observations.items[i].task == task) return true;
    return false;
}

// A bare exit status is no finding in one recording, but among many it is worth pointing to.
static struct group *add_exit_note(struct merge *merge, const task_set *tasks) {
    struct verdict *verdict = merge->verdict;
    struct finding *finding = verdict_add(verdict, "crash", "unknown", SEVERITY_NOTE);
    size_t task = tasks->items[0];
    if (tasks->count == 1) {
        finding->summary =
            verdict_text(verdict, "%s %s", label_task(merge, task), ending_of(merge, &merge->tasks.items[task]));
        finding->fix = "read its own output first: any errors of the others may only follow from it";
    } else {
        finding->summary = verdict_text(verdict, "%s failed, none of them clearly first", label_tasks(merge, tasks));
        finding->fix = "read their own output, which says why";
    }
    finding->ranks = label_ranks(merge, tasks);
    finding->hosts = label_hosts(merge, tasks);
    struct group *group = LIST_PUSH(&merge->groups);
    *group = (struct group){.finding = finding};
    return group;
}

// "Connection closed by peer" on 63 ranks becomes one further location of what killed the peer.
static void fold_lost_peers(struct merge *merge, struct group *cause) {
    for (struct group *group = merge->groups.items; group < merge->groups.items + merge->groups.count; group++) {
        if (group == cause || !group->finding || !finding_is(group->finding, TRAIT_LOST_PEER)) continue;
        task_set tasks = tasks_of_group(group);
        struct location *location = LIST_PUSH(&cause->finding->related);
        *location = group->finding->location;
        location->label = verdict_text(merge->verdict, "%s then failed for want of it", label_tasks(merge, &tasks));
        if (group->finding->severity > cause->finding->severity) cause->finding->severity = group->finding->severity;
        group->finding = NULL;
        free(tasks.items);
    }
}

static void name_first_failure(struct merge *merge, size_t first, double time, double lead) {
    struct verdict *verdict = merge->verdict;
    const char *who = label_task(merge, first);
    struct group *cause = NULL;
    for (size_t at = 0; at < merge->groups.count; at++) {
        struct group *group = &merge->groups.items[at];
        if (!group->finding || !is_failure(group->finding)) continue;
        if (!cause && is_seen_in(group, first))
            cause = group;
        else if (!is_seen_in(group, first) && group->shown.to > time)
            verdict_say(verdict, &group->finding->notes, "this came %s after %s failed, and may follow from that",
                        seconds_text(group->shown.to - time).text, who);
    }
    if (!cause) cause = add_exit_note(merge, &(task_set){&first, 1, 1});
    cause->leads = true;
    fold_lost_peers(merge, cause);
    evidence_number(cause->finding, "failed_first_rank", merge->tasks.items[first].rank);
    if (lead <= CLOCK_DOUBT) return;
    if (isnan(lead))
        verdict_say(verdict, &cause->finding->details, "%s failed first, and others then stopped", who);
    else
        verdict_say(verdict, &cause->finding->details, "%s failed first, %s before any other", who,
                    seconds_text(lead).text);
}

// Where no rank stands out, the verdict still says that the job failed.
static void note_bad_exits(struct merge *merge) {
    task_set failed = {0};
    for (size_t i = 0; i < merge->tasks.count; i++)
        if (ended_badly(&merge->tasks.items[i])) *LIST_PUSH(&failed) = i;
    bool explained = false;
    for (size_t i = 0; i < merge->groups.count; i++)
        explained |= merge->groups.items[i].finding && merge->groups.items[i].finding->severity == SEVERITY_ERROR;
    if (failed.count && !explained) add_exit_note(merge, &failed);
    free(failed.items);
}

// A rank that only lost its peer did not fail first, whatever the clocks say. True if others failed as well.
static bool discount_lost_peers(const struct merge *merge, double *times) {
    task_set lost = {0};
    size_t failed = 0;
    for (size_t i = 0; i < merge->tasks.count; i++) {
        bool has_lost_peer = false;
        for (const struct group *group = merge->groups.items;
             group && group < merge->groups.items + merge->groups.count; group++)
            has_lost_peer |= finding_is(group->finding, TRAIT_LOST_PEER) && is_seen_in(group, i);
        if (has_lost_peer) *LIST_PUSH(&lost) = i;
        failed += !has_lost_peer && !isnan(times[i]);
    }
    for (size_t i = 0; failed && i < lost.count; i++) times[lost.items[i]] = NAN;
    free(lost.items);
    return failed && lost.count;
}

static void blame_first_failure(struct merge *merge) {
    double *times = failure_times(merge), next_failure = NAN, first_stop = NAN;
    bool has_victims = discount_lost_peers(merge, times);
    size_t first = 0;
    for (size_t i = 1; i < merge->tasks.count; i++)
        if (times[i] < times[first] || isnan(times[first])) first = i;
    for (size_t i = 0; i < merge->tasks.count; i++) {
        const struct task *task = &merge->tasks.items[i];
        if (i == first) continue;
        next_failure = fmin(next_failure, times[i]);
        if (isnan(times[i]) && (task->was_stopped || task->signal)) first_stop = fmin(first_stop, task->ended);
    }
    // A launcher stops the others at once, so only another failure leaves doubt.
    double lead = next_failure - times[first];
    bool leads = isnan(next_failure) ? first_stop >= times[first] : lead > CLOCK_DOUBT;
    if (has_victims || (leads && merge->tasks.items[first].rank >= 0 && !(first_stop < times[first] - CLOCK_DOUBT)))
        name_first_failure(merge, first, times[first], lead);
    else
        note_bad_exits(merge);
    free(times);
}

struct collective_wait {
    struct group *group; // the line at which most ranks wait
    double to;           // when the first of them stopped waiting
    task_set absent;     // the ranks that wait in no collective
};

static struct collective_wait find_wait(struct merge *merge) {
    struct collective_wait wait = {.to = NAN};
    bool *waits = xcalloc(merge->tasks.count, sizeof *waits);
    for (size_t at = 0; at < merge->groups.count; at++) {
        struct group *group = &merge->groups.items[at];
        if (!is_collective_wait(group)) continue;
        if (!wait.group || group->observations.count > wait.group->observations.count) wait.group = group;
        for (size_t i = 0; i < group->observations.count; i++) waits[group->observations.items[i].task] = true;
    }
    for (size_t i = 0; wait.group && i < wait.group->observations.count; i++)
        wait.to = fmin(wait.to, wait.group->observations.items[i].to);
    for (size_t i = 0; wait.group && i < merge->tasks.count; i++)
        if (!waits[i] && merge->tasks.items[i].rank >= 0) *LIST_PUSH(&wait.absent) = i;
    free(waits);
    return wait;
}

// Was an absent rank stuck, or dead, while the others waited?
static bool explains_wait(const struct group *group, const struct collective_wait *wait) {
    if (!group->finding || is_collective_wait(group) || group->finding->severity == SEVERITY_NOTE) return false;
    bool is_stall = finding_is(group->finding, TRAIT_STALL);
    if (!is_stall && !is_failure(group->finding)) return false;
    if (is_stall ? group->shown.from > wait->to || group->shown.to < wait->group->shown.from
                 : group->shown.to > wait->to)
        return false;
    for (size_t i = 0; i < wait->absent.count; i++)
        if (is_seen_in(group, wait->absent.items[i])) return true;
    return false;
}

// One finding per cause: the wait becomes a further location of what it waits for.
static void fold_wait(struct merge *merge, const struct collective_wait *wait, struct group *cause) {
    struct finding *waiting = wait->group->finding;
    task_set waiters = tasks_of_group(wait->group);
    const char *who = label_tasks(merge, &waiters);
    struct location *location = LIST_PUSH(&cause->finding->related);
    *location = waiting->location;
    location->label = verdict_text(merge->verdict, "waited for by %s", who);
    verdict_say(merge->verdict, &cause->finding->details, "meanwhile %s waited in a collective for %s", who,
                seconds_text(wait->group->shown.to - wait->group->shown.from).text);
    evidence_text(merge->verdict, cause->finding, "waiting_ranks", waiting->ranks);
    if (waiting->severity > cause->finding->severity) cause->finding->severity = waiting->severity;
    cause->leads = true;
    wait->group->finding = NULL;
    free(waiters.items);
}

static void name_absent(struct merge *merge, const struct collective_wait *wait) {
    struct verdict *verdict = merge->verdict;
    struct finding *finding = wait->group->finding;
    size_t first = wait->absent.items[0];
    const struct task *task = &merge->tasks.items[first];
    const char *why = "did not come to it";
    if (wait->absent.count == 1 && task->ended < wait->to) why = ending_of(merge, task);
    if (wait->absent.count == 1 && isnan(task->ended) && merge->parts.items[task->part].ended < wait->to - 2)
        why = "is lost: its recording stops early";
    const char *who = wait->absent.count == 1 ? label_task(merge, first) : label_tasks(merge, &wait->absent);
    verdict_say(verdict, &finding->details, "the collective waits for %s, which %s", who, why);
    evidence_text(verdict, finding, "waits_for_ranks", label_ranks(merge, &wait->absent));
}

// Every rank is in a collective, but not in the same one.
static void name_strays(struct merge *merge, const struct collective_wait *wait) {
    for (size_t at = 0; at < merge->groups.count; at++) {
        struct group *group = &merge->groups.items[at];
        if (!is_collective_wait(group) || group->observations.count >= wait->group->observations.count) continue;
        verdict_say(merge->verdict, &group->finding->details,
                    "most ranks wait at another line, so this one may call its collectives in another order");
        fold_wait(merge, wait, group);
        return;
    }
}

// Once the calls are compared, it no longer matters where each rank came to wait.
static void drop_other_waits(struct merge *merge, struct group *kept) {
    for (struct group *group = merge->groups.items; group < merge->groups.items + merge->groups.count; group++) {
        if (!is_collective_wait(group) || group == kept) continue;
        for (size_t i = 0; i < group->observations.count; i++)
            *LIST_PUSH(&kept->observations) = group->observations.items[i];
        group->finding = NULL;
    }
    task_set tasks = tasks_of_group(kept);
    text_list *details = &kept->finding->details;
    kept->leads = true;
    kept->finding->ranks = label_ranks(merge, &tasks);
    kept->finding->hosts = label_hosts(merge, &tasks);
    for (size_t i = details->count; i-- > 0;)
        if (text_starts(details->items[i], NOT_SEEN_IN)) LIST_REMOVE(details, i);
    free(tasks.items);
}

static void blame_wait(struct merge *merge) {
    struct collective_wait wait = find_wait(merge);
    if (!wait.group) return;
    struct group *cause = NULL;
    for (size_t i = 0; i < merge->groups.count; i++)
        if (explains_wait(&merge->groups.items[i], &wait) && (!cause || merge->groups.items[i].leads))
            cause = &merge->groups.items[i];
    const char *missing = label_missing_ranks(merge);
    struct finding *told = cause ? cause->finding : wait.group->finding;
    bool calls_differ = merge->parts.count > 1 && explain_collectives(merge->verdict, told);
    bool calls_explain = finding_text(told, "waits_for_ranks") || finding_number(told, "calls_agree") > 0;
    if (calls_differ || (calls_explain && !cause))
        drop_other_waits(merge, wait.group);
    else if (cause)
        fold_wait(merge, &wait, cause);
    else if (wait.absent.count)
        name_absent(merge, &wait);
    else if (missing)
        verdict_say(merge->verdict, &wait.group->finding->details,
                    "every recorded rank waits, perhaps for %s, of which there is no recording",
                    rank_words(merge, missing));
    else
        name_strays(merge, &wait);
    free(wait.absent.items);
}

void blame_ranks(struct merge *merge) {
    if (merge->tasks.count) blame_first_failure(merge);
    blame_wait(merge);
}
