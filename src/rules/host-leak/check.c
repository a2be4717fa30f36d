// host-leak: growth on the host, and processes that outlive the job.
#include <math.h>

#include "analysis/endings.h"
#include "base/units.h"
#include "rules/shared/leak_text.h"
#include "schema/names.h"
#include "schema/names_host.h"

static const double LEAST_RUN_SECONDS = 4, WORTH_A_NOTE_BYTES = 32 * MIB, STRIKING_BYTES = 64 * MIB;

static void note_survivors(const struct rule_context *context) {
    const struct model *model = context->model;
    if (!model_fact(model, 0, FACT_FINISHED) || text_is(model_fact(model, 0, FACT_MODE), "attach")) return;
    const struct process *largest = NULL;
    double most = 0, total = 0;
    int count = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        double bytes = series_last(host_series(model, process, METRIC_HOST_FOOTPRINT));
        if (!process->row.in_job || !isnan(process->row.ended) || !(bytes > 0)) continue;
        count++;
        total += bytes;
        if (bytes > most) most = bytes, largest = process;
    }
    if (!largest || total < WORTH_A_NOTE_BYTES) return;
    struct finding *finding = verdict_add(context->verdict, "host-leak", "processes", SEVERITY_NOTE);
    finding->summary = verdict_text(context->verdict, "%d %s still running when the job ended, with %s of memory",
                                    count, count == 1 ? "process was" : "processes were", bytes_text(total).text);
    finding->fix = "join or terminate child processes before the job exits, unless they are meant to stay";
    finding->traits = TRAIT_HOST;
    finding->location = locate(context, largest->row.id, 0, NO_DEVICE);
    evidence_number(finding, "processes", count);
    evidence_number(finding, "held_bytes", total);
    if (!isnan(told_to_stop_at(model)))
        verdict_excuse(context->verdict, finding, "the job was told to stop, and workers take a moment to follow",
                       false);
}

// The line that the user intends to grow must hide no other.
static void report_next_line(const struct rule_context *context, const struct leak *leak, const struct finding *first) {
    struct leak_part part = leak->parts.items[0];
    if (!context->is_suppressed || !part.lines.second.site || part.objects_per_second > 0 ||
        !context->is_suppressed(context, first->id, first->cause, first->location))
        return;
    part.lines = (struct top_lines){part.lines.second, .total = part.lines.second.amount};
    part.site = part.lines.first.site;
    part.stack = part.site->row.stack;
    part.series = part.site->bytes;
    part.bytes_per_second = part.lines.total;
    report_leak(context, &HOST_LEAK_WORDS, &(struct leak){{&part, 1, 1}});
}

static void check(const struct rule_context *context) {
    struct verdict *verdict = context->verdict;
    note_survivors(context);
    struct trend_window run = chosen_window(context);
    if (run.to - run.from < LEAST_RUN_SECONDS)
        verdict_not_checked(verdict, HOST_LEAK_WORDS.subject, "%s is too short to tell growth from start-up",
                            seconds_text(fmax(run.to - run.from, 0)).text);
    else if (host_series(context->model, NULL, METRIC_HOST_JOB))
        verdict_say(verdict, &verdict->checked, "host memory");

    leak_list leaks = host_leaks(context->model, run);
    for (size_t i = 0; i < leaks.count; i++) {
        const struct leak_part *lead = &leaks.items[i].parts.items[0];
        const struct finding *finding = report_leak(context, &HOST_LEAK_WORDS, &leaks.items[i]);
        if (finding) report_next_line(context, &leaks.items[i], finding);
        if (lead->excuse == EXCUSE_FILLING && part_bytes(lead) >= STRIKING_BYTES)
            verdict_say(verdict, &verdict->cleared,
                        "%s grows only by writing to memory that it allocated earlier, so the growth will stop",
                        lead->process->row.name);
    }
    leaks_free(&leaks);
}

const struct rule HOST_LEAK_RULE = {
    "host-leak",
    "native-heap python-objects mapping pinned shared-memory copy-on-write allocator-retention processes descriptors",
    check};
