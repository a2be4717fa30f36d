#include "analysis/gpu/failure.h"

#include <math.h>
#include <signal.h>

#include "base/strings.h"
#include "schema/names.h"

// More work than this after a failure is more than an error path does.
static const double RECOVERY_LAUNCHES = 10, RECOVERY_SECONDS = 60;
static const double AFTERMATH_SECONDS = 5, CLEANUP_SECONDS = 1;

// Illegal, misaligned and other bad addresses, and the launch failure that stands for any of them.
static bool is_memory_fault(const struct row_event *event) {
    int64_t code = event->code;
    return text_is(event->kind, EVENT_CUDA_ERROR) && (code == 700 || code == 716 || code == 717 || code == 719);
}

// Not with every version and back end.
static bool pytorch_reports_failures(const struct process *process) {
    for (size_t i = 0; i < process->series.count; i++)
        if (text_is(process->series.items[i]->key.metric, METRIC_TORCH_RESERVED)) return true;
    for (size_t i = 0; i < process->events.count; i++)
        if (pool_named(process->events.items[i]->name) == &POOLS[POOL_PYTORCH]) return true;
    return false;
}

// PyTorch answers a refusal by emptying its cache and asking again, and says so itself when it gives up.
static bool is_retried(const struct model *model, const struct process *process, const struct row_event *event) {
    return text_is(event->kind, EVENT_GPU_OOM) && event->bytes &&
           stack_has_module(model, event->stack, "libc10_cuda") && pytorch_reports_failures(process);
}

static bool has_failed(const struct model *model, const struct process *process, double since) {
    const struct row_process *row = &process->row;
    if (!(row->ended - since <= RECOVERY_SECONDS) || told_to_stop_at(model) <= row->ended) return false;
    return row->exit_code > 0 || (row->signal && row->signal != SIGTERM && row->signal != SIGINT);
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
        if (has_failed(model, process, since)) return true;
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
           line_key(model, event->stack) == line_key(model, earlier->stack) &&
           event->time - earlier->time <= CLEANUP_SECONDS;
}

struct failure failure_of(const struct model *model, const struct process *process) {
    struct failure failure = {.user = {model, process, NO_DEVICE}};
    const struct row_event *error = NULL;
    for (size_t i = 0; i < process->events.count; i++) {
        const struct row_event *event = process->events.items[i];
        if (text_is(event->kind, EVENT_CUDA_ERROR)) {
            error = event;
            if (failure.event && !failure.later_error && !failure.pool && is_memory_fault(event) &&
                event->time - failure.event->time <= AFTERMATH_SECONDS)
                failure.later_error = event;
        } else if (is_retried(model, process, event)) {
            failure.retries++;
        } else if (text_is(event->kind, EVENT_GPU_OOM) || text_is(event->kind, EVENT_POOL_OOM)) {
            if (failure.later_error || is_aftershock(model, event, failure.event)) continue;
            if (!failure.count++) failure.first_time = event->time;
            failure.event = event;
            failure.pool = text_is(event->kind, EVENT_POOL_OOM) ? pool_named(event->name) : NULL;
            failure.earlier_error = error;
        }
    }
    if (!failure.event) return failure;
    failure.user.device = failure.event->device;
    failure.is_fatal = is_fatal(&failure);
    return failure;
}
