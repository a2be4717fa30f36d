#include <math.h>
#include <stdlib.h>

#include "analysis/profile.h"
#include "base/strings.h"
#include "schema/names_threads.h"

bool stack_awaits_queue(struct stack stack) {
    return stack_has_tag(stack_below_user(stack), TAG(QUEUE)) && !stack_has_tag(stack, TAG(DATA_LOADER));
}

static enum use use_of(const struct row_activity *activity, struct stack stack) {
    struct stack inner = stack_below_user(stack);
    if (stack_has_tag(stack, TAG(COMPILER))) return USE_COMPILER;
    if (text_is(activity->object, OBJECT_COLLECTOR)) return USE_COLLECTOR;
    if (stack_has_tag(inner, TAG(EMPTIES_CACHE))) return USE_EMPTYING;
    if (text_is(activity->object, OBJECT_GPU)) return USE_GPU_WAIT;
    if (stack_is_importing(stack)) return USE_OTHER;
    if (stack_has_tag(stack, TAG(DATA_LOADER)) || stack_has_tag(inner, TAG(QUEUE))) return USE_INPUT;
    if (text_is(activity->state, STATE_RUNNING)) return USE_HOST;
    if (stack_has_tag(inner, TAG(BACKWARD))) return USE_BACKWARD; // another thread launches its kernels
    bool reads_a_file = text_is(activity->object, OBJECT_FILE) && text_has(activity->call, "read");
    return reads_a_file ? USE_INPUT : USE_OTHER;
}

static void add_line(line_list *lines, const struct row_activity *activity, const struct frame *frame, double seconds) {
    enum { MOST_LINES = 512 };
    if (!frame) return;
    struct hot_line *line = NULL;
    uint64_t key = sampled_line_key(frame);
    for (size_t i = 0; i < lines->count && !line; i++)
        if (lines->items[i].key == key) line = &lines->items[i];
    if (!line && lines->count >= MOST_LINES) return;
    if (!line) line = LIST_PUSH(lines);
    line->seconds += seconds;
    if (seconds > line->stack_seconds)
        *line = (struct hot_line){frame, key, activity->process, activity->stack, line->seconds, seconds};
}

static int hottest_first(const void *one, const void *other) {
    const struct hot_line *a = one, *b = other;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

static void sort_lines(line_list *lines) {
    if (lines->count) qsort(lines->items, lines->count, sizeof *lines->items, hottest_first);
}

// The thread seen most in waits for the GPU, which is the one that gave it work; the main thread if none was.
static int feeder_of(const struct starvation *starvation) {
    const struct process *process = starvation->process;
    double main_seconds = 0, most = 0;
    int waiter = 0;
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        double seconds = activity_seconds_in(activity, starvation->steady);
        bool is_gpu_wait = text_is(activity->object, OBJECT_GPU);
        if (activity->is_main && (is_gpu_wait || text_is(activity->state, STATE_RUNNING))) main_seconds += seconds;
        if (is_gpu_wait && activity->stack && seconds > most) {
            most = seconds;
            waiter = activity->thread;
        }
    }
    return waiter && main_seconds == 0 ? waiter : process->row.pid;
}

// It waits for input at times, while other threads of its process keep a core busy.
static bool is_fed_by_a_busy_thread(const struct model *model, const struct starvation *starvation) {
    const double least_waiting = 0.1, least_busy = 0.7;
    double waiting = 0, busy = 0, length = span_length(starvation->steady);
    for (size_t i = 0; i < starvation->process->activities.count; i++) {
        const struct row_activity *activity = starvation->process->activities.items[i];
        double share = activity_seconds_in(activity, starvation->steady) / length;
        if (!(share > 0)) continue;
        if (activity->thread != starvation->thread)
            busy += text_is(activity->state, STATE_RUNNING) ? share : 0;
        else if (use_of(activity, model_stack(model, activity->stack)) == USE_INPUT)
            waiting += share;
    }
    return waiting >= least_waiting && busy >= least_busy;
}

// Python code that sleeps on a lock without having asked `threading` for one.
static bool may_await_the_gil(const struct row_activity *activity, struct stack stack) {
    return text_is(activity->object, OBJECT_LOCK) && stack.count && stack.frames[0]->is_python &&
           !stack_has_tag(stack_below_user(stack), TAG(THREADING));
}

void profile_feeder(const struct model *model, struct starvation *starvation) {
    const struct process *process = starvation->process;
    double parts[STEADY_PARTS][USE_COUNT] = {0}, length = span_length(starvation->steady);
    starvation->thread = feeder_of(starvation);
    bool shares_the_gil = is_fed_by_a_busy_thread(model, starvation);
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        double seconds = activity_seconds_in(activity, starvation->steady);
        if (activity->thread != starvation->thread || !(seconds > 0)) continue;
        struct stack stack = model_stack(model, activity->stack);
        enum use use = use_of(activity, stack);
        add_line(&starvation->lines[use], activity, stack_where(stack), seconds);
        // A thread that makes input holds the GIL too, and then the wait for it falls on any line.
        if (use == USE_OTHER && shares_the_gil && may_await_the_gil(activity, stack)) use = USE_INPUT;
        starvation->shares[use] += seconds / length;
        for (int part = 0; part < STEADY_PARTS; part++)
            parts[part][use] += activity_seconds_in(activity, steady_part(starvation->steady, part));
    }
    for (int use = 0; use < USE_COUNT; use++) {
        sort_lines(&starvation->lines[use]);
        starvation->least_shares[use] = 1;
        for (int part = 0; part < STEADY_PARTS; part++)
            starvation->least_shares[use] =
                fmin(starvation->least_shares[use], parts[part][use] * STEADY_PARTS / length);
    }
}

// A worker that waits for its next task is in no code of the user's, or in a queue; nor is a listener or a heartbeat
// making input.
static bool is_producing(const struct row_activity *activity, struct stack stack) {
    if (stack_has_tag(stack, TAG(FETCHES_BATCH))) return true;
    struct stack innermost = {stack.count > 0, stack.frames};
    if (stack_has_tag(stack_below_user(stack), TAG(QUEUE)) || stack_has_tag(innermost, TAG(THREADING))) return false;
    if (text_is(activity->state, STATE_RUNNING) || text_is(activity->state, STATE_DISK)) return true;
    return stack_own_code(stack) &&
           (text_is(activity->object, OBJECT_FILE) || text_is(activity->object, OBJECT_NETWORK));
}

int profile_producers(const struct model *model, const struct starvation *starvation, line_list *lines) {
    double total = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        bool is_self = process == starvation->process;
        if (!is_self && !process_descends_from(model, process, starvation->process)) continue;
        for (size_t j = 0; j < process->activities.count; j++) {
            const struct row_activity *activity = process->activities.items[j];
            double seconds = activity_seconds_in(activity, starvation->steady);
            struct stack stack = model_stack(model, activity->stack);
            if (!(seconds > 0) || activity->thread == starvation->thread || !is_producing(activity, stack)) continue;
            const struct frame *own = stack_own_code(stack);
            total += seconds;
            add_line(lines, activity, own || !stack.count ? own : stack.frames[0], seconds);
        }
    }
    sort_lines(lines);
    return (int)fmin(round(total / span_length(starvation->steady)), 1e6);
}

void starvation_free(struct starvation *starvation) {
    for (int use = 0; use < USE_COUNT; use++) free(starvation->lines[use].items);
}
