// The sentences on a verdict's steps, its alerts and what it excused.
#include <math.h>

#include "base/units.h"
#include "report/phrases.h"

static const char *turn_text(struct phrases *phrases, double seconds) {
    return seconds > 0 ? phrase(phrases, ", %s each", duration_text(seconds).text) : "";
}

// The user's line may be only the call that starts a trainer, so the library's loop is named too.
static const char *loop_text(struct phrases *phrases, const struct location *loop) {
    if (!loop->where) return "a loop";
    const char *place = phrase_place(phrases, &loop->stack[0]);
    if (loop->where == &loop->stack[0]) return phrase(phrases, "the loop at %s", place);
    return phrase(phrases, "the loop at %s, under %s", place, phrase_place(phrases, loop->where));
}

text_list phrase_steps(struct phrases *phrases, const struct verdict *verdict) {
    enum { MOST_SHOWN = 3 };
    text_list list = {0};
    for (size_t i = 0; i < verdict->steps.count && list.count < MOST_SHOWN; i++) {
        const struct steps *steps = &verdict->steps.items[i];
        if (steps->is_stage)
            *LIST_PUSH(&list) = phrase(phrases, "%s of %s%s", count_text(steps->count).text,
                                       loop_text(phrases, &steps->location), turn_text(phrases, steps->seconds));
    }
    const struct pace *pace = verdict->paces.count ? verdict->paces.items : NULL;
    bool is_main =
        list.count && pace && frames_share_line(pace->location.where, verdict->steps.items[0].location.where);
    // The usual step is the median, which leaves out what is done only now and then.
    if (is_main && pace->step_seconds > 1.25 * verdict->steps.items[0].seconds)
        list.items[0] = phrase(phrases, "%s (%s on average)", list.items[0], duration_text(pace->step_seconds).text);
    if (is_main && pace->start_up >= 1)

        list.items[0] =
            phrase(phrases, "%s; the first %s were start-up", list.items[0], seconds_text(pace->start_up).text);
    if (!list.count && verdict->clock)
        *LIST_PUSH(&list) = phrase(phrases, "no loop was found, so growth is judged against %s", verdict->clock);
    return list;
}

const char *phrase_last_seen(struct phrases *phrases, const struct verdict *verdict) {
    const struct location *at = &verdict->last_seen;
    if (!at->label || verdict_has(verdict, TRAIT_OUT_OF_MEMORY)) return "";
    return phrase(phrases, "%s (%s): %s", phrase_frame(phrases, at->where), phrase_owner(phrases, at), at->label);
}

text_list phrase_alerts(struct phrases *phrases, const struct verdict *verdict, bool only_withdrawn) {
    text_list list = {0};
    for (size_t i = 0; i < verdict->alerts.count; i++) {
        const struct alert_outcome *alert = &verdict->alerts.items[i];
        if (only_withdrawn && !alert->withdrawn) continue;
        const char *place = alert->file ? phrase(phrases, " at %s:%d", path_name(alert->file), alert->line) : "";
        *LIST_PUSH(&list) = phrase(phrases, "%s/%s%s, announced %s into the run, is %s%s", alert->id, alert->cause,
                                   place, seconds_text(alert->time).text,
                                   alert->withdrawn ? "withdrawn: " : "confirmed", or_empty(alert->withdrawn));
    }
    return list;
}

text_list phrase_excused(struct phrases *phrases, const struct verdict *verdict) {
    text_list list = {0};
    for (size_t i = 0; i < verdict->excused.count && verdict->shows_excused; i++) {
        const struct excused *excused = &verdict->excused.items[i];
        const struct location *at = &excused->location;
        const char *place = at->where ? phrase(phrases, " at %s", phrase_place(phrases, at->where)) : "";
        if (!at->where && at->pid) place = phrase(phrases, " in %s", phrase_owner(phrases, at));
        *LIST_PUSH(&list) = phrase(phrases, "%s/%s%s: %s; but %s", excused->id, excused->cause, place,
                                   or_empty(excused->what), excused->why);
    }
    if (!list.count && verdict->shows_excused) *LIST_PUSH(&list) = "nothing came near to being an alarm";
    return list;
}
