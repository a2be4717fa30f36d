#include "detect/detect.h"

#include "base/strings.h"
#include "detect/detector.h"
#include "detect/suppress.h"
#include "store/names.h"

static void (*const DETECTORS[])(const struct inquiry *) = {
    detect_gpu_leak, detect_gpu_oom,    detect_host_leak,   detect_host_oom,
    detect_stalled,  detect_gpu_unused, detect_gpu_starved, detect_crash,
};

static void list_gaps(struct verdict *verdict, const struct row_fact *facts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (text_starts(facts[i].key, FACT_NOT_CHECKED) && *or_empty(facts[i].value))
            verdict_not_checked(verdict, facts[i].key + strlen(FACT_NOT_CHECKED), "%s", facts[i].value);
}

void detect(const struct model *model, struct detect_options options, struct verdict *verdict) {
    struct inquiry inquiry = {model, options, verdict};
    list_gaps(verdict, model->facts.items, model->facts.count);
    for (size_t i = 0; i < model->processes.count; i++)
        list_gaps(verdict, model->processes.items[i]->facts.items, model->processes.items[i]->facts.count);
    if (!options.live && !model_fact(model, 0, FACT_FINISHED))
        verdict_not_checked(verdict, "the end of the run",
                            "the recording stops before it: the job is still running, or gpuwhy was killed");
    for (size_t i = 0; i < COUNT_OF(DETECTORS); i++) DETECTORS[i](&inquiry);
    suppress_findings(verdict, model_fact(model, 0, FACT_SUPPRESS));
    verdict_sort(verdict);
}
