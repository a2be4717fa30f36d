#include "analysis/host/shortage.h"

#include <math.h>
#include <signal.h>

#include "analysis/endings.h"
#include "analysis/host/lines.h"
#include "base/strings.h"
#include "schema/names.h"
#include "schema/names_host.h"

static const double LOOK_BACK_SECONDS = 1.5, PROOF_SECONDS = 3, FATAL_WITHIN_SECONDS = 5, SAME_MOMENT_SECONDS = 0.5;
// Shares of the limit. Ray's is sharp, and is missed only by what grows between two samples.
static const double NEAR_RAY_LIMIT = 0.985, NEAR_FOR_WATCHDOG = 0.9, NEAR_FOR_STRANGER = 0.95, NEARLY_FULL = 0.9;
static const double MOSTLY_FULL = 0.7;

static double most_before(const struct model *model, const char *metric, double time) {
    return series_high(host_series(model, NULL, metric), time - LOOK_BACK_SECONDS, time + 0.1);
}

static double hard_limit(const struct model *model) {
    return fmax(model_fact_number(model, 0, FACT_HOST_HARD_LIMIT), model_fact_number(model, 0, FACT_HOST_LIMIT));
}

static const struct row_event *kernel_kill_near(const struct model *model, const struct process *victim) {
    for (size_t i = 0; i < model->events.count; i++) {
        const struct row_event *event = model->events.items[i];
        double delay = victim->row.ended - event->time; // a large process takes seconds to give its pages back
        if (delay > -PROOF_SECONDS && delay < 10 * PROOF_SECONDS && text_is(event->kind, EVENT_OOM_KILL)) return event;
    }
    return NULL;
}

static bool was_killed_by_job(const struct model *model, const struct row_event *sent, struct shortage *shortage) {
    shortage->killer = model_process(model, sent->process);
    shortage->time = sent->time;
    double used = most_before(model, METRIC_HOST_USED, sent->time);
    if (shortage->killer && text_is(shortage->killer->row.name, NAME_RAYLET)) {
        if (text_is(shortage->victim->row.name, NAME_RAY_AGENT)) return false; // the monitor kills only workers
        shortage->kind = KILLED_BY_RAY;
        shortage->limit = model_fact_number(model, 0, FACT_RAY_LIMIT);
        double gain = used - series_at(host_series(model, NULL, METRIC_HOST_USED), sent->time - LOOK_BACK_SECONDS);
        return used + fmax(gain, 0) / 4 >= NEAR_RAY_LIMIT * shortage->limit;
    }
    // A launcher also kills: the workers that are left when it is done, or when one of them has failed.
    shortage->kind = KILLED_BY_JOB;
    const struct series *own = host_series(model, shortage->victim, METRIC_HOST_FOOTPRINT);
    bool is_large = series_high(own, sent->time - LOOK_BACK_SECONDS, sent->time) >= shortage->limit / 4;
    bool asked_first = sent_by_job(model, shortage->victim, SIGTERM);
    return used >= NEAR_FOR_WATCHDOG * shortage->limit && is_large && !asked_first && job_has_failed(model);
}

static double size_at(const struct model *model, const struct process *process, double time) {
    return fmax(series_high(host_series(model, process, METRIC_HOST_FOOTPRINT), time - LOOK_BACK_SECONDS, time), 0);
}

static enum shortage_kind kernel_reason(const struct model *model, const struct shortage *shortage) {
    double memory = model_fact_number(model, 0, FACT_HOST_MEMORY);
    bool machine_is_full = most_before(model, METRIC_HOST_MACHINE, shortage->time) >= NEAR_FOR_STRANGER * memory &&
                           most_before(model, METRIC_HOST_USED, shortage->time) < NEARLY_FULL * shortage->limit;
    return shortage->limit < memory && !machine_is_full ? KILLED_BY_CGROUP : KILLED_BY_KERNEL;
}

// A process can take much between two samples, so what it had allocated counts too.
static bool was_short(const struct model *model, const struct process *victim, double time, double limit) {
    double allocated = lines_by_size(model, victim, HOST_KINDS, time - LOOK_BACK_SECONDS, time + 1).total;
    double machine = most_before(model, METRIC_HOST_MACHINE, time) / model_fact_number(model, 0, FACT_HOST_MEMORY);
    return fmax(fmax(most_before(model, METRIC_HOST_USED, time), allocated) / limit, machine) >= MOSTLY_FULL;
}

static bool was_killed(const struct model *model, const struct process *victim, struct shortage *shortage) {
    bool status_unknown = victim->row.exit_code < 0 && !fatal_signal(victim) && victim->row.hooked;
    if (isnan(victim->row.ended) || (victim->row.signal != SIGKILL && !status_unknown)) return false;
    double limit = model_fact_number(model, 0, FACT_HOST_LIMIT);
    *shortage = (struct shortage){.victim = victim, .time = victim->row.ended, .limit = limit};
    const struct row_event *sent = sent_by_job(model, victim, SIGKILL), *proof = kernel_kill_near(model, victim);
    // A launcher that has lost a worker may kill them all, the dead one too.
    shortage->is_doubtful = proof && (sent || status_unknown);
    if (shortage->is_doubtful && fabs(victim->row.ended - proof->time) > SAME_MOMENT_SECONDS) proof = NULL;
    // The machine's counter also counts the kills of other jobs' processes.
    if (proof && !text_is(proof->name, "cgroup") && !was_short(model, victim, proof->time, hard_limit(model)))
        proof = NULL;
    if (proof) {
        shortage->time = fmin(proof->time, shortage->time);
        shortage->limit = hard_limit(model);
        shortage->kind = kernel_reason(model, shortage);
        return true;
    }
    if (sent) return was_killed_by_job(model, sent, shortage);
    shortage->kind = KILLED_FROM_OUTSIDE;
    return !status_unknown && most_before(model, METRIC_HOST_USED, shortage->time) >= NEAR_FOR_STRANGER * limit &&
           !(told_to_stop_at(model) <= shortage->time);
}

// Programs probe with requests that they can do without. One that mattered ends the process, or the job.
static bool was_fatal(const struct model *model, const struct process *process, const struct row_event *event,
                      double within) {
    if (!event || told_to_stop_at(model) < event->time + within) return false;
    return failed_within(model, process, event->time, within) || job_failed_within(model, event->time, within);
}

static bool was_refused(const struct model *model, const struct process *victim, struct shortage *shortage) {
    const struct row_event *request = last_event(victim, EVENT_ALLOCATION_FAILED);
    if (!was_fatal(model, victim, request, FATAL_WITHIN_SECONDS)) return false;
    // Failing again while it cleans up says less than the first of the run of failures.
    for (size_t i = victim->events.count; i-- > 0;) {
        const struct row_event *event = victim->events.items[i];
        if (text_is(event->kind, EVENT_ALLOCATION_FAILED) && request->time - event->time < 0.5) request = event;
    }
    bool is_own = request->target > 0;
    *shortage = (struct shortage){ALLOCATION_FAILED,
                                  victim,
                                  .request = request,
                                  .time = request->time,
                                  .limit = is_own ? (double)request->target : hard_limit(model),
                                  .is_per_process = is_own};
    return true;
}

// The file is often gone by the next sample, so the test is whether what the victim had mapped could have fitted.
static bool had_bus_error_in_shm(const struct model *model, const struct process *victim, double size) {
    if (fatal_signal(victim) != SIGBUS) return false;
    double time = time_of_death(model, victim);
    double mapped = lines_by_size(model, victim, KIND_BIT(SITE_SHARED_MEMORY), time - 1, time + 1).total;
    if (victim->row.hooked && !(mapped > 0)) return false;
    double used = fmax(series_high(host_series(model, NULL, METRIC_SHM_USED), time - 1, time + 0.5), 0);
    return used + mapped >= NEARLY_FULL * size;
}

static bool filled_shm(const struct model *model, const struct process *victim, struct shortage *shortage) {
    double size = model_fact_number(model, 0, FACT_SHM_SIZE);
    const struct row_event *request = last_event(victim, EVENT_SHARED_MEMORY_FULL);
    // A DataLoader's worker may fail on a background thread, and the job then waits for its batch for ever.
    bool loses_batch = text_starts(victim->row.name, NAME_DATA_LOADER);
    if (!loses_batch && !was_fatal(model, victim, request, 3 * FATAL_WITHIN_SECONDS)) request = NULL;
    if (!request && !had_bus_error_in_shm(model, victim, size)) return false;
    double time = request ? request->time : time_of_death(model, victim);
    *shortage = (struct shortage){SHARED_MEMORY_FULL, victim, .request = request, .time = time, .limit = size};
    return true;
}

// Of those that died of one kill's consequences, the kernel's own choice was the largest.
static bool comes_before(const struct model *model, const struct shortage *a, const struct shortage *b) {
    if (a->time != b->time) return a->time < b->time;
    if (a->is_doubtful != b->is_doubtful) return b->is_doubtful;
    return size_at(model, a->victim, a->time) > size_at(model, b->victim, b->time);
}

static int kernel_kills(const struct model *model) {
    double kills = 0;
    for (size_t i = 0; i < model->events.count; i++)
        if (text_is(model->events.items[i]->kind, EVENT_OOM_KILL)) kills += (double)model->events.items[i]->code;
    return (int)fmax(fmin(kills, INT32_MAX), 1);
}

bool shortage_find(const struct model *model, struct shortage *shortage) {
    int victims = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        struct shortage found;
        if (!process->row.in_job) continue;
        if (!was_killed(model, process, &found) && !filled_shm(model, process, &found) &&
            !was_refused(model, process, &found))
            continue;
        if (!victims++ || comes_before(model, &found, shortage)) *shortage = found;
    }
    if (!victims) return false;
    bool by_kernel = shortage->kind == KILLED_BY_KERNEL || shortage->kind == KILLED_BY_CGROUP;
    shortage->victims = by_kernel && kernel_kills(model) < victims ? kernel_kills(model) : victims;
    return true;
}
