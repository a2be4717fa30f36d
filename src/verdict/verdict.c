#include "verdict/verdict.h"

#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "schema/names.h"
#include "verdict/alerts.h"
#include "verdict/paces.h"
#include "verdict/relate.h"
#include "verdict/steps.h"
#include "verdict/suppress.h"

#define X(name) &name##_RULE,
const struct rule *const RULES[RULE_COUNT] = {EACH_RULE(X)};
#undef X

static void list_gaps(struct verdict *verdict, const struct row_fact *facts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (text_starts(facts[i].key, FACT_NOT_CHECKED) && *or_empty(facts[i].value))
            verdict_not_checked(verdict, facts[i].key + strlen(FACT_NOT_CHECKED), "%s", facts[i].value);
}

// The others' findings are out of its sight meanwhile.
static void run_rule(const struct rule *rule, const struct rule_context *context) {
    struct verdict *verdict = context->verdict;
    __typeof__(verdict->findings) others = verdict->findings;
    verdict->findings = (__typeof__(others)){0};
    rule->check(context);
    for (size_t i = 0; i < verdict->findings.count; i++) *LIST_PUSH(&others) = verdict->findings.items[i];
    free((void *)verdict->findings.items);
    verdict->findings = others;
}

void judge_run(const struct model *model, struct judge_options options, struct verdict *verdict) {
    const char *suppressed = model_fact(model, 0, FACT_SUPPRESS);
    struct rule_context context = {model, options, verdict, suppressed ? place_is_suppressed : NULL};
    list_gaps(verdict, model->facts.items, model->facts.count);
    for (size_t i = 0; i < model->processes.count; i++)
        list_gaps(verdict, model->processes.items[i]->facts.items, model->processes.items[i]->facts.count);
    if (!options.live && !model_fact(model, 0, FACT_FINISHED))
        verdict_not_checked(verdict, "the end of the run",
                            "the recording stops before it: the job is still running, or gpuwhy was killed");
    if (options.to < model->duration)
        verdict_not_checked(verdict, "the end of the run", "--to leaves out its last %s, and what had only just begun",
                            seconds_text(model->duration - options.to).text);
    list_paces(&context);
    for (size_t i = 0; i < RULE_COUNT; i++) run_rule(RULES[i], &context);
    suppress_findings(verdict, suppressed);
    relate_findings(verdict, options.live);
    if (!options.live) {
        settle_alerts(model, verdict);
        list_steps(&context);
    }
    verdict_sort(verdict);
}
