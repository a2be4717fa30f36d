// Judges growth by the work that it went with, and by what came after.
#include <math.h>
#include <signal.h>

#include "analysis/gpu/sites.h"
#include "analysis/leaks/leak.h"
#include "analysis/stacks.h"
#include "schema/names.h"
#include "schema/names_threads.h"

static const double LEAST_TURNS = 5, LEAST_LAUNCHES = 20, LEAST_REPLACEMENTS = 16;
// A longer job may take longer to exit, and one that works on a GPU longer still.
static const double EXIT_SHARE = 0.15, GPU_EXIT_SHARE = 0.5;
// Of the process's work, and of the memory that there is.
static const double MINOR_SHARE = 0.25, MODEST_SHARE = 0.1;
static const double RESTING_CORES = 0.02;
static const double MOST_LAUNCHES_PER_WEIGHT = 4, MOST_TENSORS_PER_WEIGHT = 10, MOST_LAYERS = 128;

struct subject {
    const struct clocks *clocks;
    const struct leak_part *part;
    const struct stage *stage; // NULL unless it is on the clock of one
    struct stack stack;
    double from, to;
};

static double increase(const struct clocks *clocks, const char *metric, double from, double to) {
    return or_zero(series_increase(model_series(clocks->model, metric, clocks->process->row.id, NO_DEVICE), from, to));
}

static bool uses_gpu(const struct clocks *clocks) {
    return increase(clocks, METRIC_LAUNCHES, 0, INFINITY) >= LEAST_LAUNCHES;
}

// In launches, else in the calls of its loops, else in CPU time.
static double work_between(const struct clocks *clocks, double from, double to) {
    if (uses_gpu(clocks)) return increase(clocks, METRIC_LAUNCHES, from, to);
    double calls = 0;
    for (size_t i = 0; i < clocks->stages.count; i++) {
        const struct loop *loop = clocks->stages.items[i].loop;
        calls += or_zero(series_increase(loop->turns, from, to)) * loop->row.calls_per_turn;
    }
    return clocks->has_calls ? calls : increase(clocks, METRIC_CPU_SECONDS, from, to);
}

static bool trains_between(const struct clocks *clocks, double from, double to) {
    for (size_t i = 0; i < clocks->stages.count; i++)
        if (clocks->stages.items[i].work == WORK_TRAINS &&
            series_increase(clocks->stages.items[i].loop->turns, from, to) >= LEAST_TURNS)
            return true;
    return false;
}

double turns_between(const struct clocks *clocks, double from, double to) {
    double turns = 0;
    for (size_t i = 0; i < clocks->stages.count; i++)
        turns = fmax(turns, series_increase(clocks->stages.items[i].loop->turns, from, to));
    for (size_t i = 0; i < clocks->process->sites.count && !clocks->has_calls; i++) {
        const struct site *site = clocks->process->sites.items[i];
        double made = series_increase(site->created, from, to);
        if (made > turns && site_role(site) == ROLE_IN_POOL && !site->row.in_backward &&
            !stack_has_tag(model_stack(clocks->model, site->row.stack), TAG(FORWARD) | TAG(LOADS_MODEL)))
            turns = made;
    }
    return turns;
}

// A pass through a deep model is slow, and keeps each layer's activations. A loop that does nothing but call a
// sequence of layers shows no turns, so the number of tensors must tell.
static bool is_one_pass(const struct subject *subject) {
    const struct clocks *clocks = subject->clocks;
    const struct site *site = subject->part->site;
    if (!site || (!site->row.in_backward && !stack_has_tag(subject->stack, TAG(FORWARD) | TAG(BACKWARD))) ||
        turns_between(clocks, subject->from, subject->to) >= LEAST_TURNS)
        return false;
    double weights = 0;
    for (size_t i = 0; i < clocks->process->sites.count; i++) {
        const struct site *other = clocks->process->sites.items[i];
        if (other->row.kind == site->row.kind && stack_is_loading_model(clocks->model, other->row.stack))
            weights += or_zero(series_at(other->count, subject->from));
    }
    return series_increase(site->created, subject->from, subject->to) <
           fmax(MOST_LAYERS, MOST_TENSORS_PER_WEIGHT * weights);
}

// A queue of fixed length kept all that it was given until it was full, and now drops one for each.
static bool has_begun_to_turn_over(const struct subject *subject, double until) {
    const struct site *site = subject->part->site;
    if (!site) return false;
    const struct growth *growth = &subject->part->growth;
    double from = subject->from, to = growth->continues ? growth->ends : growth->trend.to;
    double made_after = series_increase(site->created, to, until), held = series_high(site->count, from, to);
    return series_increase(site->count, from, to) >= 0.8 * series_increase(site->created, from, to) &&
           made_after >= fmax(LEAST_REPLACEMENTS, held / 20) &&
           series_high(site->count, to, until) - held < made_after / 4;
}

// The line collected many objects just before, and gave them back.
static bool is_another_round(const struct subject *subject) {
    const struct site *site = subject->part->site;
    if (!site) return false;
    const struct trend *trend = &subject->part->growth.trend;
    double before = series_mean(site->count, trend->from - trend_seconds(trend), trend->from);
    double start = series_mean(site->count, trend->from, trend->marks[1]);
    double growth = series_mean(site->count, trend->marks[TREND_MARKS - 2], trend->to) - start;
    return growth >= LEAST_REPLACEMENTS && before - start >= growth / 8;
}

// The thread waits at an earlier line of a function that is on the site's stack, so it has gone round a loop.
static bool waits_in_same_loop(struct stack wait, struct stack site) {
    size_t a = wait.count, b = site.count;
    while (a && b && frames_share_line(wait.frames[a - 1], site.frames[b - 1])) a--, b--;
    if (!a || !b) return false;
    const struct frame *waiting = wait.frames[a - 1], *working = site.frames[b - 1];
    return text_is(waiting->file, working->file) && text_is(waiting->function, working->function) &&
           waiting->line < working->line;
}

// It grew between waits for requests or for its parent's tasks, and stopped because they did.
static bool serves(const struct subject *subject) {
    const struct clocks *clocks = subject->clocks;
    double busy = increase(clocks, METRIC_CPU_SECONDS, subject->from, subject->to) / (subject->to - subject->from);
    double later = subject->to + EXIT_SECONDS / 2, last = clocks->end - EXIT_SECONDS / 2;
    if (last > later && increase(clocks, METRIC_CPU_SECONDS, later, last) / (last - later) > busy / 2) return false;
    if (stack_has_tag(subject->stack, TAG(HANDLES_REQUEST))) return true;
    const struct series *parent_cpu =
        model_series(clocks->model, METRIC_CPU_SECONDS, clocks->process->row.parent, NO_DEVICE);
    if (last > later && stack_has_tag(subject->stack, TAG(WORKER_START)) &&
        series_increase(parent_cpu, later, last) < RESTING_CORES * (last - later))
        return true;
    bool waited_meanwhile = false, waits_since = false;
    for (size_t i = 0; i < clocks->process->activities.count; i++) {
        const struct row_activity *activity = clocks->process->activities.items[i];
        if (!text_is(activity->state, STATE_SLEEPING) ||
            !waits_in_same_loop(model_stack(clocks->model, activity->stack), subject->stack))
            continue;
        waited_meanwhile |=
            activity_seconds_in(activity, (struct span){subject->from, (subject->from + subject->to) / 2}) > 0;
        waits_since |= activity->to > later;
    }
    return waited_meanwhile && waits_since;
}

// Nobody loads data only to sleep and exit.
static bool only_sleeps_afterwards(const struct subject *subject) {
    const struct process *process = subject->clocks->process;
    struct span rest = {subject->part->growth.until, subject->clocks->end};
    double asleep = 0;
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        bool is_unbroken = activity->seconds >= 0.99 * (activity->to - activity->from);
        if (activity->is_main && text_is(activity->object, OBJECT_TIMER) && is_unbroken &&
            activity->from > rest.from - EXIT_SECONDS)
            asleep += activity_seconds_in(activity, rest);
    }
    return process->row.exit_code == 0 && asleep >= fmax(rest.to - rest.from - EXIT_SECONDS, (rest.to - rest.from) / 3);
}

// When another process did the same work, or an empty span. On a GPU the line tells, and on the host the command.
static struct span span_of_like_work(const struct subject *subject, const struct process *other) {
    const struct model *model = subject->clocks->model;
    if (subject->part->cause != LEAK_ON_GPU)
        return processes_are_alike(subject->clocks->process, other)
                   ? (struct span){other->row.started, other->row.ended}
                   : (struct span){NAN, NAN};
    for (size_t i = 0; i < other->sites.count; i++) {
        const struct site *site = other->sites.items[i];
        if (stack_line_key(model, site->row.stack) == stack_line_key(model, subject->part->stack) &&
            series_high(site->count, 0, INFINITY) > series_last(site->created) / 2)
            return (struct span){site->count->points.items[0].time, other->row.ended};
    }
    return (struct span){NAN, NAN};
}

// Its end gives the memory back: again and again as it is replaced, or for a helper, long before the job's end.
static bool is_passing_worker(const struct subject *subject, bool computes) {
    const struct model *model = subject->clocks->model;
    const struct row_process *own = &subject->clocks->process->row;
    bool ended_well = own->ended <= model->duration && own->exit_code <= 0 && own->signal != SIGKILL;
    if (!own->parent) return false;
    if (ended_well && !computes && subject->part->cause != LEAK_ON_GPU &&
        model->duration - own->ended > fmax(2 * EXIT_SECONDS, own->ended - own->started) / 2)
        return true;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *other = model->processes.items[i];
        if (&other->row == own) continue;
        struct span like = span_of_like_work(subject, other);
        // The last worker may be cut short by the job's end, but a short trial run says nothing of what follows it.
        if (ended_well && like.from >= own->ended - 1) return true;
        if (like.to <= subject->from + 1 && other->row.exit_code <= 0 &&
            like.to - like.from >= (subject->to - subject->from) / 2)
            return true;
    }
    return false;
}

static bool is_minor(const struct subject *subject) {
    const struct clocks *clocks = subject->clocks;
    double seconds = subject->to - subject->from, all_seconds = 0;
    for (size_t i = 0; i < clocks->stages.count; i++)
        if (clocks->stages.items[i].work != WORK_LOADS) all_seconds += loop_busy_seconds(clocks->stages.items[i].loop);
    const struct series *launches = model_series(clocks->model, METRIC_LAUNCHES, clocks->process->row.id, NO_DEVICE);
    if (!clocks->has_calls && uses_gpu(clocks)) all_seconds = subject->to - launches->points.items[0].time;
    return !clocks->window.fixed_from && seconds < MINOR_SHARE * all_seconds &&
           work_between(clocks, subject->from, subject->to) < MINOR_SHARE * work_between(clocks, 0, clocks->end);
}

static bool loads_a_model(const struct subject *subject) {
    const struct site *site = subject->part->site;
    return site && stack_has_tag(subject->stack, TAG(LOADS_MODEL)) &&
           increase(subject->clocks, METRIC_LAUNCHES, subject->from, subject->to) <
               MOST_LAUNCHES_PER_WEIGHT * fmax(series_increase(site->created, subject->from, subject->to), 1);
}

// On a slow disk or a crowded machine, a job can take many minutes to reach its first step.
static bool may_be_starting(const struct subject *subject) {
    const struct clocks *clocks = subject->clocks;
    return (!(subject->stage && subject->stage->calls > 0) && !subject->stack.count && clocks->process->row.hooked) ||
           main_thread_share(clocks->model, clocks->process, (struct span){subject->from, subject->to},
                             TAG(IMPORT) | TAG(COMPILER) | TAG(LOADS_MODEL)) >= MINOR_SHARE;
}

// For growth that goes with no training.
static enum excuse excuse_by_sequel(const struct subject *subject, const struct series *series, bool computes) {
    const struct clocks *clocks = subject->clocks;
    const struct growth *growth = &subject->part->growth;
    const struct trend *trend = &growth->trend;
    bool launches = subject->stage && subject->stage->loop->row.has_launches;
    // Without steps, the last sample of the growth may also hold all that followed.
    double end = subject->stage || growth->continues ? subject->to : trend->marks[TREND_MARKS - 2];
    double during = work_between(clocks, subject->from, end), after = work_between(clocks, end, clocks->end);
    bool is_followed = after > (launches ? during : during / 2) && (!uses_gpu(clocks) || after >= LEAST_LAUNCHES);
    double exit_seconds = EXIT_SECONDS + (uses_gpu(clocks) ? GPU_EXIT_SHARE : EXIT_SHARE) * trend_seconds(trend);
    // Nothing shows what a loop without calls does, so even a short sequel may be the use of what it loaded.
    if (subject->stage && !subject->stage->calls) exit_seconds = fmin(exit_seconds, MINOR_SHARE * trend_seconds(trend));
    bool is_last = clocks->end - growth->until <= exit_seconds;
    if (!uses_gpu(clocks) && !clocks->has_calls && is_last) is_followed = false; // that CPU time is the exit's
    if ((is_followed || !is_last) &&
        series_low(series, subject->to, clocks->end - EXIT_SECONDS) < trend->start_value + trend->growth / 2)
        return EXCUSE_GIVEN_BACK;
    if (trains_between(clocks, subject->to, clocks->end)) return computes ? EXCUSE_MAY_HAVE_LOADED : EXCUSE_LOADED;
    if (computes) return EXCUSE_NONE;
    if (loads_a_model(subject)) return EXCUSE_LOADED;
    if (is_followed) return launches ? EXCUSE_MAY_HAVE_LOADED : EXCUSE_LOADED;
    return is_last || launches || only_sleeps_afterwards(subject) ? EXCUSE_NONE : EXCUSE_MAY_HAVE_LOADED;
}

void part_judge(const struct clocks *clocks, struct leak_part *part, const struct series *series, double capacity) {
    const struct growth *growth = &part->growth;
    const struct stage *stage = growth->clock.kind == BY_STEPS ? &growth->clock.stage : NULL;
    struct subject subject = {clocks,
                              part,
                              stage,
                              model_stack(clocks->model, part->stack),
                              growth->trend.from,
                              stage || growth->continues ? growth->until : growth->trend.to};
    bool trains = trains_between(clocks, subject.from, subject.to),
         is_modest = !(part_bytes(part) > MODEST_SHARE * capacity);
    bool computes = stage ? stage->work != WORK_LOADS : stack_has_tag(subject.stack, TAG(FORWARD));
    computes =
        computes || (stage && stage->loop->row.has_launches && part->site && site_role(part->site) == ROLE_GPU_OBJECT);
    computes = computes || (!trains && serves(&subject));
    part->may_be_loading = !trains && ((!computes && stage && stage->calls > 0 && !stage->loop->row.has_launches) ||
                                       may_be_starting(&subject));

    if (is_one_pass(&subject))
        part->excuse = EXCUSE_ONE_PASS;
    else if (is_another_round(&subject))
        part->excuse = EXCUSE_GIVEN_BACK;
    else if (has_begun_to_turn_over(&subject, trains && stage ? stage->to : clocks->end))
        part->excuse = EXCUSE_TURNS_OVER;
    else if (trains && stage)
        part->excuse = EXCUSE_NONE;
    else if (is_modest && is_passing_worker(&subject, computes))
        part->excuse = EXCUSE_WORKER_ENDED;
    else
        part->excuse = excuse_by_sequel(&subject, series, computes || trains);
    if (!part->excuse && !(trains && stage) && is_modest && is_minor(&subject)) part->excuse = EXCUSE_MINOR_STAGE;
    if (!part->excuse && growth->trend.slows) part->excuse = EXCUSE_SLOWS;
}
