// Each cause is a function that adds its finding if its evidence is there. The first in the table that does wins.
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "rules/gpu-starved/causes.h"
#include "schema/names.h"
#include "schema/names_jax.h"
#include "schema/names_threads.h"

static const double MAJOR_SHARE = 0.5, SHARE_THROUGHOUT = 0.3;

static struct finding *add_finding(const struct rule_context *context, const struct starvation *starvation,
                                   const char *cause, const struct hot_line *line, double share) {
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
    return finding;
}

static const struct hot_line *hottest(const line_list *lines) {
    return lines->count ? lines->items : NULL;
}

static void list_lines(const struct rule_context *context, struct finding *finding, const line_list *lines,
                       double seconds, const char *whose) {
    enum { MOST_LISTED = 3 };
    const double least_share = 0.05;
    for (size_t i = 0; i < lines->count && i < MOST_LISTED && lines->items[i].seconds >= least_share * seconds; i++)
        verdict_say(context->verdict, &finding->details, "%.0f%% of %s time is at %s",
                    100 * fmin(lines->items[i].seconds / seconds, 1), whose,
                    place_text(context->verdict, lines->items[i].frame));
}

static double job_increase(const struct model *model, const char *metric, struct span span) {
    return series_increase(model_series(model, metric, 0, NO_DEVICE), span.from, span.to);
}

static double cores_used(const struct model *model, struct span span) {
    double seconds = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct row_process *row = &model->processes.items[i]->row;
        if (row->in_job)
            seconds += fmax(
                series_increase(model_series(model, METRIC_CPU_SECONDS, row->id, NO_DEVICE), span.from, span.to), 0);
    }
    return seconds / span_length(span);
}

// Held back by its cgroup, or crowded onto a few of the machine's CPUs.
static struct finding *cpu_quota(const struct rule_context *context, const struct starvation *starvation) {
    const double crowded = 2; // threads that want to run, for each CPU
    const struct model *model = context->model;
    struct verdict *verdict = context->verdict;
    struct span steady = starvation->steady;
    double quota = model_fact_number(model, 0, FACT_CPU_QUOTA), allowed = model_fact_number(model, 0, FACT_CPU_ALLOWED);
    double throttled =
        job_increase(model, METRIC_CPU_THROTTLED_PERIODS, steady) / job_increase(model, METRIC_CPU_PERIODS, steady);
    double queued = job_increase(model, METRIC_CPU_QUEUED_SECONDS, steady) / span_length(steady),
           used = cores_used(model, steady);
    // The group may hold more than the job, so its throttling counts only if the job is what uses the quota.
    bool is_throttled = throttled >= MAJOR_SHARE && used >= MAJOR_SHARE * quota;
    bool is_confined = allowed < model_fact_number(model, 0, FACT_CPU_ONLINE) && used + queued >= crowded * allowed &&
                       used >= MAJOR_SHARE * allowed;
    enum use use = starvation->shares[USE_INPUT] > starvation->shares[USE_HOST] ? USE_INPUT : USE_HOST;
    double share = starvation->shares[USE_INPUT] + starvation->shares[USE_HOST];
    if ((!is_throttled && !is_confined) || share < MAJOR_SHARE) return NULL;

    struct finding *finding = add_finding(context, starvation, "cpu-quota", hottest(&starvation->lines[use]), share);
    double cores = is_throttled ? quota : allowed;
    finding->summary = verdict_text(verdict, "the GPU is mostly idle because the job is limited to %.3g CPU core%s",
                                    cores, cores == 1 ? "" : "s");
    finding->fix =
        "ask for more CPUs (docker --cpus, a pod's CPU limit, Slurm's --cpus-per-task), and size num_workers "
        "and OMP_NUM_THREADS to what the job has rather than to os.cpu_count()";
    evidence_number(finding, "cpu_limit", cores);
    evidence_number(finding, "throttled_share", throttled);
    if (is_throttled)
        verdict_say(verdict, &finding->details, "its cgroup used up its CPU quota in %.0f%% of periods",
                    100 * fmin(throttled, 1));
    else
        verdict_say(verdict, &finding->details,
                    "the CPUs that it may use are full, and on average %.1f more processes wait for one", queued);
    list_lines(context, finding, &starvation->lines[use], span_length(steady), "the");
    return finding;
}

// Start-up compiles much too, but each line only for a while.
static const struct site *site_that_keeps_compiling(const struct starvation *starvation, double least) {
    const struct site *best = NULL;
    for (size_t i = 0; i < starvation->process->sites.count; i++) {
        const struct site *site = starvation->process->sites.items[i];
        if (site->row.kind != SITE_COMPILATION) continue;
        double count = series_increase(site->created, starvation->steady.from, starvation->steady.to);
        bool keeps_on = count >= least;
        for (int part = 0; part < STEADY_PARTS; part++) {
            struct span span = steady_part(starvation->steady, part);
            keeps_on &= series_increase(site->created, span.from, span.to) > 0;
        }
        if (keeps_on) {
            best = site;
            least = count;
        }
    }
    return best;
}

static struct finding *recompiling(const struct rule_context *context, const struct starvation *starvation) {
    const double least_count = context->options.live ? 20 : 5, past_any_warm_up = 900;
    struct verdict *verdict = context->verdict;
    struct span steady = starvation->steady;
    const struct series *spent =
        model_series(context->model, METRIC_JAX_COMPILE_NANOSECONDS, starvation->process->row.id, NO_DEVICE);
    double share = fmax(starvation->shares[USE_COMPILER],
                        series_increase(spent, steady.from, steady.to) * 1e-9 / span_length(steady));
    const struct site *site = site_that_keeps_compiling(starvation, least_count);
    if (site ? share < SHARE_THROUGHOUT : starvation->least_shares[USE_COMPILER] < MAJOR_SHARE) return NULL;

    const struct hot_line counted = {.process = starvation->process->row.id, .stack = site ? site->row.stack : 0};
    struct finding *finding = add_finding(context, starvation, "recompiling",
                                          counted.stack ? &counted : hottest(&starvation->lines[USE_COMPILER]), share);
    finding->traits |= TRAIT_COMPILES;
    finding->summary = site ? "the GPU is mostly idle because a function is compiled again and again"
                            : "the GPU is mostly idle while kernels are compiled";
    finding->fix =
        "keep the shapes and static arguments of compiled functions fixed (pad to a few sizes), and make the "
        "jitted function once, outside the loop; JAX_LOG_COMPILES=1 or TORCH_LOGS=recompiles shows what changes";
    verdict_say(verdict, &finding->details, "%.0f%% of the time goes to compiling", 100 * fmin(share, 1));
    if (site) {
        double count = series_increase(site->created, steady.from, steady.to);
        evidence_number(finding, "compilations", count);
        verdict_say(verdict, &finding->details, "this line compiled %s programs in that time", count_text(count).text);
    } else if (span_length(steady) < past_any_warm_up) {
        finding->severity = SEVERITY_NOTE;
        verdict_say(verdict, &finding->notes,
                    "this may be one long first compilation, which a longer run would outlast");
    }
    return finding;
}

static struct finding *input_pipeline(const struct rule_context *context, const struct starvation *starvation) {
    struct verdict *verdict = context->verdict;
    double share = starvation->shares[USE_INPUT], seconds = span_length(starvation->steady);
    if (share < MAJOR_SHARE || starvation->least_shares[USE_INPUT] < SHARE_THROUGHOUT) return NULL;
    const struct hot_line *waiting = hottest(&starvation->lines[USE_INPUT]);
    line_list producing = {0};
    int workers = profile_producers(context->model, starvation, &producing);
    // A queue that nothing is busy filling is a server's, waiting for requests.
    if (!workers && waiting && stack_awaits_queue(model_stack(context->model, waiting->stack))) {
        free(producing.items);
        return NULL;
    }
    const struct hot_line *making = workers ? hottest(&producing) : NULL;
    bool blames_worker = making && making->frame->is_user;
    struct finding *finding =
        add_finding(context, starvation, "input-pipeline", blames_worker ? making : waiting, share);
    finding->summary = "the GPU is mostly idle because the job waits for its input";
    finding->fix =
        "make loading a sample cheaper (decode and preprocess once and cache the result, or do it on the GPU), "
        "and load in parallel: raise num_workers, with persistent_workers=True";
    verdict_say(verdict, &finding->details, "%.0f%% of the time goes to getting the next batch", 100 * fmin(share, 1));
    evidence_number(finding, "busy_workers", workers);
    if (blames_worker && waiting) {
        *LIST_PUSH(&finding->related) = locate(context, waiting->process, waiting->stack, NO_DEVICE);
        finding->related.items[0].label = "where the job waits for it";
    }
    if (making)
        list_lines(context, finding, &producing, seconds * workers,
                   workers == 1 ? "its one busy worker's" : verdict_text(verdict, "its %d busy workers'", workers));
    else
        list_lines(context, finding, &starvation->lines[USE_INPUT], seconds, "the");
    free(producing.items);
    return finding;
}

// The hooks' own samples are exact, while a stack read from outside may already be past a wait of microseconds.
static int most_sampled_wait(const struct model *model, const struct process *process) {
    int best = 0;
    double most = 0;
    for (size_t i = 0; i < process->events.count; i++) {
        const struct row_event *event = process->events.items[i];
        const struct frame *where = stack_where(model_stack(model, event->stack));
        if (!text_is(event->kind, EVENT_GPU_WAIT_SAMPLE) || !where) continue;
        double weight = 0;
        for (size_t j = 0; j < process->events.count; j++)
            if (text_is(process->events.items[j]->kind, EVENT_GPU_WAIT_SAMPLE) &&
                stack_where(model_stack(model, process->events.items[j]->stack)) == where)
                weight++;
        if (weight >= most) {
            most = weight;
            best = event->stack;
        }
    }
    return best;
}

static struct finding *many_waits(const struct rule_context *context, const struct starvation *starvation) {
    const double least_per_second = 2000, least_wait_share = 0.1, least_per_launch = 0.05;
    struct verdict *verdict = context->verdict;
    double busy = starvation->shares[USE_GPU_WAIT] + starvation->shares[USE_HOST], rate = starvation->waits_per_second;
    if (!(rate >= least_per_second && starvation->wait_share >= least_wait_share) || busy < MAJOR_SHARE ||
        rate < least_per_launch * starvation->launches_per_second)
        return NULL;
    const struct hot_line sampled = {.process = starvation->process->row.id,
                                     .stack = most_sampled_wait(context->model, starvation->process)};
    const struct hot_line *line = sampled.stack ? &sampled : hottest(&starvation->lines[USE_GPU_WAIT]);
    struct finding *finding = add_finding(context, starvation, "sync", line, starvation->wait_share);
    finding->traits |= TRAIT_CIRCUMSTANTIAL;
    finding->summary = "the GPU is mostly idle because the job waits for it after every little piece of work";
    finding->fix =
        "keep results on the GPU and fetch them once: take .item(), .cpu(), `if tensor:` and synchronize() out "
        "of the inner loop";
    evidence_number(finding, "waits_per_second", rate);
    verdict_say(verdict, &finding->details,
                "%s waits and copies back a second take %.0f%% of the time, and each lets the GPU run dry",
                count_text(rate).text, 100 * fmin(starvation->wait_share, 1));
    return finding;
}

// Uploading a model launches nothing, and a library's first calls load their kernels. Both keep a CPU busy.
static bool is_still_starting(const struct model *model, const struct starvation *starvation) {
    const struct process *process = starvation->process;
    const struct series *launches = model_series(model, METRIC_LAUNCHES, process->row.id, NO_DEVICE);
    int parts_that_load = 0;
    for (int part = 0; part < STEADY_PARTS; part++) {
        struct span span = steady_part(starvation->steady, part);
        if (!(series_increase(launches, span.from, span.to) > 0)) return true;
        bool loads = false;
        for (size_t i = 0; i < process->sites.count; i++)
            loads |= process->sites.items[i]->row.kind == SITE_MODULE &&
                     series_increase(process->sites.items[i]->created, span.from, span.to) > 0;
        parts_that_load += loads;
    }
    return parts_that_load > 1;
}

// A loop that does nothing but launch small kernels is busy too, and no line of it is at fault.
static struct finding *host_code(const struct rule_context *context, const struct starvation *starvation) {
    enum { FEW_LINES = 3 };
    const double seconds_per_launch = 100e-6;
    const line_list *lines = &starvation->lines[USE_HOST];
    double launching = (starvation->launches_per_second + starvation->copies_per_second) * seconds_per_launch;
    double share = starvation->shares[USE_HOST] - launching, seconds = span_length(starvation->steady),
           in_few_lines = 0;
    for (size_t i = 0; i < lines->count && i < FEW_LINES; i++) in_few_lines += lines->items[i].seconds / seconds;
    if (!(share >= MAJOR_SHARE) || starvation->least_shares[USE_HOST] < SHARE_THROUGHOUT ||
        in_few_lines < SHARE_THROUGHOUT)
        return NULL;
    if (is_still_starting(context->model, starvation)) return NULL;
    struct finding *finding = add_finding(context, starvation, "host-code", hottest(lines), share);
    finding->traits |= TRAIT_CIRCUMSTANTIAL;
    finding->summary = "the GPU is mostly idle because the job computes on the CPU between launches";
    finding->fix =
        "move this work to the GPU, vectorise it, do it once outside the loop, or overlap it with the GPU's in "
        "another process";
    evidence_number(finding, "launches_per_second", starvation->launches_per_second);
    list_lines(context, finding, lines, seconds, "the");
    return finding;
}

struct finding *explain_starvation(const struct rule_context *context, const struct starvation *starvation) {
    static struct finding *(*const CAUSES[])(const struct rule_context *, const struct starvation *) = {
        recompiling, cpu_quota, input_pipeline, many_waits, host_code};
    struct finding *finding = NULL;
    for (size_t i = 0; i < COUNT_OF(CAUSES) && !finding; i++) finding = CAUSES[i](context, starvation);
    return finding;
}
