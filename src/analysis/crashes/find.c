#include <math.h>
#include <signal.h>

#include "analysis/crashes/crashes.h"
#include "analysis/endings.h"
#include "knowledge/cuda.h"
#include "knowledge/errors.h"
#include "knowledge/signals.h"
#include "schema/names.h"
#include "schema/names_host.h"

// A process that gives up takes a few seconds to go, and a launcher half a minute to end the rest.
static const double GIVING_UP_SECONDS = 5, TEARDOWN_SECONDS = 30, LONGEST_TICK_SECONDS = 1;

static bool died_without_more_work(const struct model *model, const struct process *process,
                                   const struct row_event *event) {
    return !(series_last(model_series(model, METRIC_LAUNCHES, process->row.id, NO_DEVICE)) > event->launches) &&
           failed_within(model, process, event->time, GIVING_UP_SECONDS);
}

static bool find_cuda_error(const struct model *model, const struct process *process, struct crash *crash) {
    for (size_t i = 0; i < process->events.count; i++) {
        const struct row_event *event = process->events.items[i];
        if (!text_is(event->kind, EVENT_CUDA_ERROR)) continue;
        // Libraries provoke refusals and survive them, so one counts only if the process then dies.
        bool was_last_work = cuda_call_does_work(event->name) && failed_within(model, process, event->time, 2);
        const struct fault *fault = cuda_fault(event->code, CUDA_STICKY | (was_last_work ? CUDA_REFUSAL : 0));
        // With a size and no device, it was host memory. Some libraries then do without pinning.
        if (event->code == NO_PINNED_MEMORY.code && event->bytes && died_without_more_work(model, process, event))
            fault = &NO_PINNED_MEMORY;
        *crash = (struct crash){process, CRASH_CUDA, event->time, fault, .cuda_error = event};
        if (fault) return true;
    }
    return false;
}

// A launcher that has lost a worker signals them all, the dead one too, before a tick can show which came first.
static bool was_being_ended(const struct model *model, const struct crash *crash) {
    const struct process *process = crash->process;
    const struct row_event *same = sent_by_job(model, process, crash->fault->code),
                           *any = sent_by_job(model, process, 0);
    if (same && same->process != process->row.id) return true;
    if (!any || any->process == process->row.id || any->time > crash->time) return false;
    bool time_is_exact = crash->time != process->row.ended;
    return any->target > 0 &&
           (time_is_exact || crash->time - any->time > LONGEST_TICK_SECONDS || !job_has_failed(model));
}

static bool find_signal(const struct model *model, const struct process *process, struct crash *crash) {
    int signal = fatal_signal(process);
    *crash = (struct crash){process, CRASH_SIGNAL, time_of_death(model, process), .fault = signal_fault(signal)};
    if (!crash->fault) return false;
    if (was_being_ended(model, crash)) return false;
    if (signal != SIGKILL) return true;
    // The kernel sends this one too, to workers whose parent has gone.
    const struct process *parent = model_process(model, process->row.parent);
    if (parent && parent->row.ended <= crash->time) return false;
    return job_failed_within(model, crash->time, TEARDOWN_SECONDS);
}

const struct row_event *abort_of(const struct crash *crash) {
    // A handler may raise again what abort raised, with less of a stack.
    const struct row_event *last = last_event(crash->process, EVENT_RAISED), *found = NULL;
    for (size_t i = crash->process->events.count; last && last->time == crash->time && i-- > 0;) {
        const struct row_event *event = crash->process->events.items[i];
        if (text_is(event->kind, EVENT_RAISED) && crash->time - event->time < 1 && (!found || event->stack))
            found = event;
    }
    return found;
}

static struct crash exception_crash(const struct process *process, enum crash_kind kind, struct raised exception) {
    return (struct crash){process, kind, exception.own->time, .exception = exception,
                          .lost_peer = exception_lost_peer(exception)};
}

static bool find_exit(const struct model *model, const struct process *process, struct crash *crash) {
    struct raised printed = exception_before(process, EXCEPTION_PRINTED, INFINITY);
    if (printed.own && died_without_more_work(model, process, printed.own))
        *crash = exception_crash(process, CRASH_EXIT, printed);
    else
        *crash = (struct crash){process, CRASH_EXIT, .time = process->row.ended};
    return process->row.exit_code > 0;
}

static bool find_crash(const struct model *model, const struct process *process, struct crash *crash) {
    if (find_cuda_error(model, process, crash)) return true;
    struct raised exception = fatal_exception(process);
    if (find_signal(model, process, crash) && !(exception.own && exception.own->time < crash->time)) {
        const struct row_event *raised = abort_of(crash);
        crash->lost_peer = raised && error_means(NULL, raised->text, ERROR_LOST_PEER);
        return true;
    }
    if (exception.own) *crash = exception_crash(process, CRASH_EXCEPTION, exception);
    if (!exception.own && !find_exit(model, process, crash)) return false;
    const struct row_event *kill = sent_by_job(model, process, 0);
    return !(kill && kill->target > 0 && kill->process != process->row.id && kill->time < crash->time &&
             crash->kind == CRASH_EXCEPTION);
}

// An exception must be raised where the call failed, as programs get over such failures too.
static const struct row_event *lack_of_room(const struct model *model, const struct crash *crash) {
    const struct row_event *origin = exception_origin(crash->exception);
    for (size_t i = model->events.count; crash->kind != CRASH_CUDA && i-- > 0;) {
        const struct row_event *event = model->events.items[i];
        if (!text_is(event->kind, EVENT_NO_ROOM) || event->time > crash->time) continue;
        if (event->time < crash->time - GIVING_UP_SECONDS) break;
        if (event->process != crash->process->row.id && !crash->exception.remote) continue;
        const struct row_event *earlier = crash->exception.earlier;
        uint64_t line = stack_line_key(model, event->stack);
        if (!origin || line == stack_line_key(model, origin->stack) ||
            (earlier && line == stack_line_key(model, earlier->stack)) ||
            text_has(origin->text, strerror((int)(event->code & 0xFF))))
            return event;
    }
    return NULL;
}

static void add(const struct model *model, crash_list *crashes, struct crash crash) {
    if (crash.time >= told_to_stop_at(model) || exception_is_interrupt(crash.exception)) return;
    crash.no_room = lack_of_room(model, &crash);
    *LIST_PUSH(crashes) = crash;
}

crash_list list_crashes(const struct model *model) {
    crash_list crashes = {0};
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        struct crash crash;
        if (!process->row.in_job) continue;
        if (find_crash(model, process, &crash)) add(model, &crashes, crash);
        struct raised death = exception_before(process, EXCEPTION_ENDS_THREAD, INFINITY);
        for (; death.own;
             death = exception_before(process, EXCEPTION_ENDS_THREAD, nextafter(death.own->time, -INFINITY)))
            add(model, &crashes, exception_crash(process, CRASH_THREAD, death));
    }
    return crashes;
}
