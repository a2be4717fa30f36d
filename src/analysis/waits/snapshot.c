#include <math.h>
#include <stdlib.h>

#include "analysis/endings.h"
#include "analysis/waits/waits.h"
#include "base/map.h"
#include "base/strings.h"
#include "schema/names.h"
#include "schema/names_nvml.h"
#include "schema/names_threads.h"
#include "schema/names_waits.h"

// A loop's time may lie in many rows, so rows that say the same are weighed together.
static uint64_t subject_of(const struct row_activity *activity) {
    uint64_t hash = hash_number(hash_number(0, (uint64_t)activity->thread), (uint64_t)activity->stack);
    return hash_text(hash_text(hash, activity->object), activity->state);
}

static void add_waits(struct wait_snapshot *snapshot, const struct process *process, struct span span) {
    struct map microseconds = {0}, places = {0}; // by subject; by thread, from 1
    struct row_activity *const *activities = process->activities.items;
    for (size_t i = 0; i < process->activities.count; i++) {
        double seconds = fmin(activity_seconds_in(activities[i], span), 1e9);
        // A dormant thread is looked at rarely, so its latest row may end early. It counts for least.
        if (!(seconds > 0) && activities[i]->to > snapshot->period.from && activities[i]->from < span.to &&
            !activities[i]->is_main)
            seconds = 1e-6;
        if (!(seconds > 0)) continue;
        // A quiet thread that seems to run was mostly queueing for a CPU between two waits.
        if (text_is(activities[i]->state, STATE_RUNNING) && !activities[i]->object) seconds /= 16;
        uint64_t subject = subject_of(activities[i]), thread = (uint64_t)activities[i]->thread;
        uint64_t total = map_get(&microseconds, subject) + (uint64_t)ceil(seconds * 1e6);
        map_set(&microseconds, subject, total);
        uint64_t place = map_get(&places, thread);
        if (!place || place > snapshot->waits.count) {
            *LIST_PUSH(&snapshot->waits) = (struct waiter){.process = process, .activity = activities[i]};
            map_set(&places, thread, snapshot->waits.count);
            continue;
        }
        struct waiter *wait = &snapshot->waits.items[place - 1];
        uint64_t to_beat = map_get(&microseconds, subject_of(wait->activity));
        if (total > to_beat || (total == to_beat && activities[i]->to > wait->activity->to))
            wait->activity = activities[i];
    }
    map_free(&microseconds);
    map_free(&places);
}

static void interpret_from(struct wait_snapshot *snapshot, size_t first) {
    for (size_t i = first; i < snapshot->waits.count; i++) {
        struct waiter *wait = &snapshot->waits.items[i];
        wait->stack = model_stack(snapshot->model, wait->activity->stack);
        wait->own_code = stack_own_code(wait->stack);
        wait->peer = wait->activity->peer;
        wait->blocked_seconds = NAN;
        find_repeated_check(snapshot, wait);
        interpret_wait(snapshot, wait);
        apply_inspection(snapshot, wait);
    }
}

static void interpret_process(struct wait_snapshot *snapshot, size_t first) {
    interpret_from(snapshot, first);
    size_t threads = snapshot->waits.count;
    add_task_waits(snapshot, first);
    interpret_from(snapshot, threads);
}

static void add_dumped_thread(struct wait_snapshot *snapshot, const struct process *process,
                              const struct row_event *event) {
    char *rest = arena_strdup(&snapshot->arena, or_empty(event->text));
    const char *fields[3];
    for (size_t i = 0; i < COUNT_OF(fields); i++) fields[i] = strsep(&rest, "\n");
    struct row_activity *activity = arena_alloc(&snapshot->arena, 1, sizeof *activity);
    *activity = (struct row_activity){.process = event->process,
                                      .thread = (int)event->target,
                                      .stack = event->stack,
                                      .is_main = event->target == process->row.pid,
                                      .thread_name = event->name,
                                      .state = fields[0],
                                      .call = *or_empty(fields[1]) ? fields[1] : NULL,
                                      .object = *or_empty(fields[2]) ? fields[2] : NULL,
                                      .detail = *or_empty(rest) ? rest : NULL,
                                      .peer = event->code,
                                      .from = event->time,
                                      .to = event->time};
    *LIST_PUSH(&snapshot->waits) = (struct waiter){.process = process, .activity = activity};
}

struct wait_snapshot wait_snapshot_at(const struct model *model, const struct process *process, double time) {
    const double lately = 2;
    struct wait_snapshot snapshot = {model, {time - lately, time}, .stall_after = lately};
    for (size_t i = 0; i < process->events.count; i++)
        if (process->events.items[i]->time == time && text_is(process->events.items[i]->kind, EVENT_THREAD))
            add_dumped_thread(&snapshot, process, process->events.items[i]);
    if (!snapshot.waits.count) add_waits(&snapshot, process, (struct span){time - lately / 4, time});
    // Only the latest inspection is kept, which holds for this time too if the wait went on until then.
    const struct row_event *inspection = last_event(process, EVENT_INSPECTION);
    if (inspection && inspection->time > time &&
        seconds_waited(model, process, inspection->time) > (inspection->time - time) * 3 / 4)
        snapshot.period.to = inspection->time;
    interpret_process(&snapshot, 0);
    return snapshot;
}

struct wait_snapshot wait_snapshot_of(const struct model *model, struct span period, double stall_after) {
    struct wait_snapshot snapshot = {.model = model, .period = period, .stall_after = stall_after};
    // In the later half, the sampler has had its closer look.
    double length = period.to - period.from;
    struct span late = later_half(period);
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        if (!process->row.in_job || process_end(model, process) < period.to - fmin(length / 4, 2)) continue;
        size_t first = snapshot.waits.count;
        add_waits(&snapshot, process, late);
        interpret_process(&snapshot, first);
    }
    return snapshot;
}

void wait_snapshot_free(struct wait_snapshot *snapshot) {
    free(snapshot->waits.items);
    arena_free(&snapshot->arena);
}

const struct waiter *thread_of(const struct wait_snapshot *snapshot, const struct process *process, int64_t thread) {
    EACH_WAIT(wait, snapshot) {
        if (wait->process == process && wait->activity->thread == thread) return wait;
    }
    return NULL;
}

// NVML's figure includes the context, and the hooks' stands in where NVML has none.
static double bytes_on(const struct model *model, const struct process *process, int device, double time) {
    double bytes = series_at(model_series(model, METRIC_GPU_PROCESS_BYTES, process->row.id, device), time);
    return bytes > 0 ? bytes : series_at(model_series(model, METRIC_DRIVER_BYTES, process->row.id, device), time);
}

static double job_bytes_on(const struct model *model, int device, double time) {
    double total = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        if (process->row.in_job && process_end(model, process) >= time)
            total += fmax(bytes_on(model, process, device, time), 0);
    }
    return total;
}

double job_gpu_bytes(const struct model *model, double time) {
    double total = 0;
    for (size_t i = 0; i < model->devices.count; i++) total += job_bytes_on(model, model->devices.items[i].index, time);
    return total > 0 ? total : NAN;
}

double job_gpu_utilization(const struct model *model, struct span span) {
    double most = NAN;
    for (size_t i = 0; i < model->devices.count; i++) {
        int device = model->devices.items[i].index;
        if (job_bytes_on(model, device, (span.from + span.to) / 2) > 0)
            most = fmax(most, series_mean(model_series(model, METRIC_GPU_UTILIZATION, 0, device), span.from, span.to));
    }
    return most;
}
