#include "analysis/time/steady.h"

#include <math.h>
#include <stdlib.h>

#include "base/map.h"
#include "base/strings.h"
#include "schema/names.h"
#include "schema/names_nvml.h"

static const double WARM_UP_SHARE = 0.03, LEAST_SECONDS = 1, LEAST_SHARE_OF_LAUNCHES = 0.2;

static void widen_to_rises(const struct series *counter, struct span *span) {
    for (size_t i = 0; counter && i < counter->points.count; i++) {
        const struct point *point = &counter->points.items[i];
        if (point->value <= (i ? point[-1].value : 0)) continue;
        span->from = fmin(span->from, point->time);
        span->to = fmax(span->to, point->time);
    }
}

struct span span_of_launches(const struct model *model, const struct process *process) {
    struct span span = {NAN, NAN};
    widen_to_rises(model_series(model, METRIC_LAUNCHES, process->row.id, NO_DEVICE), &span);
    if (!isnan(span.from)) widen_to_rises(model_series(model, METRIC_COPIES, process->row.id, NO_DEVICE), &span);
    return span;
}

static double count_at(const struct series *counter, double time) {
    size_t count = series_count_to(counter, time);
    if (!count || count == counter->points.count) return count ? series_last(counter) : 0;
    const struct point *before = &counter->points.items[count - 1], *after = before + 1;
    return before->value + (after->value - before->value) * (time - before->time) / (after->time - before->time);
}

double counted_in(const struct series *counter, struct span span) {
    return count_at(counter, span.to) - count_at(counter, span.from);
}

double steps_in(const struct steady *steady, struct span span) {
    return steady->stage.loop ? counted_in(steady->stage.loop->turns, span) : NAN;
}

double time_of_step(const struct steady *steady, double step) {
    const point_list *points = &steady->stage.loop->turns->points;
    size_t i = 0;
    while (i + 1 < points->count && points->items[i].value < step) i++;
    return points->items[i].time;
}

static bool is_in_function(struct stack stack, const struct frame *frame) {
    for (size_t i = 0; i < stack.count; i++)
        if (text_is(stack.frames[i]->function, frame->function) && text_is(stack.frames[i]->file, frame->file))
            return true;
    return false;
}

// The main thread, unless another is in the loop's function for far longer.
static int thread_of(const struct model *model, const struct steady *steady) {
    const struct process *process = steady->process;
    struct stack loop = model_stack(model, steady->stage.loop ? steady->stage.loop->row.stack : 0);
    struct map milliseconds = {0};
    uint64_t most = 0;
    int thread = process->row.pid;
    for (size_t i = 0; i < process->activities.count && loop.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        if (!is_in_function(model_stack(model, activity->stack), loop.frames[0])) continue;
        uint64_t total = map_get(&milliseconds, (uint64_t)activity->thread) +
                         (uint64_t)(activity_seconds_in(activity, steady->span) * (activity->is_main ? 2000 : 1000));
        map_set(&milliseconds, (uint64_t)activity->thread, total);
        if (total > most) most = total, thread = activity->thread;
    }
    map_free(&milliseconds);
    return thread;
}

// A loop that only set something up is not where the job's work is.
static struct stage main_stage(const struct model *model, const struct process *process) {
    stage_list stages = stages_of(model, process);
    struct span launching = span_of_launches(model, process);
    struct stage found = {0};
    for (size_t i = 0; i < stages.count && !found.loop; i++) {
        double seconds = stages.items[i].to - stages.items[i].from;
        if (seconds >= LEAST_SECONDS && (stages.items[i].work != WORK_LOADS ||
                                         !(seconds < LEAST_SHARE_OF_LAUNCHES * (launching.to - launching.from))))
            found = stages.items[i];
    }
    free(stages.items);
    return found;
}

static struct steady steady_in(const struct model *model, const struct process *process, struct stage stage,
                               struct trend_window chosen) {
    struct steady steady = {process, stage, span_of_launches(model, process), 0};
    if (stage.loop)
        steady.span = (struct span){
            chosen.fixed_from ? stage.from : time_of_step(&steady, 2 + floor(WARM_UP_SHARE * stage.turns)), stage.to};
    else if (!(steady.span.to - steady.span.from >= LEAST_SECONDS))
        steady.span = (struct span){process->row.started, process_end(model, process)};
    steady.span = (struct span){fmax(steady.span.from, chosen.from), fmin(steady.span.to, chosen.to)};
    steady.thread = thread_of(model, &steady);
    return steady;
}

struct steady steady_of(const struct model *model, const struct process *process, struct trend_window chosen) {
    return steady_in(model, process, main_stage(model, process), chosen);
}

static double last_of(const struct model *model, const struct process *process, const char *metric) {
    return fmax(series_last(model_series(model, metric, process->row.id, NO_DEVICE)), 0);
}

// Without loops: the one that launches most, else the one that uses most CPU.
static const struct process *busiest(const struct model *model) {
    const struct process *found = NULL;
    double most = -1;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        double work = 1e6 * last_of(model, process, METRIC_LAUNCHES) + last_of(model, process, METRIC_CPU_SECONDS);
        if (process->row.in_job && work > most) most = work, found = process;
    }
    return found;
}

steady_list steady_processes(const struct model *model, struct trend_window chosen) {
    stage_list stages = {0};
    steady_list list = {0};
    const struct process *first = busiest(model);
    bool launches = first && last_of(model, first, METRIC_LAUNCHES) > 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        struct stage stage =
            !launches || last_of(model, process, METRIC_LAUNCHES) > 0 ? main_stage(model, process) : (struct stage){0};
        // A loader's worker keeps the pace of the loop that takes its batches.
        if (stage.loop && !consumer_stage(model, process).loop) *LIST_PUSH(&stages) = stage;
    }
    stages_sort(&stages);
    for (size_t i = 0; i < stages.count; i++) {
        const struct row_loop *loop = &stages.items[i].loop->row;
        if (stack_line_key(model, loop->stack) == stack_line_key(model, stages.items[0].loop->row.stack))
            *LIST_PUSH(&list) = steady_in(model, model_process(model, loop->process), stages.items[i], chosen);
    }
    if (!list.count && first) *LIST_PUSH(&list) = steady_in(model, first, (struct stage){0}, chosen);
    free(stages.items);
    return list;
}

bool process_is_on_device(const struct model *model, const struct process *process, int device, struct span span) {
    return series_high(model_series(model, METRIC_GPU_PROCESS_BYTES, process->row.id, device), span.from, span.to) >
               0 ||
           series_high(model_series(model, METRIC_DRIVER_BYTES, process->row.id, device), span.from, span.to) > 0;
}

double gpu_mean(const struct model *model, const struct process *process, const char *metric, struct span span) {
    double sum = 0, count = 0;
    for (size_t i = 0; i < model->devices.count; i++) {
        int device = model->devices.items[i].index;
        if (!process_is_on_device(model, process, device, span)) continue;
        sum += series_mean(model_series(model, metric, 0, device), span.from, span.to);
        count++;
    }
    return sum / count;
}
