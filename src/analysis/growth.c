#include "analysis/growth.h"

#include <math.h>

static const double LIVE_EVIDENCE_SECONDS = 60;
// Loading a model or a data set also heads straight for the limit, for a while.
static const double URGENT_EVIDENCE_SECONDS = 15;

double seconds_to_full(double free_bytes, double bytes_per_second) {
    return bytes_per_second > 0 && !isnan(free_bytes) ? fmax(free_bytes, 0) / bytes_per_second : NAN;
}

bool growth_has_lasted(const struct rule_context *context, const struct trend *trend, double seconds_left) {
    double seconds = trend->to - trend->from;
    if (!context->options.live || seconds >= LIVE_EVIDENCE_SECONDS) return true;
    return seconds >= URGENT_EVIDENCE_SECONDS && seconds + seconds_left < LIVE_EVIDENCE_SECONDS;
}

void growth_set_fit(struct verdict *verdict, struct finding *finding, const struct series *series,
                    const struct trend *trend) {
    finding->from = trend->from;
    finding->to = trend->to;
    if (!series) return;
    finding->fit.metric = arena_strdup(&verdict->arena, series->key.metric);
    finding->fit.process = series->key.process;
    finding->fit.site = series->key.site;
    finding->fit.device = series->key.device;
    finding->fit.start_value = trend->start_value;
    finding->fit.slope = trend->slope;
}
