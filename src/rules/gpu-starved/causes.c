// Each cause is a function that adds its finding if its evidence is there. The first in the table that does wins.
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "rules/gpu-starved/starved.h"
#include "schema/names.h"
#include "schema/names_jax.h"
#include "schema/names_threads.h"

static const double MAJOR_SHARE = 0.5, SHARE_THROUGHOUT = 0.3, TIDYING_SHARE = 0.35, WORTH_NAMING = 0.03;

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

    struct finding *finding = add_starved(context, starvation, "cpu-quota", hottest(&starvation->lines[use]), share);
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
    const double least_steps = context->options.live ? 6 : 2;
    struct verdict *verdict = context->verdict;
    struct span steady = starvation->steady;
    const struct series *spent =
        model_series(context->model, METRIC_JAX_COMPILE_NANOSECONDS, starvation->process->row.id, NO_DEVICE);
    double share = fmax(starvation->shares[USE_COMPILER],
                        series_increase(spent, steady.from, steady.to) * 1e-9 / span_length(steady));
    const struct site *site = site_that_keeps_compiling(starvation, least_count);
    if (site ? share < SHARE_THROUGHOUT : starvation->least_shares[USE_COMPILER] < MAJOR_SHARE) return NULL;

    const struct hot_line counted = {.process = starvation->process->row.id, .stack = site ? site->row.stack : 0};
    struct finding *finding = add_starved(context, starvation, "recompiling",
                                          counted.stack ? &counted : hottest(&starvation->lines[USE_COMPILER]), share);
    finding->traits |= TRAIT_COMPILES;
    finding->summary = site ? "the GPU is mostly idle because a function is compiled again and again"
                            : "the GPU is mostly idle while kernels are compiled";
    finding->fix =
        "keep the shapes and static arguments of compiled functions fixed (pad to a few sizes) or compile with dynamic "
        "shapes, and make the "
        "jitted function once, outside the loop; JAX_LOG_COMPILES=1 or TORCH_LOGS=recompiles shows what changes";
    verdict_say(verdict, &finding->details, "%.0f%% of the time goes to compiling", 100 * fmin(share, 1));
    if (site) {
        double count = series_increase(site->created, steady.from, steady.to);
        evidence_number(finding, "compilations", count);
        verdict_say(verdict, &finding->details, "this line compiled %s programs in that time", count_text(count).text);
    } else if (starvation->steps >= least_steps) {
        finding->summary = "the GPU is mostly idle because step after step compiles again";
        verdict_say(verdict, &finding->details, "that went on through %s steps",
                    count_text(round(starvation->steps)).text);
    } else if (span_length(steady) < past_any_warm_up) {
        finding->severity = SEVERITY_NOTE;
        verdict_say(verdict, &finding->notes,
                    "this may be one long first compilation, which a longer run would outlast");
    }
    return finding;
}

// With no waiting, batches would be wanted faster by as much as the waiting now takes.
static const char *loader_fix(const struct rule_context *context, const struct starvation *starvation, int workers,
                              struct finding *finding) {
    const double least_left = 0.03;
    const char *cheaper =
        "make loading a sample cheaper (decode and preprocess once and cache the result, or do it on the GPU)";
    double share = fmin(starvation->shares[USE_INPUT], 1),
           cpus = model_fact_number(context->model, 0, FACT_CPU_ALLOWED);
    double needed = fmax(
        ceil((workers ? workers : share) / fmax(fmax(1 - share, 1 - starvation->idle_share), least_left)), workers + 1);
    const struct hot_line *waiting = hottest(&starvation->lines[USE_INPUT]);
    evidence_number(finding, "workers_needed", needed);
    if (needed > fmin(cpus, model_fact_number(context->model, 0, FACT_CPU_QUOTA)))
        return verdict_text(context->verdict,
                            "%s: it would take about %.0f workers to keep up, which is more than the job has CPUs",
                            cheaper, needed);
    if (waiting && stack_has_tag(model_stack(context->model, waiting->stack), TAG(DATA_LOADER)))
        return verdict_text(context->verdict, "raise num_workers to about %.0f, with persistent_workers=True; or %s",
                            needed, cheaper);
    return verdict_text(context->verdict, "load in about %.0f processes at once; or %s", needed, cheaper);
}

struct finding *blame_input(const struct rule_context *context, const struct starvation *starvation) {
    struct verdict *verdict = context->verdict;
    double share = starvation->shares[USE_INPUT], seconds = span_length(starvation->steady);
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
        add_starved(context, starvation, "input-pipeline", blames_worker ? making : waiting, share);
    finding->summary = "the GPU is mostly idle because the job waits for its input";
    finding->fix = loader_fix(context, starvation, workers, finding);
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

static struct finding *input_pipeline(const struct rule_context *context, const struct starvation *starvation) {
    bool is_major =
        starvation->shares[USE_INPUT] >= MAJOR_SHARE && starvation->least_shares[USE_INPUT] >= SHARE_THROUGHOUT;
    return is_major ? blame_input(context, starvation) : NULL;
}

// Collecting garbage and emptying a pool's cache are often done together, in the hope of saving memory.
struct finding *blame_tidying(const struct rule_context *context, const struct starvation *starvation) {
    struct verdict *verdict = context->verdict;
    double collecting = starvation->shares[USE_COLLECTOR], emptying = starvation->shares[USE_EMPTYING];
    const struct hot_line *line = hottest(&starvation->lines[collecting >= emptying ? USE_COLLECTOR : USE_EMPTYING]);
    struct finding *finding =
        add_starved(context, starvation, collecting >= emptying ? "gc" : "host-code", line, collecting + emptying);
    const struct framework *framework = launching_framework(starvation->process);
    const struct hot_line *collector = hottest(&starvation->lines[USE_COLLECTOR]);
    const char *empty =
        framework && framework->pool.empty_cache ? framework->pool.empty_cache : "the call that empties the cache";
    const char *collect =
        collector && line_tags(collector->frame->source, TAG(COLLECTS))
            ? "take `gc.collect()` out of the loop, or call it every few hundred steps"
            : "call `gc.freeze()` once the data and the model are loaded, and raise `gc.set_threshold()`";
    finding->traits |= TRAIT_CIRCUMSTANTIAL;
    finding->summary = collecting >= emptying
                           ? "the GPU is mostly idle because the time goes to Python's garbage collector"
                           : "the GPU is mostly idle because the job empties its pool's cache again and again";
    finding->fix = collecting < WORTH_NAMING
                       ? verdict_text(verdict, "take %s out of the loop: the pool reuses that memory by itself", empty)
                   : emptying < WORTH_NAMING ? collect
                                             : verdict_text(verdict, "%s, and do without %s", collect, empty);
    if (collecting >= WORTH_NAMING)
        verdict_say(verdict, &finding->details, "%.0f%% of the time goes to collecting garbage",
                    100 * fmin(collecting, 1));
    if (emptying >= WORTH_NAMING)
        verdict_say(verdict, &finding->details, "%.0f%% of the time goes to emptying the cache",
                    100 * fmin(emptying, 1));
    return finding;
}

static struct finding *tidying(const struct rule_context *context, const struct starvation *starvation) {
    bool is_major =
        starvation->shares[USE_COLLECTOR] + starvation->shares[USE_EMPTYING] >= TIDYING_SHARE &&
        starvation->least_shares[USE_COLLECTOR] + starvation->least_shares[USE_EMPTYING] >= TIDYING_SHARE / 2;
    return is_major ? blame_tidying(context, starvation) : NULL;
}

// A framework that is meant to run a step as one program runs it as hundreds, most of them from one line.
static struct finding *eager_operations(const struct rule_context *context, const struct starvation *starvation) {
    const double least_per_step = 20, many_per_step = 200;
    const struct framework *framework = launching_framework(starvation->process);
    const struct hot_line *line = hottest(&starvation->lines[USE_HOST]);
    if (!framework || !framework->eager.metric || !line) return NULL;
    const struct series *programs =
        model_series(context->model, framework->eager.metric, starvation->process->row.id, NO_DEVICE);
    double per_step = series_increase(programs, starvation->steady.from, starvation->steady.to) / starvation->steps;
    double share = line->seconds / span_length(starvation->steady);
    if (!(per_step >= least_per_step) || share < SHARE_THROUGHOUT) return NULL;
    struct finding *finding = add_starved(context, starvation, "host-code", line, share);
    finding->traits |= TRAIT_CIRCUMSTANTIAL;
    if (per_step < many_per_step || share < MAJOR_SHARE) finding->severity = SEVERITY_NOTE;
    finding->summary = verdict_text(
        context->verdict, "the GPU is mostly idle because %s runs a step as many small programs", framework->title);
    finding->fix = framework->eager.fix;
    evidence_number(finding, "programs_per_step", per_step);
    verdict_say(context->verdict, &finding->details, "%s programs are run in each step",
                count_text(round(per_step)).text);
    list_lines(context, finding, &starvation->lines[USE_HOST], span_length(starvation->steady), "the");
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
    struct finding *finding = add_starved(context, starvation, "sync", line, starvation->wait_share);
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
    struct finding *finding = add_starved(context, starvation, "host-code", hottest(lines), share);
    finding->traits |= TRAIT_CIRCUMSTANTIAL;
    finding->summary = "the GPU is mostly idle because the job computes on the CPU between launches";
    finding->fix =
        "move this work to the GPU, vectorise it, do it once outside the loop, or overlap it with the GPU's in "
        "another process";
    const struct framework *framework = launching_framework(starvation->process);
    if (framework && framework->cpu_module &&
        stack_has_tag(stack_below_user(model_stack(context->model, hottest(lines)->stack)), TAG(FORWARD)) &&
        series_increase(
            model_series(context->model, framework->cpu_bytes_metric, starvation->process->row.id, NO_DEVICE),
            starvation->steady.from, starvation->steady.to) > 0)
        finding->fix = framework->cpu_module;
    evidence_number(finding, "launches_per_second", starvation->launches_per_second);
    list_lines(context, finding, lines, seconds, "the");
    return finding;
}

struct finding *explain_starvation(const struct rule_context *context, const struct starvation *starvation) {
    static struct finding *(*const CAUSES[])(const struct rule_context *, const struct starvation *) = {
        recompiling, cpu_quota, tidying, input_pipeline, eager_operations, many_waits, host_code};
    struct finding *finding = NULL;
    for (size_t i = 0; i < COUNT_OF(CAUSES) && !finding; i++) finding = CAUSES[i](context, starvation);
    return finding;
}
