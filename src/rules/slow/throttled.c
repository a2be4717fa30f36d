// A GPU whose clock is held down by heat or a power brake. The ordinary power cap under load is not counted.
#include <math.h>

#include "base/units.h"
#include "rules/slow/slow.h"
#include "schema/names_nvml.h"

static const double LEAST_SHARE = 0.3, MOST_CLOCK = 0.9, LEAST_BUSY = 0.3;

static double mean(const struct model *model, const char *metric, int device, struct span span) {
    return series_mean(model_series(model, metric, 0, device), span.from, span.to);
}

static void judge_device(const struct rule_context *context, const struct steady *steady, int device) {
    const struct model *model = context->model;
    struct verdict *verdict = context->verdict;
    struct span span = steady->span;
    double hot = mean(model, METRIC_GPU_TOO_HOT, device, span), braked = mean(model, METRIC_GPU_BRAKED, device, span);
    double clock = mean(model, METRIC_GPU_CLOCK, device, span), share = fmax(hot, braked);
    if (!isnan(share)) verdict_say(verdict, &verdict->checked, "GPU clocks");
    if (!(share >= LEAST_SHARE && clock <= MOST_CLOCK &&
          mean(model, METRIC_GPU_UTILIZATION, device, span) >= LEAST_BUSY))
        return;
    struct finding *finding = verdict_add(verdict, SLOW_RULE.id, "throttled", SEVERITY_WARNING);
    finding->traits = TRAIT_GPU | TRAIT_SLOW;
    finding->location = locate(context, steady->process->row.id, 0, device);
    finding->from = span.from, finding->to = span.to;
    finding->summary = verdict_text(verdict, "GPU %d is slowed down by %s", device,
                                    hot >= braked ? "heat" : "a brake in its hardware");
    finding->fix =
        verdict_text(verdict, "run the job on another GPU, and ask whoever looks after this one to check its %s",
                     hot >= braked ? "cooling" : "power supply");
    evidence_number(finding, "throttled_share", share);
    evidence_number(finding, "clock_share", clock);
    verdict_say(verdict, &finding->details,
                "it was held back for %.0f%% of %s, and ran at %.0f%% of its top clock on average", 100 * share,
                seconds_text(span.to - span.from).text, 100 * clock);
}

void find_throttling(const struct rule_context *context, const steady_list *processes, double least_seconds) {
    for (size_t d = 0; d < context->model->devices.count; d++) {
        int device = context->model->devices.items[d].index;
        for (size_t i = 0; i < processes->count; i++) {
            const struct steady *steady = &processes->items[i];
            if (steady->span.to - steady->span.from < least_seconds ||
                !process_is_on_device(context->model, steady->process, device, steady->span))
                continue;
            judge_device(context, steady, device);
            break;
        }
    }
}
