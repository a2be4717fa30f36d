// Judges a job as it stands, and divides its memory up by holder.
#include <stdlib.h>

#include "analysis/holders/figures.h"
#include "analysis/time/steady.h"
#include "base/strings.h"
#include "cli/top/jobs.h"
#include "report/figures/job.h"
#include "report/figures/panel.h"
#include "rules/shared/holder_text.h"
#include "schema/names.h"
#include "schema/names_jax.h"
#include "verdict/paces.h"
#include "verdict/verdict.h"

static const double RECENT_SECONDS = 60, TREND_SECONDS = 600, LEAST_SHARE = 0.02, INSTANT = 0.001;

struct span job_trend_span(const struct job *job) {
    double end = job->model->duration;
    return (struct span){job_is_over(job) ? 0 : fmax(end - TREND_SECONDS, 0), end};
}

static void add_row(struct job *job, memory_rows *rows, const char *label, double bytes, const double *trend) {
    size_t at = rows->count;
    for (LIST_PUSH(rows); at && rows->items[at - 1].bytes < bytes; at--) rows->items[at] = rows->items[at - 1];
    rows->items[at] = (struct memory_row){verdict_text(&job->digest.recent, "%s", label), bytes, {0}};
    for (size_t i = 0; i < TREND_POINTS; i++) rows->items[at].trend[i] = trend ? trend[i] : NAN;
}

// A variable's trend is that of the reads of the heap. One read alone shows none.
static void add_parts(struct job *job, const struct charting *charting, memory_rows *rows, memory_parts parts,
                      double (*size)(const struct holder *holder, double time)) {
    const struct series *reads = heap_reads(job->model, model_process(job->model, job->digest.holder));
    for (size_t i = 0; i < parts.count; i++) {
        const struct memory_part *part = &parts.items[i];
        struct ledger_row row = name_part(&(struct rule_context){job->model, .verdict = &job->digest.recent}, part);
        double trend[TREND_POINTS];
        bool has_trend = part->holder && reads->points.count > 1;
        for (size_t j = 0; has_trend && j < TREND_POINTS; j++) {
            double time = charting->axis.edges[j + 1];
            trend[j] = series_count_to(reads, time) ? size(part->holder, time) : NAN;
        }
        add_row(job, rows, phrase_ledger_row(charting->phrases, &row), row.bytes, has_trend ? trend : NULL);
    }
    free(parts.items);
}

static memory_parts parts_on_device(const struct model *model, const struct process *process, int device, double time) {
    LIST(struct holding) held = {0};
    for (size_t i = 0; i < process->sites.count; i++) {
        const struct site *site = process->sites.items[i];
        *LIST_PUSH(&held) = (struct holding){site->row.id, series_at(site->bytes, time), series_at(site->count, time)};
    }
    memory_parts parts = gpu_memory_parts(
        model,
        &(struct row_event){.process = process->row.id, device, .time = time, .holding_count = held.count, held.items});
    free(held.items);
    return parts;
}

// Variables take the place of the lines that made their tensors.
static void divide_device(struct job *job, const struct charting *charting, const struct process *process, int device,
                          double time) {
    memory_parts parts = parts_on_device(job->model, process, device, time);
    bool has_names = parts.count > 0;
    add_parts(job, charting, &job->digest.gpu, parts, holder_gpu_bytes);
    struct charting instant = *charting;
    instant.axis = axis_even(&charting->phrases->arena, time - INSTANT, time, 1);
    struct panel now = panel_process_on_gpu(&instant, process, device);
    struct panel past = panel_process_on_gpu(charting, process, device);
    for (size_t i = 0; i < now.layer_count; i++) {
        const struct layer *layer = &now.layers[i];
        const double *trend = NULL;
        for (size_t j = 0; j < past.layer_count; j++)
            if (text_is(past.layers[j].name, layer->name)) trend = past.layers[j].values;
        if (layer->values[0] > 0 && (!has_names || text_is(layer->tone, "cache") || i + 1 == now.layer_count))
            add_row(job, &job->digest.gpu, layer->name, layer->values[0], trend);
    }
}

static void drop_small(memory_rows *rows, double all) {
    while (rows->count && !(rows->items[rows->count - 1].bytes >= LEAST_SHARE * all)) rows->count--;
}

// A process that has ended is shown just after its fullest sample, as its end shows only what it had yet to release.
static double moment_of(const struct job *job, const struct process *process, const struct series *bytes) {
    double time = job->model->duration, most = 0;
    for (size_t i = 0; bytes && !isnan(process->row.ended) && i < bytes->points.count; i++)
        if (bytes->points.items[i].value >= most)
            most = bytes->points.items[i].value, time = bytes->points.items[i].time + INSTANT;
    return time;
}

// A pool stays large after what was in it has gone.
static const struct series *bytes_in_use(const struct model *model, const struct process *process, int device) {
    const struct series *series = model_series(model, METRIC_TORCH_ALLOCATED, process->row.id, device);
    if (!series) series = model_series(model, METRIC_JAX_IN_USE, process->row.id, device);
    return series ? series : process_gpu_bytes(model, process, device);
}

static void divide_memory(struct job *job, const struct process *process) {
    const struct model *model = job->model;
    struct phrases phrases = phrases_for(model);
    struct span span = job_trend_span(job);
    struct charting charting = {model, &job->digest.verdict, &phrases,
                                axis_even(&phrases.arena, span.from, span.to, TREND_POINTS)};
    double on_gpus = 0;
    for (size_t i = 0; i < model->devices.count; i++) {
        const struct series *bytes = process_gpu_bytes(model, process, model->devices.items[i].index);
        double time = moment_of(job, process, bytes_in_use(model, process, model->devices.items[i].index));
        if (!(series_at(bytes, time) > 0)) continue;
        on_gpus += series_at(bytes, time);
        divide_device(job, &charting, process, model->devices.items[i].index, time);
    }
    double rest = on_gpus;
    for (size_t i = 0; i < job->digest.gpu.count; i++) rest -= job->digest.gpu.items[i].bytes;
    if (job->digest.gpu.count && rest > 0) add_row(job, &job->digest.gpu, "other allocations", rest, NULL);
    drop_small(&job->digest.gpu, on_gpus);
    const struct series *bytes = process_host_bytes(model, process);
    double time = moment_of(job, process, bytes), on_host = series_at(bytes, time);
    add_parts(job, &charting, &job->digest.host, host_memory_parts_at(model, process, time, on_host),
              holder_host_bytes);
    drop_small(&job->digest.host, on_host);
    phrases_free(&phrases);
}

// The process that leaks, else the one with the main loop.
static int holder_of(const struct digest *digest) {
    for (size_t i = 0; i < digest->verdict.findings.count; i++) {
        const struct finding *finding = digest->verdict.findings.items[i];
        if (finding_is(finding, TRAIT_LEAK) && finding->location.process) return finding->location.process;
    }
    return digest->steppers.count ? digest->steppers.items[0].process : 0;
}

bool digest_has_stepper(const struct digest *digest, int process) {
    for (size_t i = 0; i < digest->steppers.count; i++)
        if (digest->steppers.items[i].process == process) return true;
    return false;
}

// A rank that never came to the main loop is the one that most needs to be seen.
static void list_steppers(struct job *job) {
    const struct model *model = job->model;
    steady_list steady = steady_processes(model, (struct trend_window){.to = INFINITY});
    for (size_t i = 0; i < steady.count; i++) {
        const struct loop *loop = steady.items[i].stage.loop;
        int id = steady.items[i].process->row.id;
        *LIST_PUSH(&job->digest.steppers) =
            (struct stepper){id, loop ? loop->row.id : 0, model_fact_number(model, id, FACT_RANK)};
    }
    free(steady.items);
    for (size_t i = 0; i < model->processes.count; i++) {
        int id = model->processes.items[i]->row.id;
        double rank = model_fact_number(model, id, FACT_RANK);
        if (!isnan(rank) && !digest_has_stepper(&job->digest, id))
            *LIST_PUSH(&job->digest.steppers) = (struct stepper){id, 0, rank};
    }
}

void digest_make(struct job *job) {
    const struct model *model = job->model;
    struct digest *digest = &job->digest;
    bool is_over = job_is_over(job);
    digest_free(digest);
    digest->time = model->duration;
    judge_run(model, (struct judge_options){NAN, NAN, .live = !is_over && !job->gone_since}, &digest->verdict);
    double from = is_over || model->duration < 2 * RECENT_SECONDS ? NAN : model->duration - RECENT_SECONDS;
    list_paces(&(struct rule_context){model, {from, NAN, false}, &digest->recent, NULL});
    list_steppers(job);
    digest->holder = holder_of(digest);
    if (digest->holder && model->duration > 0) divide_memory(job, model_process(model, digest->holder));
}

void digest_free(struct digest *digest) {
    verdict_free(&digest->verdict);
    verdict_free(&digest->recent);
    free(digest->steppers.items);
    free(digest->gpu.items);
    free(digest->host.items);
    *digest = (struct digest){0};
}
