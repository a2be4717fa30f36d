#include "live/stall_actions.h"

#include "report/json.h"

struct stall_step stall_actions_update(struct stall_actions *actions, const struct verdict *verdict, double now) {
    const struct finding *alarm = NULL;
    bool is_in_doubt = false;
    for (size_t i = 0; i < verdict->findings.count; i++) {
        const struct finding *finding = verdict->findings.items[i];
        is_in_doubt |= finding_is(finding, TRAIT_STALL | TRAIT_GOES_ON);
        if (!alarm && finding_is(finding, TRAIT_STALL | TRAIT_GOES_ON) && finding->severity != SEVERITY_NOTE)
            alarm = finding;
    }
    struct stall_step step = {.wants_stacks = is_in_doubt && !actions->is_in_doubt};
    if (alarm && !actions->is_alarmed) {
        json_t *json = json_of_finding(alarm);
        step.finding = json_dumps(json, JSON_ENSURE_ASCII);
        step.wants_stacks = true;
        actions->alarmed_at = now;
        json_decref(json);
    }
    actions->is_alarmed = alarm != NULL;
    actions->is_in_doubt = is_in_doubt;
    step.wants_kill = alarm && now - actions->alarmed_at >= actions->kill_after;
    return step;
}
