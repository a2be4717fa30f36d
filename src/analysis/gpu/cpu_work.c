// How much a framework computed on the CPU. Importing one, or loading data or weights with it, does not count.
#include <math.h>

#include "analysis/gpu/attempt.h"
#include "base/map.h"
#include "base/strings.h"
#include "base/units.h"
#include "schema/names.h"
#include "schema/names_env.h"
#include "schema/names_threads.h"

static const double BUSY_CORES = 0.1, LEAST_SHARE_WAITED = 0.05, LEAST_TENSOR_BYTES_PER_SECOND = 4 * MIB;
enum { LEAST_TENSOR_STEPS = 4 };

static bool is_preparation(struct stack stack) {
    for (size_t i = 0; i < stack.count; i++) {
        struct frame frame = *stack.frames[i];
        frame.is_user = false; // a model of the user's may load its weights in a method of the usual name
        if (frame_tags(&frame, TAG(READS_DATA))) return true;
    }
    return stack_has_tag(stack_below_user(stack), TAG(SETS_UP));
}

// Only frames inside the user's innermost call count: a framework's launcher may be the caller of anything.
static bool is_in_framework(struct stack stack, const struct framework *framework) {
    for (size_t i = 0; i < stack.count && !stack.frames[i]->is_user; i++)
        if (framework_has_file(framework, stack.frames[i]->file)) return true;
    return false;
}

static double busy_seconds(const struct series *cpu, double from, double to) {
    return series_increase(cpu, from, to) >= BUSY_CORES * (to - from) ? to - from : 0;
}

static double tensor_making_seconds(const struct series *bytes) {
    double seconds = 0;
    int steps = 0;
    for (size_t i = 1, last = 0; bytes && i < bytes->points.count; i++) {
        const struct point *before = &bytes->points.items[last], *point = &bytes->points.items[i];
        if (point->value <= before->value) continue;
        double span = point->time - before->time;
        if (point->value - before->value >= LEAST_TENSOR_BYTES_PER_SECOND * span) seconds += span, steps++;
        last = i;
    }
    return steps >= LEAST_TENSOR_STEPS ? seconds : 0;
}

static uint64_t place_of(struct stack stack) {
    return sampled_line_key(stack_where(stack));
}

// JAX and TensorFlow compute on threads of their own, which are not sampled. A compiled function shows as a line that
// waits on a lock, in no Python library, while the process burns CPU.
static bool waits_for_pool(const struct model *model, const struct row_activity *activity,
                           const struct framework *framework) {
    struct stack stack = model_stack(model, activity->stack);
    if (!stack.count || !activity->is_main || !text_is(activity->object, OBJECT_LOCK) || stack_is_importing(stack))
        return false;
    const struct series *cpu = model_series(model, METRIC_CPU_SECONDS, activity->process, NO_DEVICE);
    return (stack.frames[0]->is_user || is_in_framework(stack, framework)) &&
           busy_seconds(cpu, activity->from, activity->to) > 0;
}

// All the time at such lines, less what other Python threads ran: the lock may have been the interpreter's.
static double pool_seconds(const struct model *model, const struct process *process,
                           const struct framework *framework) {
    struct map places = {0};
    double seconds = 0;
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        if (!waits_for_pool(model, activity, framework)) continue;
        map_set(&places, place_of(model_stack(model, activity->stack)), 1);
        seconds += activity->seconds;
    }
    double waited = seconds;
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        struct stack stack = model_stack(model, activity->stack);
        if (!stack.count || !text_is(activity->state, STATE_RUNNING) || stack_is_importing(stack)) continue;
        if (!activity->is_main)
            seconds -= activity->seconds, waited -= activity->seconds;
        else if (map_get(&places, place_of(stack)))
            seconds += activity->seconds;
    }
    map_free(&places);
    return waited >= LEAST_SHARE_WAITED * seconds ? seconds : 0;
}

static double framework_seconds(const struct model *model, const struct process *process,
                                const struct framework *framework) {
    double inside = 0, preparing = 0;
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        struct stack stack = model_stack(model, activity->stack);
        // A loader's worker makes tensors all along, though it mostly waits.
        bool loads = activity->is_main && stack_has_tag(stack, TAG(DATA_LOADER));
        if (!loads && (!text_is(activity->state, STATE_RUNNING) || stack_is_importing(stack))) continue;
        if (loads || is_preparation(stack))
            preparing += activity->seconds;
        else if (is_in_framework(stack, framework))
            inside += activity->seconds;
    }
    if (!framework->cpu_bytes_metric) return fmax(inside, pool_seconds(model, process, framework));
    const struct series *bytes = model_series(model, framework->cpu_bytes_metric, process->row.id, NO_DEVICE);
    return fmax(inside, tensor_making_seconds(bytes) - preparing);
}

// The line that was running most. While a pool of threads computes, the line that waits for it is the one to name.
static int busiest_stack(const struct model *model, const struct process *process, const struct framework *framework) {
    struct map milliseconds = {0};
    uint64_t most = 0;
    int busiest = 0;
    bool has_pool = framework && !framework->cpu_bytes_metric;
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        struct stack stack = model_stack(model, activity->stack);
        if (!stack.count || stack_is_importing(stack)) continue;

        if (!text_is(activity->state, STATE_RUNNING) && !(has_pool && waits_for_pool(model, activity, framework)))
            continue;
        // On a crowded machine, a thread that has woken from a sleep queues for a CPU at that line.
        double weight = stack_where(stack)->is_user && !line_tags(stack_where(stack)->source, TAG(SLEEP)) ? 1000 : 10;
        uint64_t key = place_of(stack),
                 total = map_get(&milliseconds, key) + (uint64_t)fmin(fmax(activity->seconds, 0) * weight, 1e12);
        map_set(&milliseconds, key, total);
        if (total > most) most = total, busiest = activity->stack;
    }
    map_free(&milliseconds);
    return busiest;
}

// Unlike CPU time, this includes waiting for a CPU on a crowded machine.
static double running_seconds(const struct process *process) {
    double seconds = 0;
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        if (activity->is_main && text_is(activity->state, STATE_RUNNING)) seconds += activity->seconds;
    }
    return seconds;
}

struct cpu_work cpu_work_of(const struct model *model, const struct process *process) {
    struct cpu_work work = {0};
    const struct series *cpu = model_series(model, METRIC_CPU_SECONDS, process->row.id, NO_DEVICE);
    for (size_t i = 1; cpu && i < cpu->points.count; i++)
        work.busy_seconds += busy_seconds(cpu, cpu->points.items[i - 1].time, cpu->points.items[i].time);
    work.busy_seconds = fmax(work.busy_seconds, running_seconds(process));
    for (size_t i = 0; i < process->facts.count; i++)
        for (size_t j = 0; j < FRAMEWORK_COUNT; j++) {
            const struct framework *framework = FRAMEWORKS[j];
            const char *key = process->facts.items[i].key;
            if (!text_starts(key, FACT_BUILD) || !text_is(key + strlen(FACT_BUILD), framework->key)) continue;
            double seconds = fmin(framework_seconds(model, process, framework), work.busy_seconds);
            if (work.framework && seconds <= work.framework_seconds) continue;
            work.framework = framework;
            work.framework_seconds = seconds;
        }
    work.stack = busiest_stack(model, process, work.framework);
    uint64_t line = stack_line_key(model, work.stack);
    for (size_t i = 0; work.stack && i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        if (stack_line_key(model, activity->stack) == line) work.until = fmax(work.until, activity->to);
    }
    return work;
}
