#include "analysis/gpu/failure.h"

#include <math.h>
#include <signal.h>

#include "analysis/endings.h"
#include "analysis/gpu/attempt.h"
#include "base/strings.h"
#include "schema/names.h"

// More work than this after a failure is more than an error path does.
static const double RECOVERY_LAUNCHES = 10, RECOVERY_SECONDS = 60;
static const double AFTERMATH_SECONDS = 5, CLEANUP_SECONDS = 1;

// A pool does not report its failures with every version and back end.
static bool reports_failures(const struct pool *pool, const struct process *process) {
    for (size_t i = 0; i < process->series.count; i++)
        if (text_is(process->series.items[i]->key.metric, pool->reserved_metric)) return true;
    for (size_t i = 0; i < process->events.count; i++)
        if (text_is(process->events.items[i]->name, pool->name)) return true;
    return false;
}

// A pool that empties its cache and asks again says so itself when it gives up. NULL if no such pool asked.
static const struct pool *retrier_of(const struct model *model, const struct process *process,
                                     const struct row_event *event) {
    if (!text_is(event->kind, EVENT_GPU_OOM) || !event->bytes) return NULL;
    for (size_t i = 0; i < POOL_COUNT; i++) {
        const struct pool *pool = pool_at(i);
        if (pool->retrying_module && stack_has_module(model, event->stack, pool->retrying_module) &&
            reports_failures(pool, process))
            return pool;
    }
    return NULL;
}

// A script that probes for the largest batch, and then starts the real job.
static bool was_one_stage(const struct model *model, const struct process *process) {
    for (size_t i = 0; process->row.exit_code == 0 && i < model->processes.count; i++)
        if (model->processes.items[i]->row.in_job && model->processes.items[i]->row.started >= process->row.ended)
            return true;
    return false;
}

// A worker may hand its exception to a parent, which is then the one to fail.
static bool it_or_an_ancestor_failed(const struct model *model, const struct process *process, double since) {
    for (size_t depth = 0; process && depth < model->processes.count; depth++) {
        if (gave_up_within(model, process, since, RECOVERY_SECONDS) &&
            is_own_failure(process->row.exit_code, fatal_signal(process)))
            return true;
        process = model_process(model, process->row.parent);
    }
    return false;
}

static bool is_fatal(const struct failure *failure) {
    const struct model *model = failure->user.model;
    const struct process *process = failure->user.process;
    const struct row_event *event = failure->event;
    if (failure->later_error) return true;
    if (was_one_stage(model, process)) return false;
    double launches = series_last(model_series(model, METRIC_LAUNCHES, process->row.id, NO_DEVICE));
    if (or_zero(launches - event->launches) <= RECOVERY_LAUNCHES)
        return it_or_an_ancestor_failed(model, process, event->time);
    // The program's other threads work on for a moment.
    return process->row.signal == SIGSEGV && !failure->pool && process->row.ended - event->time <= CLEANUP_SECONDS;
}

// While an exception unwinds, clean-up code under the same line may fail as well.
static bool is_aftershock(const struct model *model, const struct row_event *event, const struct row_event *earlier) {
    return earlier && text_is(earlier->kind, EVENT_POOL_OOM) && !text_is(event->kind, EVENT_POOL_OOM) &&
           stack_line_key(model, event->stack) == stack_line_key(model, earlier->stack) &&
           event->time - earlier->time <= CLEANUP_SECONDS;
}

struct failure failure_of(const struct model *model, const struct process *process) {
    struct failure failure = {.user = {model, process, NO_DEVICE}};
    const struct row_event *error = NULL, *refusal = NULL;
    for (size_t i = 0; i < process->events.count; i++) {
        const struct row_event *event = process->events.items[i];
        const struct pool *retrier = retrier_of(model, process, event);
        if (text_is(event->kind, EVENT_CUDA_ERROR)) {
            if (!was_only_a_try(model, event)) error = event;
            if (failure.event && !failure.later_error && !failure.pool && cuda_fault(event->code, CUDA_MEMORY_FAULT) &&
                event->time - failure.event->time <= AFTERMATH_SECONDS)
                failure.later_error = event;
        } else if (retrier) {
            failure.retrier = retrier;
            failure.retries++;
            refusal = event;
        } else if (text_is(event->kind, EVENT_GPU_OOM) || text_is(event->kind, EVENT_POOL_OOM)) {
            if (failure.later_error || is_aftershock(model, event, failure.event)) continue;
            if (!failure.count++) failure.first_time = event->time;
            failure.event = event;
            failure.pool = text_is(event->kind, EVENT_POOL_OOM) ? pool_named(event->name) : NULL;
            failure.earlier_error = error;
            failure.was_refused = refusal && event->time - refusal->time <= CLEANUP_SECONDS;
        }
    }
    if (!failure.event) return failure;
    failure.user.device = failure.event->device;
    failure.is_fatal = is_fatal(&failure);
    return failure;
}
