// Ranks that keep step with each other all take as long as the slowest. That one is the one that waits least.
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "rules/slow/slow.h"

// Shares of the time by which the others wait more than it: overall, and in each third.
static const double LEAST_EXCESS = 0.25, LEAST_THROUGHOUT = 0.12;
static const double MOST_TOLD = 0.95; // sampling cannot tell a smaller rest
static const double IN_STEP = 0.03, LEAST_STEPS = 8, SAMPLES_PER_SECOND = 5, DEVIATIONS = 4;

static bool keep_step(const struct pace *one, const struct pace *other) {
    return fabs(one->steps - other->steps) <= 2 + IN_STEP * one->steps &&
           fabs(one->step_seconds / other->step_seconds - 1) <= 2 * IN_STEP + 2 / one->steps && one->location.where &&
           other->location.where && one->location.where->line == other->location.where->line &&
           text_is(path_name(one->location.where->file), path_name(other->location.where->file));
}

static double waiting_share(const struct pace *pace) {
    return (pace->waiting[0] + pace->waiting[1] + pace->waiting[2]) / 3;
}

// The share of a rank's time at one of another's lines.
static double share_at(const struct pace *pace, const struct time_share *line) {
    for (size_t i = 0; i < pace->line_count; i++) {
        const struct frame *where = pace->lines[i].location.where;
        if (pace->lines[i].phase == line->phase && where->line == line->location.where->line &&
            text_is(path_name(where->file), path_name(line->location.where->file)))
            return pace->lines[i].share;
    }
    return 0;
}

static int least_waiting_first(const void *left, const void *right) {
    double a = waiting_share(*(const struct pace *const *)left), b = waiting_share(*(const struct pace *const *)right);
    return (a > b) - (a < b);
}

static const char *name_of(struct verdict *verdict, const struct pace *pace) {
    if (!isnan(pace->rank)) return verdict_text(verdict, "rank %.0f", pace->rank);
    return verdict_text(verdict, "%s (pid %d)", or_empty(pace->location.process_name), pace->location.pid);
}

static struct finding *report(struct verdict *verdict, const struct pace *slow, const struct pace *usual,
                              size_t ranks) {
    double excess = waiting_share(usual) - waiting_share(slow), most = 0;
    const struct time_share *line = NULL;
    for (size_t i = 0; i < slow->line_count; i++) {
        double extra = slow->lines[i].share - share_at(usual, &slow->lines[i]);
        if (extra > most) most = extra, line = &slow->lines[i];
    }
    struct finding *finding = verdict_add(verdict, SLOW_RULE.id, "straggler", SEVERITY_WARNING);
    const char *name = name_of(verdict, slow);
    finding->traits = TRAIT_SLOW;
    finding->location = line ? line->location : slow->location;
    finding->from = slow->from, finding->to = slow->to;
    finding->summary = verdict_text(verdict, "%s is slower than the others, which wait for it in every step", name);
    finding->fix =
        verdict_text(verdict,
                     "find why this line takes longer in %s: give the ranks equal work and equal inputs, and check "
                     "that its CPUs and its disk are as fast and as free as the others'",
                     name);
    evidence_number(finding, "rank", slow->rank);
    evidence_number(finding, "ranks_in_step", (double)ranks);
    evidence_number(finding, "waiting_share", excess);
    evidence_number(finding, "step_seconds", slow->step_seconds);
    evidence_number(finding, "best_speedup", 1 / (1 - fmin(excess, MOST_TOLD)));
    verdict_say(verdict, &finding->details,
                "of %zu ranks in step, it waits for %.0f%% of the time and a usual one for %.0f%%", ranks,
                100 * waiting_share(slow), 100 * waiting_share(usual));
    if (line)
        verdict_say(verdict, &finding->details, "this line takes %s of its step of %s, against %s in %s",
                    duration_text(line->share * slow->step_seconds).text, duration_text(slow->step_seconds).text,
                    share_at(usual, line) > 0 ? duration_text(share_at(usual, line) * usual->step_seconds).text
                                              : "next to nothing",
                    name_of(verdict, usual));
    verdict_say(verdict, &finding->details, "at the others' speed, steps could be about %.2g times as fast",
                finding_number(finding, "best_speedup"));
    if (usual->gpu_busy > 0.5)
        verdict_say(verdict, &finding->notes,
                    "a GPU that waits in a collective counts as busy, so utilisation does not show this");
    if (usual->line_count) {
        *LIST_PUSH(&finding->related) = usual->lines[0].location;
        finding->related.items[0].label = "where another rank spends most of its time";
    }
    if (!slow->is_in_group && !usual->is_in_group) {
        finding->summary = verdict_text(verdict, "%s waits less than other processes that keep the same pace", name);
        verdict_demote(verdict, finding, "no collective was seen, so they may not be waiting for each other");
    } else if (slow->has_gap || slow->usual_step_seconds < slow->step_seconds * (1 - 0.7 * excess)) {
        finding->summary = verdict_text(verdict, "the other ranks wait for %s now and then", name);
        finding->fix = "none is needed if it is meant to; otherwise do this less often, or in the background";
        verdict_demote(verdict, finding,
                       "most steps are not slowed, as when one rank evaluates or writes files for all");
    }
    return finding;
}

// The first rank often has work of its own, and the last may have started late.
static const struct pace *most_typical(const struct verdict *verdict) {
    const struct pace *first = verdict->paces.items, *last = first + verdict->paces.count - 1;
    int lead = 0;
    for (const struct pace *pace = first; pace <= last; pace++) lead += keep_step(first, pace) - keep_step(last, pace);
    return lead >= 0 ? first : last;
}

struct finding *find_straggler(struct verdict *verdict, double least_seconds) {
    if (!verdict->paces.count) return NULL;
    const struct pace *typical = most_typical(verdict);
    LIST(const struct pace *) ranks = {0};
    for (size_t i = 0; i < verdict->paces.count; i++) {
        const struct pace *pace = &verdict->paces.items[i];
        if (pace->to - pace->from >= least_seconds && pace->steps >= LEAST_STEPS && !isnan(waiting_share(pace)) &&
            keep_step(typical, pace))
            *LIST_PUSH(&ranks) = pace;
    }
    struct finding *finding = NULL;
    if (ranks.count > 1) {
        verdict_say(verdict, &verdict->checked, "slow ranks");
        qsort((void *)ranks.items, ranks.count, sizeof *ranks.items, least_waiting_first);
        // Up to half of the ranks may be slow, such as those of one host.
        const struct pace *slow = ranks.items[0], *usual = ranks.items[ranks.count / 2];
        double noise = sqrt(0.5 / (SAMPLES_PER_SECOND * (slow->to - slow->from)));
        bool is_slower = waiting_share(usual) - waiting_share(slow) >= fmax(LEAST_EXCESS, DEVIATIONS * noise);
        for (size_t i = 0; i < COUNT_OF(slow->waiting); i++)
            is_slower &= usual->waiting[i] - slow->waiting[i] >= LEAST_THROUGHOUT;
        if (is_slower) finding = report(verdict, slow, usual, ranks.count);
    }
    free((void *)ranks.items);
    return finding;
}
