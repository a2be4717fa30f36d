#include "analysis/steps.h"

#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "schema/names.h"
#include "schema/names_host.h"

// Making one thing takes a few calls, and a turn with more does something with it.
static const double CALLS_TO_COMPUTE = 8;
// Loops that are most of the work of another, and turn this often in each of its turns, are those that make steps.
static const double MOST_OF_THE_WORK = 0.7, MANY_TURNS = 16, SEVERAL_TURNS = 4;
// Start-up has many loops that are over at once.
static const double LEAST_SECONDS = 0.5, LEAST_QUICK_TURNS = 12;

struct stage stage_of_loop(const struct model *model, const struct loop *loop) {
    struct stage stage = {.loop = loop};
    if (!loop->turns || !loop->turns->points.count) return stage;
    const struct row_loop *row = &loop->row;
    const struct point *first = loop->turns->points.items, *last = first + loop->turns->points.count - 1;
    const struct series *launches = model_series(model, METRIC_LAUNCHES, row->process, NO_DEVICE);
    stage = (struct stage){loop, WORK_LOADS, first->time, last->time, last->value, last->value * row->calls_per_turn};
    // The first and the last sample also hold the work around the loop.
    double launches_per_turn =
        last - first > 2 ? series_increase(launches, first->time, last[-1].time) / (last[-1].value - first->value) : 0;
    if (row->has_forward || row->calls_per_turn >= CALLS_TO_COMPUTE || launches_per_turn >= CALLS_TO_COMPUTE)
        stage.work = WORK_COMPUTES;
    if (row->has_backward || row->has_optimizer) stage.work = WORK_TRAINS;
    return stage;
}

// An optimizer that is called once in a round, from inside a loop that only adds up gradients, makes the round a step.
static bool trains_in_each_turn(const struct stage *inner, const struct stage *outer) {
    const struct row_loop *row = &inner->loop->row;
    double updates = row->updates_per_turn * inner->turns;
    if (!outer->loop->row.has_optimizer) return row->has_backward;
    bool is_once_a_round = updates >= SEVERAL_TURNS && fabs(updates - outer->turns) <= 1 + outer->turns / 20;
    return row->has_optimizer && !(is_once_a_round && inner->turns >= 2 * outer->turns);
}

// Whether the inner loop is one of those that would make the outer one a round of steps.
static bool makes_steps(const struct model *model, const struct stage *inner, const struct stage *outer) {
    const struct row_loop *row = &inner->loop->row;
    struct stack stack = model_stack(model, row->stack), around = model_stack(model, outer->loop->row.stack);
    if (!stack.count || !around.count || inner->turns <= outer->turns) return false;
    if (outer->work == WORK_TRAINS) return trains_in_each_turn(inner, outer);
    double turns = inner->turns / outer->turns;
    if (!frames_share_line(stack.frames[0], around.frames[0]))
        return turns >= MANY_TURNS && (row->has_forward || stack.frames[0]->is_user);
    // It is the same loop, seen to turn more often from further in.
    return inner->calls >= MOST_OF_THE_WORK * outer->calls &&
           (!row->is_repeat || turns >= (row->has_launches ? SEVERAL_TURNS : MANY_TURNS));
}

static bool is_round(const struct model *model, const struct process *process, const struct stage *outer) {
    double calls = 0;
    for (size_t i = 0; i < process->loops.count; i++) {
        if (process->loops.items[i]->row.parent != outer->loop->row.id) continue;
        struct stage inner = stage_of_loop(model, process->loops.items[i]);
        if (!makes_steps(model, &inner, outer)) continue;
        calls += inner.calls;
        if (outer->work == WORK_TRAINS || calls >= MOST_OF_THE_WORK * outer->calls) return true;
    }
    return false;
}

static void add_stages(const struct model *model, const struct process *process, int parent, stage_list *stages) {
    for (size_t i = 0; i < process->loops.count; i++) {
        if (process->loops.items[i]->row.parent != parent) continue;
        struct stage stage = stage_of_loop(model, process->loops.items[i]);
        if (is_round(model, process, &stage))
            add_stages(model, process, stage.loop->row.id, stages);
        else if (stage.to - stage.from >= LEAST_SECONDS || stage.turns >= LEAST_QUICK_TURNS ||
                 stage.work == WORK_TRAINS)
            *LIST_PUSH(stages) = stage;
    }
}

static bool stage_comes_first(const struct stage *one, const struct stage *other) {
    if ((one->work == WORK_TRAINS) != (other->work == WORK_TRAINS)) return one->work == WORK_TRAINS;
    return one->calls != other->calls ? one->calls > other->calls : one->to - one->from > other->to - other->from;
}

static int compare_stages(const void *one, const void *other) {
    return stage_comes_first(other, one) - stage_comes_first(one, other);
}

void stages_sort(stage_list *stages) {
    if (stages->count) qsort(stages->items, stages->count, sizeof *stages->items, compare_stages);
}

stage_list stages_of(const struct model *model, const struct process *process) {
    stage_list stages = {0};
    add_stages(model, process, 0, &stages);
    stages_sort(&stages);
    return stages;
}

struct stage consumer_stage(const struct model *model, const struct process *process) {
    const struct process *parent = model_process(model, process->row.parent);
    if (!parent || !text_starts(process->row.name, NAME_DATA_LOADER)) return (struct stage){0};
    stage_list stages = stages_of(model, parent);
    struct stage stage = stages.count ? stages.items[0] : (struct stage){0};
    free(stages.items);
    return stage;
}

struct interval {
    double seconds, turns;
};
typedef LIST(struct interval) interval_list;

static int by_seconds_per_turn(const void *one, const void *other) {
    const struct interval *a = one, *b = other;
    return (a->seconds / a->turns > b->seconds / b->turns) - (a->seconds / a->turns < b->seconds / b->turns);
}

// Releases the list.
static double median_turn(interval_list intervals) {
    double turns = 0, seconds = NAN;
    for (size_t i = 0; i < intervals.count; i++) turns += intervals.items[i].turns;
    if (intervals.count) qsort(intervals.items, intervals.count, sizeof *intervals.items, by_seconds_per_turn);
    double left = turns / 2;
    for (size_t i = 0; i < intervals.count && left > 0; left -= intervals.items[i++].turns)
        seconds = intervals.items[i].seconds / intervals.items[i].turns;
    free(intervals.items);
    return seconds;
}

// Joins samples until they span `least_seconds`, and leaves out those in which a turn took longer than `longest_turn`.
static interval_list intervals_of(const struct series *turns, double least_seconds, double longest_turn) {
    interval_list intervals = {0};
    struct interval open = {0};
    for (size_t i = 1; turns && i < turns->points.count; i++) {
        const struct point *point = &turns->points.items[i];
        struct interval next = {point->time - point[-1].time, point->value - point[-1].value};
        if (!(next.turns > 0) || next.seconds > longest_turn * next.turns) continue;
        open = (struct interval){open.seconds + next.seconds, open.turns + next.turns};
        if (open.seconds < least_seconds && i + 1 < turns->points.count) continue;
        *LIST_PUSH(&intervals) = open;
        open = (struct interval){0};
    }
    if (open.turns > 0) *LIST_PUSH(&intervals) = open;
    return intervals;
}

// One sample dates a turn only to a tenth of a second, so several are taken together, but not across a pause.
static double usual_turn(const struct series *turns) {
    const double pause = 3, joined_seconds = 2;
    double roughly = median_turn(intervals_of(turns, 0, INFINITY));
    return median_turn(intervals_of(turns, joined_seconds, pause * roughly));
}

double loop_turn_seconds(const struct loop *loop) {
    return usual_turn(loop->turns);
}

double loop_turn_seconds_in(const struct loop *loop, double from, double to) {
    size_t first = series_count_to(loop->turns, from), end = series_count_to(loop->turns, to);
    first -= first > 0;
    return end > first ? usual_turn(&(struct series){.points = {loop->turns->points.items + first, end - first, 0}})
                       : NAN;
}

struct series loop_turn_series(const struct loop *loop) {
    const double least_seconds = 0.5;
    struct series series = {0};
    const struct point *points = loop->turns ? loop->turns->points.items : NULL;
    for (size_t from = 0, to = 1, count = points ? loop->turns->points.count : 0; to < count; to++) {
        double seconds = points[to].time - points[from].time, each = seconds / (points[to].value - points[from].value);
        if (!(each > 0 && isfinite(each)) || (seconds < least_seconds && to + 1 < count)) continue;
        *LIST_PUSH(&series.points) = (struct point){points[from].time, each, each, each};
        if (to + 1 == count) *LIST_PUSH(&series.points) = (struct point){points[to].time, each, each, each};
        from = to;
    }
    return series;
}

double loop_busy_seconds(const struct loop *loop) {
    return fmax(loop_turn_seconds(loop) * series_last(loop->turns), 0);
}
