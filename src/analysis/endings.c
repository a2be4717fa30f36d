#include "analysis/endings.h"

#include <math.h>
#include <signal.h>

#include "base/strings.h"
#include "schema/names.h"
#include "schema/names_host.h"

// A process takes a while to go: to dump core, to give its memory back, or to be reaped by a busy parent.
static const double DYING_SECONDS = 60;

const struct row_event *last_event(const struct process *process, const char *kind) {
    for (size_t i = process->events.count; i-- > 0;)
        if (text_is(process->events.items[i]->kind, kind)) return process->events.items[i];
    return NULL;
}

static const struct row_event *last_words(const struct process *process) {
    const struct row_event *event = last_event(process, EVENT_ASSERT);
    if (!event) event = last_event(process, EVENT_RAISED);
    return event && process->row.exit_code < 0 && process->row.ended - event->time < DYING_SECONDS ? event : NULL;
}

double time_of_death(const struct model *model, const struct process *process) {
    const struct row_event *event = last_words(process);
    return event ? event->time : process_end(model, process);
}

int fatal_signal(const struct process *process) {
    const struct row_event *event = last_words(process);
    if (process->row.signal || !event) return process->row.signal;
    return text_is(event->kind, EVENT_RAISED) && event->code > 0 && event->code < NSIG ? (int)event->code : SIGABRT;
}

bool has_failed(const struct process *process) {
    return process->row.exit_code > 0 || fatal_signal(process);
}

bool is_own_failure(int exit_code, int signal) {
    return exit_code > 0 || (signal && signal != SIGTERM && signal != SIGINT);
}

bool failed_within(const struct model *model, const struct process *process, double time, double seconds) {
    return has_failed(process) && time_of_death(model, process) - time <= seconds;
}

bool gave_up_within(const struct model *model, const struct process *process, double time, double seconds) {
    return failed_within(model, process, time, seconds) && !(told_to_stop_at(model) <= process->row.ended);
}

bool job_has_failed(const struct model *model) {
    const struct process *first = model_process(model, 1);
    return first && has_failed(first);
}

bool job_failed_within(const struct model *model, double time, double seconds) {
    return job_has_failed(model) && model->duration - time <= seconds;
}

const struct row_event *sent_by_job(const struct model *model, const struct process *victim, int signal) {
    double end = process_end(model, victim);
    const struct row_event *to_group = NULL;
    for (size_t i = 0; i < model->events.count; i++) {
        const struct row_event *event = model->events.items[i];
        if (event->time < fmax(victim->row.started - 1, end - DYING_SECONDS) || event->time > end + 0.5) continue;
        if (!text_is(event->kind, EVENT_KILL) || (signal && event->code != signal)) continue;
        if (event->target == victim->row.pid) return event;
        // Process groups are not recorded, so one that dies just after a signal to a group is taken to be in it.
        if (event->target < 0 && !to_group && end - event->time < 2) to_group = event;
    }
    return to_group;
}

static const struct row_event *order_to_stop(const struct model *model) {
    for (size_t i = 0; i < model->events.count; i++) {
        const struct row_event *event = model->events.items[i];
        bool stops = event->code == SIGINT || event->code == SIGTERM || event->code == SIGHUP || event->code == SIGQUIT;
        if (stops && text_is(event->kind, EVENT_SIGNAL)) return event;
    }
    return NULL;
}

double told_to_stop_at(const struct model *model) {
    const struct row_event *order = order_to_stop(model);
    return order ? order->time : NAN;
}

int stop_signal(const struct model *model) {
    const struct row_event *order = order_to_stop(model);
    return order ? (int)order->code : 0;
}
