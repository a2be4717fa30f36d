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
    bool is_unseen =
        has_unhooked_gpu_library(libraries) || (!process->row.hooked && text_has(libraries, DRIVER_LIBRARY));
    if (is_unseen && may_have_worked(model, process)) return GPU_USE_UNKNOWN;
    // Without hooks, memory on an idle GPU may be a job between two periods of GPU work.
    return !process->row.hooked && holds_gpu_memory(model, process) ? GPU_BARELY_USED : GPU_UNUSED;
}

// Frameworks try several names for one library, and look for others that they can do without.
static bool is_lasting_failure(const struct row_event *event, const char *libraries, bool has_driver) {
    if (text_has(event->text, DRIVER_LIBRARY)) return !has_driver && !text_has(libraries, DRIVER_LIBRARY);
    bool was_asked_for = text_starts(event->text, or_empty(event->name));
    const char *needed = needed_gpu_library(event->text);
    if (needed) return !(was_asked_for && text_has(libraries, needed));
    // A framework's own CUDA part, or the module that brings it, for want of anything at all.
    return !was_asked_for && !text_has(libraries, or_empty(event->name));
}

// The CUDA runtime goes on to cuInit, unless the driver does not load or is of an older major version than itself.
static bool needed_driver(const struct model *model, const struct row_event *search) {
    struct stack stack = model_stack(model, search->stack);
    if (stack_is_importing(stack) || is_asked_through(stack, TAG(ASKS_VERSION) | TAG(DYNAMIC_LINKER))) return false;
    return is_asked_through(stack, TAG(GPU_RUNTIME) | TAG(GPU_GLUE)) ||
           (is_asked_by_user(stack) && !model_fact(model, search->process, FACT_DRIVER_LOADED) &&
            !model->devices.count);
}

// A library's failed try is over once anything is launched; the program's own launch has been lost for good.
static bool has_lost_work(const struct model *model, const struct gpu_attempt *attempt, const struct row_event *error) {
    if (was_only_a_try(model, error)) return false;
    return error->launches >= attempt->launches ||
           (!cuda_call_loads_code(error->name) && is_asked_by_user(model_stack(model, error->stack)));
}

static void read_events(const struct model *model, struct gpu_attempt *attempt) {
    const struct process *process = attempt->process;
    for (size_t i = 0; i < process->events.count; i++) {
        const struct row_event *event = process->events.items[i];
        bool is_bad_code = cuda_fault(event->code, CUDA_BAD_CODE | (attempt->launches == 0 ? CUDA_NEW_CALL : 0));
        if (text_is(event->kind, EVENT_DRIVER_SOUGHT) && needed_driver(model, event)) attempt->sought = event;
        if (text_is(event->kind, EVENT_CUDA_INIT)) attempt->init = event;
        if (text_is(event->kind, EVENT_CUDA_ERROR) && cuda_fault(event->code, CUDA_UNAVAILABLE) &&
            attempt->launches == 0)
            attempt->refused = event;
        if (text_is(event->kind, EVENT_GL_RENDERER))
            attempt->software_renderer = is_software_renderer(event->text) ? event : NULL;
        if (text_is(event->kind, EVENT_CUDA_ERROR) && is_bad_code && !attempt->failed_code &&
            has_lost_work(model, attempt, event))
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
    if (attempt->init && attempt->init->code)
        return cuda_fault(attempt->init->code, CUDA_NO_MEMORY) ? NULL : attempt->init;
    if (attempt->refused && !attempt->holds_gpu_objects) return attempt->refused;
    if (attempt->failed_load) return attempt->failed_load;
    return attempt->init || attempt->holds_gpu_objects ? NULL : attempt->sought;
}

bool was_only_a_try(const struct model *model, const struct row_event *error) {
    return cuda_fault(error->code, CUDA_BAD_CODE) &&
           is_asked_through(model_stack(model, error->stack), TAG(TRIES_KERNELS));
}

bool is_asked_by_user(struct stack stack) {
    size_t depth = stack_below_user(stack).count;
    if (depth == stack.count) return false;
    for (size_t i = 0; i < depth; i++) {
        const struct frame *frame = stack.frames[i];
        bool is_linked_in = !frame->is_python && text_is(frame->module, stack.frames[depth]->module);
        if (!is_linked_in && !frame_tags(frame, frame->is_python ? TAG(PYTHON_BINDING) : TAG(NATIVE_BINDING)))
            return false;
    }
    return true;
}

bool is_asked_through(struct stack stack, tag_set any_of) {
    return stack_has_tag(stack_below_user(stack), any_of);
}
