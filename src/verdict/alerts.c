#include "verdict/alerts.h"

#include <math.h>

// The line may be found only after the growth has been announced.
static bool is_at(const struct row_alert *alert, const struct frame *where) {
    return !alert->file || (where && where->line == alert->line && text_is(where->file, alert->file));
}

bool alert_is_of(const struct row_alert *alert, const struct finding *finding) {
    if (!text_is(alert->finding, finding->id)) return false;
    if (finding_is(finding, TRAIT_SLOW)) return text_is(alert->cause, finding->cause); // they are separate faults
    if (!finding_is(finding, TRAIT_LEAK) || is_at(alert, finding->location.where)) return true;
    for (size_t i = 0; i < finding->related.count; i++)
        if (is_at(alert, finding->related.items[i].where)) return true;
    return false;
}

const char *alert_withdrawal(const struct verdict *verdict, const struct row_alert *alert) {
    for (size_t i = 0; i < verdict->findings.count; i++) {
        const struct finding *finding = verdict->findings.items[i];
        if (finding->severity == SEVERITY_NOTE || !alert_is_of(alert, finding)) continue;
        if (!finding_is(finding, TRAIT_STALL) || !(alert->withdrawn <= finding->from)) return NULL;
    }
    const char *why = alert->reason;
    for (size_t i = 0; i < verdict->excused.count; i++) {
        const struct excused *excused = &verdict->excused.items[i];
        if (!text_is(excused->id, alert->finding)) continue;
        if (excused->is_absorbed && isnan(alert->withdrawn)) return NULL;
        bool is_it = alert->file ? is_at(alert, excused->location.where) : text_is(excused->cause, alert->cause);
        if (is_it || (!why && !excused->location.where)) why = excused->why;
    }
    return why ? why : "it no longer holds";
}

void settle_alerts(const struct model *model, struct verdict *verdict) {
    struct arena *arena = &verdict->arena;
    for (size_t i = 0; i < model->alerts.count; i++) {
        const struct row_alert *alert = &model->alerts.items[i]->alert;
        *LIST_PUSH(&verdict->alerts) = (struct alert_outcome){arena_strdup(arena, alert->finding),
                                                              arena_strdup(arena, alert->cause),
                                                              arena_strdup(arena, alert->summary),
                                                              arena_strdup(arena, alert->file),
                                                              alert->line,
                                                              alert->time,
                                                              arena_strdup(arena, alert_withdrawal(verdict, alert))};
    }
}
