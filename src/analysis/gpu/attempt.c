#include "analysis/gpu/attempt.h"

#include <math.h>

#include "base/strings.h"
#include "base/units.h"
#include "schema/names.h"
#include "schema/names_env.h"
#include "schema/names_gl.h"
#include "schema/names_jax.h"
#include "schema/names_nvml.h"

static const double FEW_LAUNCHES = 10, IDLE_UTILIZATION = 0.05, TEST_BYTES = 4 * MIB, BRIEF_WAIT_NS = 1e8;

static bool is_software_renderer(const char *renderer) {
    static const char *const NAMES[] = {"llvmpipe", "softpipe", "swrast", "SwiftShader", "Software Rasterizer", "SWR"};
    return text_has_any(renderer, NAMES, COUNT_OF(NAMES));
}

static double counter(const struct model *model, const char *metric, int process) {
    return fmax(series_last(model_series(model, metric, process, NO_DEVICE)), 0);
}

// Whether NVML saw work on a GPU that may have been this process's.
static bool may_have_worked(const struct model *model, const struct process *process) {
    bool lists_processes =
        !text_is(model_fact(model, 0, FACT_NVML_PER_PROCESS), "0") &&
        (process->row.hooked || model_fact(model, 0, FACT_NVML_PER_PROCESS) || !model_fact(model, 0, FACT_CONTAINER));
    double from = process->row.started, to = process_end(model, process);
    for (size_t i = 0; i < model->devices.count; i++) {
        int device = model->devices.items[i].index;
        if (lists_processes && !model_series(model, METRIC_GPU_PROCESS_BYTES, process->row.id, device)) continue;
        if (!(series_mean(model_series(model, METRIC_GPU_UTILIZATION, 0, device), fmax(from, 0), to) <
              IDLE_UTILIZATION))
            return true;
    }
    return false;
}

static bool holds_gpu_memory(const struct model *model, const struct process *process) {
    for (size_t i = 0; i < model->devices.count; i++)
        if (model_series(model, METRIC_GPU_PROCESS_BYTES, process->row.id, model->devices.items[i].index)) return true;
    return false;
}

static double most_allocated(const struct model *model, const struct process *process) {
    double most = 0;
    for (size_t i = 0; i < process->series.count; i++)
        if (text_is(process->series.items[i]->key.metric, METRIC_DRIVER_BYTES))
            most = fmax(most, series_high(process->series.items[i], 0, model->duration));
    return most;
}

static enum gpu_use use_of(const struct model *model, const struct gpu_attempt *attempt) {
    // Work through these passes no hook that counts it.
    static const char *const UNHOOKED[] = {"libnvidia-glcore", "libnvidia-eglcore", "libnvoptix",
                                           "libnvcuvid",       "libnvidia-encode",  "libnvidia-opencl"};
    const struct process *process = attempt->process;
    int id = process->row.id;
    const char *renderer = model_fact(model, id, FACT_GL_RENDERER), *libraries = model_fact(model, id, FACT_LIBRARIES);
    if (attempt->launches > FEW_LAUNCHES || counter(model, METRIC_JAX_EXECUTIONS, id) > FEW_LAUNCHES) return GPU_USED;
    if (model_fact(model, id, FACT_NVML_GRAPHICS) || (renderer && !is_software_renderer(renderer))) return GPU_USED;
    // On a GPU that others keep busy, brief waits show that the job's few kernels were not the work.
    bool were_brief =
        counter(model, METRIC_WAITS, id) > 0 && counter(model, METRIC_WAIT_NANOSECONDS, id) < BRIEF_WAIT_NS;
    if (attempt->launches > 0 && !were_brief && may_have_worked(model, process)) return GPU_USED;
    if (attempt->launches > 0) return most_allocated(model, process) <= TEST_BYTES ? GPU_ONLY_TESTED : GPU_BARELY_USED;
    bool is_unseen = text_has_any(libraries, UNHOOKED, COUNT_OF(UNHOOKED)) ||
                     (!process->row.hooked && text_has(libraries, "libcuda.so"));
    if (is_unseen && may_have_worked(model, process)) return GPU_USE_UNKNOWN;
    // Without hooks, memory on an idle GPU may be a job between two periods of GPU work.
    return !process->row.hooked && holds_gpu_memory(model, process) ? GPU_BARELY_USED : GPU_UNUSED;
}

// Frameworks try several names for one library, and look for others that they can do without.
static bool is_lasting_failure(const struct row_event *event, const char *libraries, bool has_driver) {
    static const char *const NEEDED[] = {"libcuda.so", "libcudart",   "libcublas",   "libcudnn", "libcufft",
                                         "libcurand",  "libcusolver", "libcusparse", "libnvrtc", "libnvJitLink"};
    if (text_has(event->text, "libcuda.so")) return !has_driver && !text_has(libraries, "libcuda.so");
    bool was_asked_for = text_starts(event->text, or_empty(event->name));
    for (size_t i = 0; i < COUNT_OF(NEEDED); i++)
        if (text_has(event->text, NEEDED[i])) return !(was_asked_for && text_has(libraries, NEEDED[i]));
    // A framework's own CUDA part, or the module that brings it, for want of anything at all.
    return !was_asked_for && !text_has(libraries, or_empty(event->name));
}

// The CUDA runtime goes on to cuInit, unless the driver does not load or is of an older major version than itself.
static bool needed_driver(const struct model *model, const struct row_event *search) {
    struct stack stack = model_stack(model, search->stack);
    if (is_through_runtime(stack, "cudaDriverGetVersion") || is_through_runtime(stack, "cudaRuntimeGetVersion"))
        return false;
    for (size_t i = 0; i < stack.count && !stack.frames[i]->is_user; i++)
        if (text_starts(path_name(stack.frames[i]->module), "ld-") ||
            text_starts(stack.frames[i]->file, "<frozen importlib"))
            return false;
    return is_through_runtime(stack, "cuda") || is_through_runtime(stack, "__cuda") ||
           (is_asked_by_user(stack) && !model_fact(model, search->process, FACT_DRIVER_LOADED) &&
            !model->devices.count);
}

static void read_events(const struct model *model, struct gpu_attempt *attempt) {
    const struct process *process = attempt->process;
    for (size_t i = 0; i < process->events.count; i++) {
        const struct row_event *event = process->events.items[i];
        bool is_bad_code = event->code == RESULT_NO_BINARY_FOR_GPU || event->code == RESULT_UNSUPPORTED_PTX ||
                           (event->code == RESULT_NEEDS_NEWER_DRIVER && attempt->launches == 0);
        if (text_is(event->kind, EVENT_DRIVER_SOUGHT) && needed_driver(model, event)) attempt->sought = event;
        if (text_is(event->kind, EVENT_CUDA_INIT)) attempt->init = event;
        if (text_is(event->kind, EVENT_GL_RENDERER))
            attempt->software_renderer = is_software_renderer(event->text) ? event : NULL;
        // A library's failed try is over once anything is launched; the program's own launch has been lost for good.
        bool is_lost = event->launches >= attempt->launches ||
                       (!text_has(event->name, "Load") && is_asked_by_user(model_stack(model, event->stack)));
        if (text_is(event->kind, EVENT_CUDA_ERROR) && is_bad_code && is_lost && !attempt->failed_code)
            attempt->failed_code = event;
    }
    const char *libraries = model_fact(model, process->row.id, FACT_LIBRARIES);
    for (size_t i = 0; i < process->events.count; i++) {
        const struct row_event *event = process->events.items[i];
        if (text_is(event->kind, EVENT_LOAD_FAILED) && is_lasting_failure(event, libraries, attempt->init != NULL))
            attempt->failed_load = event;
    }
}

struct gpu_attempt gpu_attempt_of(const struct model *model, const struct process *process) {
    struct gpu_attempt attempt = {.process = process, .launches = counter(model, METRIC_LAUNCHES, process->row.id)};
    attempt.use = use_of(model, &attempt);
    read_events(model, &attempt);
    if (attempt.use != GPU_USED || attempt.software_renderer) attempt.work = cpu_work_of(model, process);
    if (attempt.work.framework)
        attempt.build = environment_fact(model, process->row.id, FACT_BUILD, attempt.work.framework->key);
    for (size_t i = 0; i < process->sites.count; i++)
        attempt.holds_gpu_objects |= process->sites.items[i]->row.kind <= SITE_GRAPH;
    return attempt;
}

const struct row_event *attempt_obstacle(const struct gpu_attempt *attempt) {
    if (attempt->init && attempt->init->code) return attempt->init->code == RESULT_OUT_OF_MEMORY ? NULL : attempt->init;
    if (attempt->failed_load) return attempt->failed_load;
    return attempt->init || attempt->holds_gpu_objects ? NULL : attempt->sought;
}

const char *attempt_variable(const struct rule_context *context, const struct gpu_attempt *attempt, const char *name) {
    if (!attempt->init || !text_ends(name, "_VISIBLE_DEVICES"))
        return environment_fact(context->model, attempt->process->row.id, FACT_VARIABLE, name);
    for (const char *line = or_empty(attempt->init->text); *line; line += strcspn(line, "\n"), line += *line == '\n') {
        if (!text_starts(line, name) || line[strlen(name)] != '=') continue;
        const char *value = line + strlen(name) + 1;
        return verdict_text(context->verdict, "%.*s", (int)strcspn(value, "\n"), value);
    }
    return NULL;
}

bool is_through_runtime(struct stack stack, const char *prefix) {
    for (size_t i = 0; i < stack.count && !stack.frames[i]->is_user; i++)
        if (!stack.frames[i]->is_python && text_starts(stack.frames[i]->function, prefix)) return true;
    return false;
}

bool is_asked_by_user(struct stack stack) {
    static const char *const GO_BETWEENS[] = {"libcuda", "libgpuwhy", "libc.so", "libc-",   "libpthread",
                                              "libdl",   "python",    "libffi",  "_ctypes", "ld-linux"};
    size_t depth = 0;
    while (depth < stack.count && !stack.frames[depth]->is_user) depth++;
    if (depth == stack.count) return false;
    const char *program = stack.frames[depth]->module;
    for (size_t i = 0; i < depth; i++) {
        const struct frame *frame = stack.frames[i];
        if (frame->is_python ? !text_has(frame->file, "/ctypes/") && !text_has(frame->file, "/cuda/")
                             : !text_is(frame->module, program) &&
                                   !text_has_any(path_name(frame->module), GO_BETWEENS, COUNT_OF(GO_BETWEENS)))
            return false;
    }
    return true;
}
