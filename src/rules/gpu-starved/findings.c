// What every finding on an idle GPU has.
#include <math.h>

#include "base/units.h"
#include "rules/gpu-starved/starved.h"

static const double LEAST_LEFT = 0.02, LEAST_SPEEDUP = 1.1;

struct finding *add_starved(const struct rule_context *context, const struct starvation *starvation, const char *cause,
                            const struct hot_line *line, double share) {
    struct finding *finding = verdict_add(context->verdict, "gpu-starved", cause, SEVERITY_WARNING);
    finding->location =
        locate(context, line ? line->process : starvation->process->row.id, line ? line->stack : 0, starvation->device);
    finding->traits = TRAIT_GPU | TRAIT_IDLE_GPU;
    finding->from = starvation->steady.from;
    finding->to = starvation->steady.to;
    evidence_number(finding, "idle_share", starvation->idle_share);
    evidence_number(finding, "cause_share", fmin(share, 1));
    evidence_number(finding, "seconds", span_length(starvation->steady));
    verdict_say(context->verdict, &finding->details, "GPU %d was idle %.0f%% of the time, over %s of steady running",
                starvation->device, 100 * starvation->idle_share, seconds_text(span_length(starvation->steady)).text);
    // The GPU's own work would still take its time.
    double speedup = 1 / fmax(fmax(1 - share, 1 - starvation->idle_share), LEAST_LEFT);
    if (!line) speedup = NAN;
    evidence_number(finding, "best_speedup", speedup);
    if (speedup >= LEAST_SPEEDUP)
        verdict_say(context->verdict, &finding->details, "without this, the job could be up to %.2g times as fast",
                    speedup);
    return finding;
}

const struct hot_line *hottest(const line_list *lines) {
    return lines->count ? lines->items : NULL;
}

void list_lines(const struct rule_context *context, struct finding *finding, const line_list *lines, double seconds,
                const char *whose) {
    enum { MOST_LISTED = 3 };
    const double least_share = 0.05;
    for (size_t i = 0; i < lines->count && i < MOST_LISTED && lines->items[i].seconds >= least_share * seconds; i++)
        verdict_say(context->verdict, &finding->details, "%.0f%% of %s time is at %s",
                    100 * fmin(lines->items[i].seconds / seconds, 1), whose,
                    place_text(context->verdict, lines->items[i].frame));
}

// The one whose pool made most buffers.
const struct framework *launching_framework(const struct process *process) {
    double made[POOL_COUNT] = {0};
    size_t best = 0;
    for (size_t i = 0; i < process->sites.count; i++) {
        const struct pool *pool = pool_named(process->sites.items[i]->row.pool);
        if (pool && (made[pool_index(pool)] += fmax(series_last(process->sites.items[i]->created), 0)) > made[best])
            best = pool_index(pool);
    }
    return made[best] > 0 ? FRAMEWORKS[best] : NULL;
}
