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

static const struct {
    const char *framework, *folder;
} SIGNS[] = {
    {"pytorch", "/torch/"},           {"jax", "/jax/"}, {"jax", "/jaxlib/"}, {"tensorflow", "/tensorflow/"},
    {"onnxruntime", "/onnxruntime/"},
};

static bool is_import(struct stack stack) {
    for (size_t i = 0; i < stack.count; i++) {
        if (stack.frames[i]->is_user) return false; // the work may be at the top level of a module of the user's
        if (text_starts(stack.frames[i]->file, "<frozen importlib")) return true;
    }
    return false;
}

static bool is_preparation(struct stack stack) {
    static const char *const FILES[] = {
        "/torch/utils/data/",      "/torch/serialization.py", "/torch/nn/init.py", "/torch/_dynamo/",
        "/torch/_inductor/",       "/torch/distributed/",     "/torch/onnx/",      "/torch/export/",
        "/torch/hub.py",           "/cpp_extension.py",       "/torch/_utils.py",  "/safetensors/",
        "/tensorflow/python/data/"};
    for (size_t i = 0; i < stack.count; i++) {
        const struct frame *frame = stack.frames[i];
        if (text_is(frame->function, "from_pretrained") || text_is(frame->function, "load_state_dict")) return true;
        // A launcher or a compiler may be the outer caller of real work, but a data set's code is still loading.
        if (text_has(frame->file, FILES[0])) return true;
    }
    for (size_t i = 0; i < stack.count && !stack.frames[i]->is_user; i++)
        for (size_t j = 0; j < COUNT_OF(FILES); j++)
            if (text_has(stack.frames[i]->file, FILES[j])) return true;
    return false;
}

// Only frames inside the user's innermost call count: a framework's launcher may be the caller of anything.
static bool is_in_framework(struct stack stack, const char *framework) {
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++) {
        if (!text_is(SIGNS[i].framework, framework)) continue;

        for (size_t j = 0; j < stack.count && !stack.frames[j]->is_user; j++)
            if (text_has(stack.frames[j]->file, SIGNS[i].folder)) return true;
    }
    return false;
}

static double busy_seconds(const struct series *cpu, double from, double to) {
    return series_increase(cpu, from, to) >= BUSY_CORES * (to - from) ? to - from : 0;
}

static double tensor_making_seconds(const struct model *model, int process) {
    const struct series *bytes = model_series(model, METRIC_CPU_TENSOR_BYTES, process, NO_DEVICE);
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
    const struct frame *where = stack_where(stack);
    return hash_number(hash_text(hash_text(0, where->file), where->function), (uint64_t)where->line);
}

// JAX and TensorFlow compute on threads of their own, which are not sampled. A compiled function shows as a line that
// waits on a lock, in no Python library, while the process burns CPU.
static bool waits_for_pool(const struct model *model, const struct row_activity *activity, const char *framework) {
    struct stack stack = model_stack(model, activity->stack);
    if (!stack.count || !activity->is_main || !text_is(activity->object, OBJECT_LOCK) || is_import(stack)) return false;
    const struct series *cpu = model_series(model, METRIC_CPU_SECONDS, activity->process, NO_DEVICE);
    return (stack.frames[0]->is_user || is_in_framework(stack, framework)) &&
           busy_seconds(cpu, activity->from, activity->to) > 0;
}

// All the time at such lines, less what other Python threads ran: the lock may have been the interpreter's.
static double pool_seconds(const struct model *model, const struct process *process, const char *framework) {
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
        if (!stack.count || !text_is(activity->state, STATE_RUNNING) || is_import(stack)) continue;
        if (!activity->is_main)
            seconds -= activity->seconds, waited -= activity->seconds;
        else if (map_get(&places, place_of(stack)))
            seconds += activity->seconds;
    }
    map_free(&places);
    return waited >= LEAST_SHARE_WAITED * seconds ? seconds : 0;
}

static double framework_seconds(const struct model *model, const struct process *process, const char *framework) {
    double inside = 0, preparing = 0;
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        struct stack stack = model_stack(model, activity->stack);
        if (!text_is(activity->state, STATE_RUNNING) || is_import(stack)) continue;
        if (is_preparation(stack))
            preparing += activity->seconds;
        else if (is_in_framework(stack, framework))
            inside += activity->seconds;
    }
    if (!text_is(framework, "pytorch")) return fmax(inside, pool_seconds(model, process, framework));
    return fmax(inside, tensor_making_seconds(model, process->row.id) - preparing);
}

// The line that was running most. While a pool of threads computes, the line that waits for it is the one to name.
static int busiest_stack(const struct model *model, const struct process *process, const struct framework *framework) {
    struct map milliseconds = {0};
    uint64_t most = 0;
    int busiest = 0;
    bool has_pool = framework && !text_is(framework->key, "pytorch");
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        struct stack stack = model_stack(model, activity->stack);
        if (!stack.count || is_import(stack)) continue;

        if (!text_is(activity->state, STATE_RUNNING) && !(has_pool && waits_for_pool(model, activity, framework->key)))
            continue;
        // On a crowded machine, a thread that has woken from a sleep queues for a CPU at that line.
        double weight = stack_where(stack)->is_user && !text_has(stack_where(stack)->source, "sleep(") ? 1000 : 10;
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
        for (size_t j = 0; j < KNOWN_FRAMEWORK_COUNT; j++) {
            const struct framework *framework = &KNOWN_FRAMEWORKS[j];
            const char *key = process->facts.items[i].key;
            if (!text_starts(key, FACT_BUILD) || !text_is(key + strlen(FACT_BUILD), framework->key)) continue;
            double seconds = fmin(framework_seconds(model, process, framework->key), work.busy_seconds);
            if (work.framework && seconds <= work.framework_seconds) continue;
            work.framework = framework;
            work.framework_seconds = seconds;
        }
    work.stack = busiest_stack(model, process, work.framework);
    return work;
}
