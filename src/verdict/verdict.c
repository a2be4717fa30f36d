#include "verdict/verdict.h"

#include "base/strings.h"
#include "schema/names.h"
#include "verdict/suppress.h"

static void (*const RULES[])(const struct rule_context *) = {
    check_gpu_leak, check_gpu_oom,    check_host_leak,   check_host_oom,
    check_stalled,  check_gpu_unused, check_gpu_starved, check_crash,
};

static void list_gaps(struct verdict *verdict, const struct row_fact *facts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (text_starts(facts[i].key, FACT_NOT_CHECKED) && *or_empty(facts[i].value))
            verdict_not_checked(verdict, facts[i].key + strlen(FACT_NOT_CHECKED), "%s", facts[i].value);
}

void judge_run(const struct model *model, struct judge_options options, struct verdict *verdict) {
    struct rule_context context = {model, options, verdict};
    list_gaps(verdict, model->facts.items, model->facts.count);
    for (size_t i = 0; i < model->processes.count; i++)
        list_gaps(verdict, model->processes.items[i]->facts.items, model->processes.items[i]->facts.count);
    if (!options.live && !model_fact(model, 0, FACT_FINISHED))
        verdict_not_checked(verdict, "the end of the run",
                            "the recording stops before it: the job is still running, or gpuwhy was killed");
    for (size_t i = 0; i < COUNT_OF(RULES); i++) RULES[i](&context);
    suppress_findings(verdict, model_fact(model, 0, FACT_SUPPRESS));
    verdict_sort(verdict);
}
