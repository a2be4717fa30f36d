// gpu-oom: one finding for the failure that ended the job, or a note for one that it got over.
#include <stdlib.h>

#include "base/strings.h"
#include "rules/gpu-oom/diagnosis.h"
#include "schema/names.h"

static bool is_leak_alarm_of(const struct finding *finding, const struct finding *oom) {
    if (!text_is(finding->id, "gpu-leak") || finding->severity == SEVERITY_NOTE) return false;
    const struct frame *a = finding->location.where, *b = oom->location.where;
    return finding->location.process == oom->location.process || (frames_share_line(a, b) && a->line);
}

static void absorb_leak_findings(struct verdict *verdict, const struct finding *oom) {
    for (size_t i = verdict->findings.count; i > 0; i--)
        if (is_leak_alarm_of(verdict->findings.items[i - 1], oom))
            verdict_remove(verdict, verdict->findings.items[i - 1]);
}

// A server that catches the error stays full. Its memory has stopped growing only because there is no more.
static void warn_of_leak_at_the_limit(const struct rule_context *context, const struct failure *failure,
                                      const struct leak *leak) {
    const struct pile *pile = &leak->piles.items[0];
    double last_work = process_end(context->model, leak->user.process);
    bool stays_full = pile->site && series_high(pile->site->bytes, (failure->event->time + last_work) / 2, last_work) >=
                                        0.9 * series_at(pile->site->bytes, pile->trend.to);
    if (!stays_full || pile_seconds(pile) < 1 || verdict_alarm(context->verdict, "gpu-leak")) return;
    struct finding *finding = verdict_add(context->verdict, "gpu-leak", pile_cause(pile), SEVERITY_WARNING);
    leak_describe(context, leak, finding);
    verdict_say(context->verdict, &finding->details, "the GPU is now full, and requests for memory fail");
}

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
    if (diagnosis.cause == OOM_LEAK && failure->is_fatal) absorb_leak_findings(context->verdict, finding);
    if (diagnosis.cause == OOM_LEAK && !failure->is_fatal) warn_of_leak_at_the_limit(context, failure, &diagnosis.leak);
    free(diagnosis.leak.piles.items);
}

void check_gpu_oom(const struct rule_context *context) {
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
