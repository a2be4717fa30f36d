#include "cli/watch.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/strings.h"
#include "cli/cli.h"
#include "cli/output_name.h"
#include "live/alerts.h"
#include "live/metrics.h"
#include "live/stall_actions.h"
#include "record/job/commands.h"
#include "report/text.h"
#include "schema/names.h"
#include "store/writer.h"
#include "verdict/verdict.h"

// Live verdicts come once a second, or as often as this share of a core allows.
static const double JUDGE_INTERVAL = 1, SLOWEST_JUDGE_INTERVAL = 30, JUDGE_CPU_SHARE = 0.003;

struct watch {
    struct watch_options options;
    char *path;
    struct writer *writer;
    struct model *model;
    struct metrics *metrics;
    struct alerts alerts;
    struct stall_actions actions;
    struct recorder_requests requests;
    double judge_at;
    bool write_failed;
};

static void release(struct watch *watch) {
    if (watch->metrics) metrics_close(watch->metrics);
    model_free(watch->model);
    alerts_free(&watch->alerts);
    free(watch->path);
    free(watch);
}

struct watch *watch_open(const struct watch_options *options, struct error *error) {
    struct watch *watch = xcalloc(1, sizeof *watch);
    watch->options = *options;
    watch->model = model_new();
    watch->judge_at = JUDGE_INTERVAL;
    watch->actions.kill_after = options->kills ? options->kill_on_stall : NAN;
    watch->alerts.sink = watch_sink(watch);
    watch->path = output_name(options->output, error);
    if (watch->path && options->metrics) watch->metrics = metrics_open(options->metrics, error);
    if (watch->path && (watch->metrics || !options->metrics))
        watch->writer = writer_open(watch->path, options->force, error);
    if (watch->writer) return watch;
    release(watch);
    return NULL;
}

static bool job_has_ended(const struct model *model) {
    const struct process *first = model_process(model, 1);
    return first && !isnan(first->row.ended);
}

static void act_on_stall(struct watch *watch, const struct verdict *verdict, double now) {
    struct stall_step step = stall_actions_update(&watch->actions, verdict, now);
    struct error error;
    if (step.finding && watch->options.on_stall && !command_start(watch->options.on_stall, step.finding, &error))
        complain("--on-stall: %s", error.text);
    free(step.finding);
    watch->requests.stacks |= step.wants_stacks;
    if (!step.wants_kill || watch->requests.stop) return;
    complain("ending the job, as --kill-on-stall asks");
    watch->requests.stop = true;
}

struct recorder_requests *watch_requests(struct watch *watch) {
    return &watch->requests;
}

static void judge_live(struct watch *watch, double now) {
    double before = clock_thread_cpu();
    struct verdict verdict = {0};
    judge_run(watch->model, (struct judge_options){.from = NAN, .to = NAN, .live = true}, &verdict);
    alerts_update(&watch->alerts, &verdict, now);
    act_on_stall(watch, &verdict, now);
    if (watch->metrics) metrics_publish(watch->metrics, watch->model, &verdict);
    verdict_free(&verdict);
    // However costly it is, a stall must be told soon after it has lasted --stall-after.
    double slowest = fmin(SLOWEST_JUDGE_INTERVAL, watch->options.stall_after / 4);
    watch->judge_at = now + fmax(JUDGE_INTERVAL, fmin((clock_thread_cpu() - before) / JUDGE_CPU_SHARE, slowest));
}

static void put(void *context, const struct row *row) {
    struct watch *watch = context;
    writer_put(watch->writer, row);
    model_put(watch->model, row);
    if (row->kind != ROW_CLOCK) return;
    struct error error;
    if (!watch->write_failed && !writer_is_healthy(watch->writer, &error)) {
        watch->write_failed = true;
        complain("%s; the job runs on, and will still get its verdict", error.text);
    }
    if (row->clock >= watch->judge_at && !job_has_ended(watch->model) && !model_fact(watch->model, 0, FACT_FINISHED))
        judge_live(watch, row->clock);
}

struct row_sink watch_sink(struct watch *watch) {
    return (struct row_sink){put, watch};
}

static void print_verdict(const struct watch *watch, const struct verdict *verdict) {
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length); // one write, so that the verdicts of several ranks do not mingle
    if (!out) return;
    struct text_style style = text_style_for(stderr);
    if (!watch->options.quiet) report_text(out, style, watch->model, verdict);
    for (size_t i = 0; watch->options.quiet && i < verdict->findings.count; i++)
        if (verdict->findings.items[i]->severity != SEVERITY_NOTE)
            report_text_finding(out, style, verdict->findings.items[i]);
    if (watch->options.quiet) report_text_withdrawals(out, style, verdict);
    fclose(out);
    fwrite(text, 1, length, stderr);
    free(text);
}

bool watch_finish(struct watch *watch) {
    struct error error;
    bool written = writer_close(watch->writer, &error);
    struct verdict verdict = {0};
    judge_run(watch->model, (struct judge_options){.from = NAN, .to = NAN}, &verdict);
    bool alarmed = verdict_alarm(&verdict, NULL) != NULL;
    print_verdict(watch, &verdict);
    if (!written && !watch->write_failed) complain("%s", error.text);
    if (alarmed || !watch->options.quiet)
        complain("%s %s", written ? "recorded in" : "recorded in part in", watch->path);
    verdict_free(&verdict);
    release(watch);
    return alarmed;
}

void watch_discard(struct watch *watch) {
    writer_discard(watch->writer);
    release(watch);
}
