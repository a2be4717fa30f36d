// host-oom: who was killed or refused, by whom, and why memory was short. It names the holder, not the victim.
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "detect/host/deaths.h"
#include "detect/host/leak.h"
#include "detect/host/shortage.h"
#include "store/names_host.h"

static const double LEAST_LEAK_SECONDS = 1, START_UP_SECONDS = 3;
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

struct autopsy {
    const struct inquiry *inquiry;
    struct shortage shortage;
    struct tenancy tenancy;
    const struct leak *leak; // the largest that was under way; may be NULL
};

static struct finding *open_finding(const struct autopsy *autopsy, const char *cause, const char *why) {
    const struct model *model = autopsy->inquiry->model;
    struct verdict *verdict = autopsy->inquiry->verdict;
    const struct shortage *shortage = &autopsy->shortage;
    struct finding *finding =
        verdict_add(verdict, "host-oom", cause, job_has_failed(model) ? SEVERITY_ERROR : SEVERITY_WARNING);
    finding->summary =
        verdict_text(verdict, "%s %s: %s", process_label(verdict, shortage->victim), KINDS[shortage->kind].fate, why);
    finding->from = finding->to = shortage->time;
    if (shortage->kind != SHARED_MEMORY_FULL) finding->ledger = autopsy->tenancy.ledger;

    double held = series_at(host_series(model, shortage->victim, METRIC_HOST_FOOTPRINT), autopsy->tenancy.time);
    evidence_text(verdict, finding, "victim", shortage->victim->row.name);
    evidence_number(finding, "victim_pid", shortage->victim->row.pid);
    evidence_number(finding, "victim_bytes", held);
    evidence_number(finding, "victims", shortage->victims);
    evidence_text(verdict, finding, "killer", KINDS[shortage->kind].killer);
    if (shortage->killer) evidence_number(finding, "killer_pid", shortage->killer->row.pid);
    evidence_number(finding, "limit_bytes", shortage->limit);
    evidence_number(finding, "job_bytes", autopsy->tenancy.job);

    const char *limit = KINDS[shortage->kind].limit;
    if (!limit)
        limit = text_is(model_fact(model, 0, FACT_HOST_LIMIT_KIND), "cgroup") ? "the cgroup's limit"
                                                                              : "the machine's memory";
    if (shortage->is_per_process) limit = "its limit on address space (`ulimit -v`)";
    verdict_say(verdict, &finding->details, "%s is %s", limit, bytes_text(shortage->limit).text);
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

static struct location request_location(const struct autopsy *autopsy) {
    const struct row_event *request = autopsy->shortage.request;
    return locate(autopsy->inquiry, autopsy->shortage.victim->row.id, request ? request->stack : 0, NO_DEVICE);
}

static void relate_victim(const struct autopsy *autopsy, struct finding *finding) {
    struct verdict *verdict = autopsy->inquiry->verdict;
    if (finding->location.process != autopsy->shortage.victim->row.id)
        verdict_say(verdict, &finding->notes, "%s is the victim, not the cause",
                    process_label(verdict, autopsy->shortage.victim));
    if (!autopsy->shortage.request) return;
    struct location request = request_location(autopsy);
    if (frames_share_line(finding->location.where, request.where)) return;
    request.label = "the request that failed";
    *LIST_PUSH(&finding->related) = request;
}

static struct holder largest_line(const struct autopsy *autopsy, const struct process *process, unsigned kinds) {
    return holders_by_size(autopsy->inquiry->model, process, kinds, autopsy->tenancy.time, autopsy->shortage.time + 0.2)
        .first;
}

static void blame_line(const struct autopsy *autopsy, struct finding *finding, const struct process *process,
                       struct holder holder) {
    finding->location = locate(autopsy->inquiry, process->row.id, holder.site ? holder.site->row.stack : 0, NO_DEVICE);
    if (holder.site)
        verdict_say(autopsy->inquiry->verdict, &finding->details, "this line had allocated the most, about %s",
                    bytes_text(holder.amount).text);
}

// The leak is this finding's cause, so it is not also one of its own.
static void adopt_leak(const struct autopsy *autopsy, struct finding *finding) {
    struct verdict *verdict = autopsy->inquiry->verdict;
    const char *kind = leak_cause_name(autopsy->leak->cause);
    for (size_t i = verdict->findings.count; i-- > 0;) {
        struct finding *other = verdict->findings.items[i];
        if (text_is(other->id, "host-leak") && text_is(other->cause, kind)) verdict_remove(verdict, other);
    }
    leak_present(autopsy->inquiry, autopsy->leak, finding);
    evidence_text(verdict, finding, "leak_cause", kind);
    relate_victim(autopsy, finding);
}

static void blame_leak(const struct autopsy *autopsy) {
    const struct leak *leak = autopsy->leak;
    const char *why = leak_summary(autopsy->inquiry, leak);
    if (leak->processes == 1 && leak->process != autopsy->shortage.victim)
        why = verdict_text(autopsy->inquiry->verdict, "in %s, %s",
                           process_label(autopsy->inquiry->verdict, leak->process), why);
    adopt_leak(autopsy, open_finding(autopsy, "leak", why));
}

static void blame_shared_memory(const struct autopsy *autopsy) {
    bool leaks = autopsy->leak && autopsy->leak->cause == LEAK_SHARED_MEMORY;
    struct finding *finding = open_finding(autopsy, "shared-memory",
                                           leaks ? leak_summary(autopsy->inquiry, autopsy->leak)
                                                 : "the job needs more shared memory than there is");
    if (leaks) {
        adopt_leak(autopsy, finding);
        return;
    }
    const struct process *victim = autopsy->shortage.victim;
    if (autopsy->shortage.request)
        finding->location = request_location(autopsy);
    else
        blame_line(autopsy, finding, victim, largest_line(autopsy, victim, KIND_BIT(SITE_SHARED_MEMORY)));
    finding->fix = "enlarge /dev/shm (`docker run --shm-size=8g`; in Kubernetes, an `emptyDir` with `medium: Memory`), "
                   "or lower `num_workers`, `prefetch_factor` or the batch size";
}

static void blame_neighbours(const struct autopsy *autopsy) {
    struct verdict *verdict = autopsy->inquiry->verdict;
    const struct tenancy *tenancy = &autopsy->tenancy;
    struct finding *finding = open_finding(
        autopsy, "other-process",
        verdict_text(verdict, "%s was held outside the job", bytes_text(tenancy->used - tenancy->job).text));
    const struct process *holder = tenancy->neighbour.process;
    finding->location = locate(autopsy->inquiry, (holder ? holder : autopsy->shortage.victim)->row.id, 0, NO_DEVICE);
    if (holder)
        verdict_say(verdict, &finding->details, "%s held %s", process_label(verdict, holder),
                    bytes_text(tenancy->neighbour.bytes).text);
    finding->fix = "stop or move what else is using this memory, or ask the scheduler for memory of the job's own";
    relate_victim(autopsy, finding);
}

struct crew {
    const struct process *largest;
    double sampled, needed, each; // in the ledger; in all, and at most for one
    int count;
};

// A worker that was still filling up would have gone on to touch what it had allocated.
static double need_of(const struct autopsy *autopsy, const struct process *worker) {
    const struct series *footprint = host_series(autopsy->inquiry->model, worker, METRIC_HOST_FOOTPRINT);
    double allocated = largest_line(autopsy, worker, PRIVATE_KINDS).amount;
    return fmax(series_high(footprint, worker->row.started, autopsy->shortage.time),
                allocated < autopsy->shortage.limit ? allocated : 0);
}

// A process and its live siblings of the same name, those too that are newer than the last sample.
static struct crew crew_of(const struct autopsy *autopsy, const struct row_process *worker) {
    const struct model *model = autopsy->inquiry->model;
    struct crew crew = {0};
    for (size_t i = 0; i < model->processes.count && worker->parent; i++) {
        const struct process *other = model->processes.items[i];
        const struct row_process *row = &other->row;
        bool is_alike = strncmp(row->name, worker->name, strcspn(worker->name, "0123456789")) == 0 ||
                        (text_is(row->command, worker->command) && !text_starts(row->name, "Ray "));
        if (row->parent != worker->parent || !is_alike) continue;
        if (row->started > autopsy->shortage.time || row->ended < autopsy->tenancy.time) continue;
        double need = need_of(autopsy, other);
        if (need > crew.each) crew.each = need, crew.largest = other;
        crew.sampled += fmax(series_at(host_series(model, other, METRIC_HOST_FOOTPRINT), autopsy->tenancy.time), 0);
        crew.needed += need;
        crew.count++;
    }
    return crew;
}

static bool blame_workers(const struct autopsy *autopsy) {
    const struct tenancy *tenancy = &autopsy->tenancy;
    struct crew crew = crew_of(autopsy, &autopsy->shortage.victim->row);
    for (size_t i = 0; i < tenancy->tenants.count && i < 2; i++) { // the largest may be their parent
        struct crew found = crew_of(autopsy, &tenancy->tenants.items[i].process->row);
        if (found.needed > crew.needed) crew = found;
    }
    bool is_one_large_worker = crew.needed < 1.25 * crew.each;
    if (!crew.largest || is_one_large_worker || crew.needed < tenancy->job / 2 || autopsy->shortage.is_per_process)
        return false;
    double rest = tenancy->used - crew.sampled, each = crew.each;
    double fit = fmin(floor((HEADROOM * autopsy->shortage.limit - rest) / each), crew.count - 1);
    if (!(fit >= 1)) return false;

    struct verdict *verdict = autopsy->inquiry->verdict;
    struct finding *finding =
        open_finding(autopsy, "too-many-workers",
                     verdict_text(verdict, "%d workers of %s each do not fit", crew.count, bytes_text(each).text));
    blame_line(autopsy, finding, crew.largest, largest_line(autopsy, crew.largest, HOST_KINDS));
    evidence_number(finding, "workers", crew.count);
    evidence_number(finding, "bytes_per_worker", each);
    evidence_number(finding, "workers_that_fit", fit);
    finding->fix = verdict_text(verdict, "run at most %.0f at a time, or give the job %s", fit,
                                bytes_text((rest + each * crew.count) / HEADROOM).text);
    return true;
}

static void blame_working_set(const struct autopsy *autopsy) {
    const struct shortage *shortage = &autopsy->shortage;
    const struct tenancy *tenancy = &autopsy->tenancy;
    // A process can fill the memory between two samples, but not without allocating it.
    const struct process *process = tenancy->tenants.count ? tenancy->tenants.items[0].process : shortage->victim;
    struct holder line = largest_line(autopsy, process, HOST_KINDS),
                  own = largest_line(autopsy, shortage->victim, HOST_KINDS);
    if (own.amount > line.amount && own.amount > tenancy->job / 2) process = shortage->victim, line = own;
    bool is_request = shortage->request && (double)shortage->request->bytes > line.amount;
    bool is_oversized = is_request && (double)shortage->request->bytes > shortage->limit;
    struct finding *finding = open_finding(autopsy, "working-set",
                                           is_oversized ? "one request is larger than all the memory there is"
                                                        : "what the job holds at once does not fit");
    finding->fix =
        is_oversized
            ? "check how this size is worked out (a shape, a broadcast, a negative or overflowed number), or work in "
              "pieces"
            : "hold less at once (read the data in pieces, or map it from a file), or give the job more memory";
    if (is_request) {
        finding->location = request_location(autopsy);
        return;
    }
    blame_line(autopsy, finding, process, line);
    relate_victim(autopsy, finding);
}

static void explain(const struct autopsy *autopsy) {
    const struct tenancy *tenancy = &autopsy->tenancy;
    const struct shortage *shortage = &autopsy->shortage;
    double leaked = autopsy->leak ? autopsy->leak->bytes : 0, outside = tenancy->used - tenancy->job;
    double asked = shortage->request ? (double)shortage->request->bytes : 0;
    bool leak_matters = leaked > 0 && leaked >= tenancy->job / 4 && asked < shortage->limit;
    bool crowded_out = outside >= shortage->limit / 2 && asked < shortage->limit;
    if (shortage->kind == SHARED_MEMORY_FULL)
        blame_shared_memory(autopsy);
    else if (leak_matters && (!crowded_out || leaked >= shortage->limit / 10))
        blame_leak(autopsy);
    else if (crowded_out)
        blame_neighbours(autopsy);
    else if (asked >= shortage->limit || !blame_workers(autopsy))
        blame_working_set(autopsy);
}

// Workers that are starting pile up too; how many fit is the better answer.
static bool is_start_up(const struct leak *leak) {
    double seconds = leak->trend.to - leak->trend.from;
    if (leak->cause == LEAK_PROCESSES) return seconds < 2 * START_UP_SECONDS;
    return leak->processes > 1 && seconds < START_UP_SECONDS;
}

void detect_host_oom(const struct inquiry *inquiry) {
    struct autopsy autopsy = {.inquiry = inquiry};
    if (!shortage_find(inquiry->model, &autopsy.shortage)) return;
    autopsy.tenancy = tenancy_at(inquiry, &autopsy.shortage);
    struct leak_search search = {inquiry, .until = autopsy.shortage.time, .least_seconds = LEAST_LEAK_SECONDS};
    leaks_find(&search);
    for (size_t i = 0; i < search.leaks.count && !autopsy.leak; i++) {
        const struct leak *leak = &search.leaks.items[i];
        bool is_elsewhere = autopsy.shortage.kind == SHARED_MEMORY_FULL && leak->cause != LEAK_SHARED_MEMORY;
        if (!is_start_up(leak) && !is_elsewhere) autopsy.leak = leak;
    }
    explain(&autopsy);
    free(search.leaks.items);
    free(autopsy.tenancy.tenants.items);
}
