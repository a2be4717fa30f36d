// host-oom: who was killed or refused, by whom, and why memory was short. It names the holder, not the victim.
#include <math.h>
#include <stdlib.h>

#include "analysis/endings.h"
#include "analysis/stacks.h"
#include "base/strings.h"
#include "base/units.h"
#include "rules/host-oom/ledger.h"
#include "rules/shared/leak_text.h"
#include "schema/names_host.h"

static const double START_UP_SECONDS = 3;
static const double HEADROOM = 0.95; // of the limit, in counting how many workers fit

static const struct {
    const char *killer, *fate, *limit;
} KINDS[] = {
    [KILLED_BY_KERNEL] = {"kernel", "was killed by the kernel for want of memory", NULL},
    [KILLED_BY_CGROUP] = {"cgroup", "was killed at the cgroup's memory limit", NULL},
    [KILLED_BY_RAY] = {"ray", "was killed by Ray's memory monitor", "Ray's threshold"},
    [KILLED_BY_JOB] = {"job", "was killed by another process of the job with memory nearly full", NULL},
    [KILLED_FROM_OUTSIDE] = {"outside", "was killed from outside the job with memory nearly full", NULL},
    [ALLOCATION_FAILED] = {"none", "failed when it could not allocate memory", NULL},
    [SHARED_MEMORY_FULL] = {"none", "failed because /dev/shm is full", "the size of /dev/shm"},
};

struct host_diagnosis {
    const struct rule_context *context;
    struct shortage shortage;
    struct host_usage usage;
    const struct leak *leak; // the largest that was under way; may be NULL
};

static const char *limit_name(const struct model *model, const struct shortage *shortage) {
    if (shortage->is_per_process) return "its limit on address space (`ulimit -v`)";
    if (KINDS[shortage->kind].limit) return KINDS[shortage->kind].limit;
    if (shortage->limit < model_fact_number(model, 0, FACT_HOST_HARD_LIMIT))
        return "the cgroup's `memory.high`, above which the kernel throttles it,";
    bool is_cgroups = text_is(model_fact(model, 0, FACT_HOST_LIMIT_KIND), "cgroup") &&
                      shortage->limit != model_fact_number(model, 0, FACT_HOST_MEMORY);
    return is_cgroups ? "the cgroup's limit" : "the machine's memory";
}

static struct finding *open_finding(const struct host_diagnosis *diagnosis, const char *cause, const char *why) {
    const struct model *model = diagnosis->context->model;
    struct verdict *verdict = diagnosis->context->verdict;
    const struct shortage *shortage = &diagnosis->shortage;
    struct finding *finding =
        verdict_add(verdict, "host-oom", cause, job_has_failed(model) ? SEVERITY_ERROR : SEVERITY_WARNING);
    finding->summary =
        verdict_text(verdict, "%s %s: %s", process_label(verdict, shortage->victim), KINDS[shortage->kind].fate, why);
    finding->traits = TRAIT_HOST | TRAIT_OUT_OF_MEMORY;
    finding->from = finding->to = shortage->time;
    if (shortage->kind != SHARED_MEMORY_FULL) finding->ledger = diagnosis->usage.ledger;

    double held = series_at(host_series(model, shortage->victim, METRIC_HOST_FOOTPRINT), diagnosis->usage.time);
    evidence_text(verdict, finding, "victim", shortage->victim->row.name);
    evidence_number(finding, "victim_pid", shortage->victim->row.pid);
    evidence_number(finding, "victim_bytes", held);
    evidence_number(finding, "victims", shortage->victims);
    evidence_text(verdict, finding, "killer", KINDS[shortage->kind].killer);
    if (shortage->killer) evidence_number(finding, "killer_pid", shortage->killer->row.pid);
    evidence_number(finding, "limit_bytes", shortage->limit);
    evidence_number(finding, "job_bytes", diagnosis->usage.job);

    verdict_say(verdict, &finding->details, "%s is %s", limit_name(model, shortage), bytes_text(shortage->limit).text);
    if (!isnan(held) && shortage->kind != SHARED_MEMORY_FULL)
        verdict_say(verdict, &finding->details, "%s held %s when last sampled",
                    process_label(verdict, shortage->victim), bytes_text(held).text);
    if (shortage->kind == KILLED_BY_JOB)
        verdict_say(verdict, &finding->details, "the signal came from %s", process_label(verdict, shortage->killer));
    if (shortage->victims > 1)
        verdict_say(verdict, &finding->details, "it was the first of %d processes to go that way", shortage->victims);
    if (shortage->request) {
        evidence_number(finding, "requested_bytes", (double)shortage->request->bytes);
        verdict_say(verdict, &finding->details, "it asked for %s", bytes_text((double)shortage->request->bytes).text);
    }
    return finding;
}

static struct location request_location(const struct host_diagnosis *diagnosis) {
    const struct row_event *request = diagnosis->shortage.request;
    return locate(diagnosis->context, diagnosis->shortage.victim->row.id, request ? request->stack : 0, NO_DEVICE);
}

static void relate_victim(const struct host_diagnosis *diagnosis, struct finding *finding) {
    struct verdict *verdict = diagnosis->context->verdict;
    if (finding->location.process != diagnosis->shortage.victim->row.id)
        verdict_say(verdict, &finding->notes, "%s is the victim, not the cause",
                    process_label(verdict, diagnosis->shortage.victim));
    if (!diagnosis->shortage.request) return;
    struct location request = request_location(diagnosis);
    if (frames_share_line(finding->location.where, request.where)) return;
    request.label = "the request that failed";
    *LIST_PUSH(&finding->related) = request;
}

static struct line_total largest_line(const struct host_diagnosis *diagnosis, const struct process *process,
                                      unsigned kinds) {
    return lines_by_size(diagnosis->context->model, process, kinds, diagnosis->usage.time,
                         diagnosis->shortage.time + 0.2)
        .first;
}

static void blame_line(const struct host_diagnosis *diagnosis, struct finding *finding, const struct process *process,
                       struct line_total holder) {
    finding->location =
        locate(diagnosis->context, process->row.id, holder.site ? holder.site->row.stack : 0, NO_DEVICE);
    if (holder.site)
        verdict_say(diagnosis->context->verdict, &finding->details, "this line had allocated the most, about %s",
                    bytes_text(holder.amount).text);
}

static void adopt_leak(const struct host_diagnosis *diagnosis, struct finding *finding) {
    describe_leak(diagnosis->context, &HOST_LEAK_WORDS, diagnosis->leak, finding);
    finding->to = diagnosis->shortage.time;
    evidence_text(diagnosis->context->verdict, finding, "leak_cause",
                  HOST_LEAK_WORDS.cause(diagnosis->leak->parts.items));
    relate_victim(diagnosis, finding);
}

static void blame_leak(const struct host_diagnosis *diagnosis) {
    const struct leak *leak = diagnosis->leak;
    const char *why = leak_summary(diagnosis->context, &HOST_LEAK_WORDS, leak);
    if (leak->parts.count == 1 && leak->parts.items[0].process != diagnosis->shortage.victim)
        why = verdict_text(diagnosis->context->verdict, "in %s, %s",
                           process_label(diagnosis->context->verdict, leak->parts.items[0].process), why);
    adopt_leak(diagnosis, open_finding(diagnosis, "leak", why));
}

static void blame_shared_memory(const struct host_diagnosis *diagnosis) {
    bool leaks = diagnosis->leak && diagnosis->leak->parts.items[0].cause == LEAK_SHARED_MEMORY;
    struct finding *finding = open_finding(diagnosis, "shared-memory",
                                           leaks ? leak_summary(diagnosis->context, &HOST_LEAK_WORDS, diagnosis->leak)
                                                 : "the job needs more shared memory than there is");
    if (leaks) {
        adopt_leak(diagnosis, finding);
        return;
    }
    const struct process *victim = diagnosis->shortage.victim;
    if (diagnosis->shortage.request)
        finding->location = request_location(diagnosis);
    else
        blame_line(diagnosis, finding, victim, largest_line(diagnosis, victim, KIND_BIT(SITE_SHARED_MEMORY)));
    finding->fix = "enlarge /dev/shm (`docker run --shm-size=8g`; in Kubernetes, an `emptyDir` with `medium: Memory`), "
                   "or lower `num_workers`, `prefetch_factor` or the batch size";
}

static void blame_neighbours(const struct host_diagnosis *diagnosis) {
    struct verdict *verdict = diagnosis->context->verdict;
    const struct host_usage *usage = &diagnosis->usage;
    struct finding *finding =
        open_finding(diagnosis, "other-process",
                     verdict_text(verdict, "%s was held outside the job", bytes_text(usage->used - usage->job).text));
    const struct process *holder = usage->neighbour.process;
    finding->location =
        locate(diagnosis->context, (holder ? holder : diagnosis->shortage.victim)->row.id, 0, NO_DEVICE);
    if (holder)
        verdict_say(verdict, &finding->details, "%s held %s", process_label(verdict, holder),
                    bytes_text(usage->neighbour.bytes).text);
    finding->fix = "stop or move what else is using this memory, or ask the scheduler for memory of the job's own";
    relate_victim(diagnosis, finding);
}

struct worker_group {
    const struct process *largest;
    double sampled, needed, each; // in the ledger; in all, and at most for one
    int count;
};

// A worker that was still filling up would have gone on to touch what it had allocated.
static double need_of(const struct host_diagnosis *diagnosis, const struct process *worker) {
    const struct series *footprint = host_series(diagnosis->context->model, worker, METRIC_HOST_FOOTPRINT);
    double allocated = largest_line(diagnosis, worker, PRIVATE_KINDS).amount;
    return fmax(series_high(footprint, worker->row.started, diagnosis->shortage.time),
                allocated < diagnosis->shortage.limit ? allocated : 0);
}

// A process and its live siblings of the same name, those too that are newer than the last sample.
static struct worker_group worker_group_of(const struct host_diagnosis *diagnosis, const struct process *worker) {
    const struct model *model = diagnosis->context->model;
    struct worker_group workers = {0};
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *other = model->processes.items[i];
        const struct row_process *row = &other->row;
        if (!processes_are_alike(worker, other)) continue;
        if (row->started > diagnosis->shortage.time || row->ended < diagnosis->usage.time) continue;
        double need = need_of(diagnosis, other);
        if (need > workers.each) workers.each = need, workers.largest = other;
        workers.sampled += fmax(series_at(host_series(model, other, METRIC_HOST_FOOTPRINT), diagnosis->usage.time), 0);
        workers.needed += need;
        workers.count++;
    }
    return workers;
}

static bool blame_workers(const struct host_diagnosis *diagnosis) {
    const struct host_usage *usage = &diagnosis->usage;
    struct worker_group workers = worker_group_of(diagnosis, diagnosis->shortage.victim);
    for (size_t i = 0; i < usage->processes.count && i < 2; i++) { // the largest may be their parent
        struct worker_group found = worker_group_of(diagnosis, usage->processes.items[i].process);
        if (found.needed > workers.needed) workers = found;
    }
    bool is_one_large_worker = workers.needed < 1.25 * workers.each;
    if (!workers.largest || is_one_large_worker || workers.needed < usage->job / 2 ||
        diagnosis->shortage.is_per_process)
        return false;
    double rest = usage->used - workers.sampled, each = workers.each;
    double fit = fmin(floor((HEADROOM * diagnosis->shortage.limit - rest) / each), workers.count - 1);
    if (!(fit >= 1)) return false;

    struct verdict *verdict = diagnosis->context->verdict;
    struct finding *finding =
        open_finding(diagnosis, "too-many-workers",
                     verdict_text(verdict, "%d workers of %s each do not fit", workers.count, bytes_text(each).text));
    blame_line(diagnosis, finding, workers.largest, largest_line(diagnosis, workers.largest, HOST_KINDS));
    evidence_number(finding, "workers", workers.count);
    evidence_number(finding, "bytes_per_worker", each);
    evidence_number(finding, "workers_that_fit", fit);
    finding->fix = verdict_text(verdict, "run at most %.0f at a time, or give the job %s", fit,
                                bytes_text((rest + each * workers.count) / HEADROOM).text);
    return true;
}

static void blame_working_set(const struct host_diagnosis *diagnosis) {
    const struct shortage *shortage = &diagnosis->shortage;
    const struct host_usage *usage = &diagnosis->usage;
    // A process can fill the memory between two samples, but not without allocating it.
    const struct process *process = usage->processes.count ? usage->processes.items[0].process : shortage->victim;
    struct line_total line = largest_line(diagnosis, process, HOST_KINDS),
                      own = largest_line(diagnosis, shortage->victim, HOST_KINDS);
    if (own.amount > line.amount && own.amount > usage->job / 2) process = shortage->victim, line = own;
    bool is_request = shortage->request && (double)shortage->request->bytes > line.amount;
    bool is_oversized = is_request && (double)shortage->request->bytes > shortage->limit;
    struct finding *finding = open_finding(diagnosis, "working-set",
                                           is_oversized ? "one request is larger than all the memory there is"
                                                        : "what the job holds at once does not fit");
    finding->fix =
        is_oversized
            ? "check how this size is worked out (a shape, a broadcast, a negative or overflowed number), or work in "
              "pieces"
            : "hold less at once (read the data in pieces, or map it from a file), or give the job more memory";
    if (is_request) {
        finding->location = request_location(diagnosis);
        return;
    }
    blame_line(diagnosis, finding, process, line);
    relate_victim(diagnosis, finding);
}

static void explain(const struct host_diagnosis *diagnosis) {
    const struct host_usage *usage = &diagnosis->usage;
    const struct shortage *shortage = &diagnosis->shortage;
    double leaked = diagnosis->leak ? leak_grown_bytes(diagnosis->leak) : 0, outside = usage->used - usage->job;
    double asked = shortage->request ? (double)shortage->request->bytes : 0;
    bool leak_matters = leaked > 0 && leaked >= usage->job / 4 && asked < shortage->limit;
    bool crowded_out = outside >= shortage->limit / 2 && asked < shortage->limit;
    if (shortage->kind == SHARED_MEMORY_FULL)
        blame_shared_memory(diagnosis);
    else if (leak_matters && (!crowded_out || leaked >= shortage->limit / 10))
        blame_leak(diagnosis);
    else if (crowded_out)
        blame_neighbours(diagnosis);
    else if (asked >= shortage->limit || !blame_workers(diagnosis))
        blame_working_set(diagnosis);
}

// Workers that are starting pile up too; how many fit is the better answer.
static bool is_start_up(const struct leak *leak) {
    double seconds = part_seconds(leak->parts.items);
    if (leak->parts.items[0].cause == LEAK_PROCESSES) return seconds < 2 * START_UP_SECONDS;
    return leak->parts.count > 1 && seconds < START_UP_SECONDS;
}

static void check(const struct rule_context *context) {
    struct host_diagnosis diagnosis = {.context = context};
    if (!context->options.live) name_host_peak(context);
    if (!shortage_find(context->model, &diagnosis.shortage)) return;
    diagnosis.usage = host_usage_at(context, &diagnosis.shortage);
    struct trend_window until = chosen_window(context);
    until.to = fmin(until.to, diagnosis.shortage.time);
    until.fixed_to = false;
    leak_list leaks = host_leaks(context->model, until);
    for (size_t i = 0; i < leaks.count && !diagnosis.leak; i++) {
        const struct leak *leak = &leaks.items[i];
        bool is_elsewhere =
            diagnosis.shortage.kind == SHARED_MEMORY_FULL && leak->parts.items[0].cause != LEAK_SHARED_MEMORY;
        if (!leak->parts.items[0].excuse && !is_start_up(leak) && !is_elsewhere) diagnosis.leak = leak;
    }
    explain(&diagnosis);
    leaks_free(&leaks);
    free(diagnosis.usage.processes.items);
}

const struct rule HOST_OOM_RULE = {"host-oom", "leak too-many-workers working-set other-process shared-memory", check};
