// Whether a later run's steps are faster, and at which lines.
#include <math.h>

#include "base/units.h"
#include "report/compare/comparison.h"
#include "report/figures/sites.h"

// A run's interval covers the scatter within it. Two runs of one program differ by at least this much more.
static const double LEAST_NOISE = 0.05;
static const double LEAST_LINE_SHARE = 0.08; // of the longer step: sampling cannot tell less

static const struct time_share *line_like(const struct pace *pace, const struct time_share *wanted) {
    for (size_t i = 0; i < pace->line_count; i++)
        if (pace->lines[i].phase == wanted->phase &&
            is_same_code(pace->lines[i].location.where, wanted->location.where))
            return &pace->lines[i];
    return NULL;
}

static void add_line(struct compared_run *after, struct line_change change, double longer_step) {
    if (fabs(change.after - change.before) < LEAST_LINE_SHARE * longer_step) return;
    struct line_change *lines = after->speed.lines;
    size_t at = after->speed.line_count < MOST_LINE_CHANGES ? after->speed.line_count++ : MOST_LINE_CHANGES;
    for (; at && fabs(lines[at - 1].after - lines[at - 1].before) < fabs(change.after - change.before); at--)
        if (at < MOST_LINE_CHANGES) lines[at] = lines[at - 1];
    if (at < MOST_LINE_CHANGES) lines[at] = change;
}

static const char *sentence(struct compared_run *after, const struct pace *was, const struct pace *is) {
    struct speed_change *speed = &after->speed;
    const char *times = phrase(&after->phrases, "%s a step, against %s", duration_text(is->step_seconds).text,
                               duration_text(was->step_seconds).text);
    if (!speed->is_clear)
        return phrase(&after->phrases, "%s: the difference is within noise (%.0f%%)", times,
                      100 * speed->error / speed->speedup);
    double factor = fmax(speed->speedup, 1 / speed->speedup);
    return phrase(&after->phrases, "%.2f times as %s, give or take %.2f: %s", factor,
                  speed->speedup > 1 ? "fast" : "slow", factor * speed->error / speed->speedup, times);
}

void compare_speed(const struct compared_run *before, struct compared_run *after) {
    const struct pace *was = main_pace(before->verdict), *is = main_pace(after->verdict);
    if (!was || !is) return;
    double noise = hypot(hypot(was->step_error / was->step_seconds, is->step_error / is->step_seconds), LEAST_NOISE);
    double speedup = was->step_seconds / is->step_seconds, longer = fmax(was->step_seconds, is->step_seconds);
    after->speed =
        (struct speed_change){.speedup = speedup, .error = noise * speedup, .is_clear = fabs(log(speedup)) > noise};
    after->speed.sentence = sentence(after, was, is);
    for (size_t i = 0; i < was->line_count && after->speed.is_clear; i++) {
        const struct time_share *match = line_like(is, &was->lines[i]);
        add_line(after,
                 (struct line_change){match ? match : &was->lines[i], was->lines[i].share * was->step_seconds,
                                      match ? match->share * is->step_seconds : 0},
                 longer);
    }
    for (size_t i = 0; i < is->line_count && after->speed.is_clear; i++)
        if (!line_like(was, &is->lines[i]))
            add_line(after, (struct line_change){&is->lines[i], 0, is->lines[i].share * is->step_seconds}, longer);
}

const struct pace *main_pace(const struct verdict *verdict) {
    return verdict->paces.count && isfinite(verdict->paces.items[0].step_error) ? verdict->paces.items : NULL;
}
