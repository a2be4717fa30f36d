// gpu-oom: one finding for the failure that ended the job, or a note for one that it got over.
#include <stdlib.h>

#include "base/strings.h"
#include "rules/gpu-oom/diagnosis.h"
#include "schema/names.h"

// The first process to fail for good usually brings the others down. Failing that, the first to fail at all.
static bool comes_first(const struct failure *failure, const struct failure *other) {
    if (!other->event) return true;
    return failure->is_fatal != other->is_fatal ? failure->is_fatal : failure->event->time < other->event->time;
}

static void report(const struct rule_context *context, const struct failure *failure, int fatal_processes) {
    struct diagnosis diagnosis = diagnose(context, failure);
    struct finding *finding = oom_describe(context, failure, &diagnosis);
    if (fatal_processes > 1)
        verdict_say(context->verdict, &finding->notes, "%d processes ran out of GPU memory; this was the first",
                    fatal_processes);
    free(diagnosis.leak.parts.items);
}

static void check(const struct rule_context *context) {
    struct failure first = {0};
    const struct pool *retrier = NULL;
    int fatal_processes = 0, retries = 0;
    for (size_t i = 0; i < context->model->processes.count; i++) {
        struct failure failure = failure_of(context->model, context->model->processes.items[i]);
        if (failure.retrier) retrier = failure.retrier;
        retries += failure.retries;
        fatal_processes += failure.is_fatal;
        if (failure.event && comes_first(&failure, &first)) first = failure;
    }
    if (first.event)
        report(context, &first, fatal_processes);
    else if (retrier)
        verdict_say(context->verdict, &context->verdict->cleared,
                    "the driver refused %s memory %d time%s; it emptied its cache and went on", retrier->title, retries,
                    retries > 1 ? "s" : "");
    if (!context->options.live) add_peak_ledgers(context);
}

const struct rule GPU_OOM_RULE = {
    "gpu-oom", "cache-starved fragmentation oversized-request other-process leak working-set", check};
