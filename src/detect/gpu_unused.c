// Decides whether a job wanted a GPU and went without, and how loudly to say so. gpu_unused/causes.c says why.
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "detect/gpu_unused/suspect.h"
#include "store/names_env.h"
#include "store/names_gl.h"

// Seconds of work on the CPU. In mid-run, a job that can have the GPU may just not have reached it yet.
static const double LEAST_WORK = 2, LIVE_WORK = 10, LIVE_WORK_WITH_GPU_IN_REACH = 60;
static const double LEAST_SHARE = 0.1, AMPLE_WORK = 30;
// A process that fails this soon after being refused a GPU has failed because of it.
static const double GIVES_UP_WITHIN = 3, JOB_FOLLOWS_WITHIN = 10;
static const double LEAST_DRAWS = 10, LONGEST_DRAW = 1;

// How strongly a process shows that it wanted a GPU.
enum want { WANTS_NOTHING, WANTS_A_LITTLE, WANTS_GPU, FAILED_WITHOUT_GPU };

static bool gave_up(const struct inquiry *inquiry, const struct suspect *suspect, const struct row_event *obstacle) {
    const struct process *job = model_process(inquiry->model, 1);
    const struct row_process *process = &suspect->process->row;
    if (!obstacle || !job || told_to_stop_at(inquiry->model) <= process->ended) return false;
    bool has_failed = process->exit_code > 0 || (process->signal && obstacle == suspect->failed_code);
    return has_failed && process->ended - obstacle->time <= GIVES_UP_WITHIN &&
           (job->row.exit_code > 0 || job->row.signal) && job->row.ended - process->ended <= JOB_FOLLOWS_WITHIN;
}

// A framework was asked whether there is a GPU, on a line that will take no for an answer. If the job then fails, that
// may be for any reason.
static bool only_inquired(struct stack stack) {
    const struct frame *where = stack_where(stack);
    if (where && (text_has(where->source, "assert") || text_has(where->source, "if not "))) return false;
    for (size_t i = 0; i < stack.count && !stack.frames[i]->is_user; i++) {
        const struct frame *frame = stack.frames[i];
        if (text_is(frame->function, "is_available") || text_is(frame->function, "device_count") ||
            text_has(frame->file, "/jax/") || text_has(frame->file, "/tensorflow/") ||
            text_has(frame->file, "/autograd/"))
            return true;
    }
    return false;
}

// It went to use the GPU through the CUDA runtime, and did not only ask whether there is one.
static bool insisted(struct stack stack) {
    static const char *const CALLS[] = {"cudaMalloc",     "cudaMemcpy",      "cudaLaunch",
                                        "__cudaPushCall", "__cudaGetKernel", "cudaStreamCreate",
                                        "cudaHostAlloc",  "cudaEventCreate", "cudaSetDevice"};
    for (size_t i = 0; i < COUNT_OF(CALLS); i++)
        if (is_through_runtime(stack, CALLS[i])) return true;
    return false;
}

static bool is_substantial(const struct inquiry *inquiry, double seconds) {
    if (seconds < (inquiry->options.live ? LIVE_WORK : LEAST_WORK)) return false;
    return seconds >= AMPLE_WORK || seconds >= LEAST_SHARE * inquiry->model->duration;
}

static enum want want_of(const struct inquiry *inquiry, const struct suspect *suspect) {
    const struct model *model = inquiry->model;
    const struct row_event *code = suspect->failed_code, *obstacle = code ? code : suspect_obstacle(suspect);
    if (code && inquiry->options.live)
        return !text_has(code->name, "Load") && model->duration - code->time >= LIVE_WORK ? WANTS_GPU : WANTS_NOTHING;
    if (code && gave_up(inquiry, suspect, code)) return FAILED_WITHOUT_GPU;
    if (code)
        return suspect->launches == 0 || is_asked_by_user(model_stack(model, code->stack)) ? WANTS_GPU : WANTS_NOTHING;
    if (suspect->use >= GPU_USE_UNKNOWN || text_is(suspect->build, BUILD_OTHER)) return WANTS_NOTHING;
    struct stack stack = model_stack(model, obstacle ? obstacle->stack : 0);
    bool has_failed = suspect->use == GPU_UNUSED && gave_up(inquiry, suspect, obstacle);
    if (has_failed && !only_inquired(stack)) return FAILED_WITHOUT_GPU;
    if (is_substantial(inquiry, suspect->work.framework_seconds))
        return suspect->use == GPU_BARELY_USED ? WANTS_A_LITTLE : WANTS_GPU;
    if (suspect->use != GPU_UNUSED || suspect->holds_gpu_objects) return WANTS_NOTHING;

    if (has_failed) return WANTS_A_LITTLE;
    if (insisted(stack) && is_asked_by_user(stack)) return WANTS_GPU;
    if (suspect->work.framework) return WANTS_NOTHING;
    bool has_gpu_path = is_asked_by_user(stack) || (suspect->process->row.hooked &&
                                                    model_fact(model, suspect->process->row.id, FACT_ARCHITECTURES));
    return has_gpu_path && is_substantial(inquiry, suspect->work.busy_seconds) ? WANTS_GPU : WANTS_NOTHING;
}

static bool has_gpu_request(const struct model *model) {
    static const char *const NAMES[] = {"SLURM_GPUS", "SLURM_GPUS_ON_NODE", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS",
                                        "SGE_HGR_gpu"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        const char *value = environment_fact(model, 0, FACT_VARIABLE, NAMES[i]);
        bool is_count = i < 2;
        if (*or_empty(value) && !(is_count && text_is(value, "0"))) return true;
    }
    return false;
}

static bool is_meant_for_gpu(const struct inquiry *inquiry, const struct suspect *suspect, enum want want) {
    const struct model *model = inquiry->model;
    if (machine_has_gpu(model) || has_gpu_request(model) || suspect->failed_code) return true;
    const char *visible = suspect_variable(inquiry, suspect, "CUDA_VISIBLE_DEVICES");
    if (visible && !hides_every_gpu(model, visible)) return true;
    bool chose_cpu = visible || names_only_cpu(suspect_variable(inquiry, suspect, "JAX_PLATFORMS"));
    if (chose_cpu && want != FAILED_WITHOUT_GPU) return false;
    const struct row_event *obstacle = suspect_obstacle(suspect);
    struct stack stack = model_stack(model, obstacle ? obstacle->stack : 0);
    return text_is(suspect->build, BUILD_CUDA) || model_fact(model, suspect->process->row.id, FACT_ARCHITECTURES) ||
           is_through_runtime(stack, "cuda") || insisted(stack) ||
           (want == FAILED_WITHOUT_GPU && (suspect->failed_load || suspect->init));
}

static void judge_compute(const struct inquiry *inquiry, const struct suspect *suspect, enum want want,
                          bool others_use_gpu) {
    bool is_beside_gpu_work = others_use_gpu && want != FAILED_WITHOUT_GPU && !suspect->failed_code;
    bool has_other_alarm = verdict_alarm(inquiry->verdict, NULL) != NULL;
    enum severity severity = want == FAILED_WITHOUT_GPU ? SEVERITY_ERROR : SEVERITY_WARNING;
    if (want == WANTS_A_LITTLE || is_beside_gpu_work || !is_meant_for_gpu(inquiry, suspect, want))
        severity = SEVERITY_NOTE;
    struct finding *finding = explain_unused(inquiry, suspect, severity);
    if (is_beside_gpu_work) verdict_say(inquiry->verdict, &finding->notes, "other processes of the job do use the GPU");
    if (!text_is(finding->cause, "never-launched")) return;
    // A job that stalls or runs out of memory on its way to the GPU has one fault, not two.
    bool is_early = inquiry->options.live && suspect->work.framework_seconds < LIVE_WORK_WITH_GPU_IN_REACH;
    if (has_other_alarm || is_early) finding->severity = SEVERITY_NOTE;
}

static bool renders_in_software(const struct inquiry *inquiry, const struct suspect *suspect) {
    if (!suspect->software_renderer) return false;
    const struct series *draws = model_series(inquiry->model, METRIC_GL_DRAWS, suspect->process->row.id, NO_DEVICE);
    double drawing_seconds = 0;
    for (size_t i = 1; draws && i < draws->points.count; i++) {
        const struct point *point = &draws->points.items[i];
        double drawn = point->value - point[-1].value;
        drawing_seconds += fmin(point->time - point[-1].time, drawn * LONGEST_DRAW);
    }
    return series_last(draws) >= LEAST_DRAWS &&
           is_substantial(inquiry, fmin(drawing_seconds, suspect->work.busy_seconds));
}

static void judge_rendering(const struct inquiry *inquiry, const struct suspect *suspect) {
    bool is_alarm = is_meant_for_gpu(inquiry, suspect, WANTS_GPU) && !verdict_alarm(inquiry->verdict, NULL);
    explain_software_rendering(inquiry, suspect, is_alarm ? SEVERITY_WARNING : SEVERITY_NOTE);
}

void detect_gpu_unused(const struct inquiry *inquiry) {
    const struct model *model = inquiry->model;
    struct suspect worst = {0}, renderer = {0};
    enum want worst_want = WANTS_NOTHING;
    size_t users = 0;
    bool is_unknown = false, has_gpu_software = false;
    for (size_t i = 0; i < model->processes.count; i++) {
        if (!model->processes.items[i]->row.in_job) continue;
        struct suspect suspect = suspect_of(model, model->processes.items[i]);
        users += suspect.use >= GPU_BARELY_USED;
        is_unknown |= suspect.use == GPU_USE_UNKNOWN;
        has_gpu_software |= suspect.work.framework || suspect.init || suspect.use != GPU_UNUSED;
        if (!renderer.process && renders_in_software(inquiry, &suspect)) renderer = suspect;
        enum want want = want_of(inquiry, &suspect);
        bool is_worse = want > worst_want ||
                        (want == worst_want && !worst.failed_code &&
                         (suspect.failed_code || suspect.work.framework_seconds > worst.work.framework_seconds));
        if (want != WANTS_NOTHING && is_worse) worst = suspect, worst_want = want;
    }
    if (worst.process) judge_compute(inquiry, &worst, worst_want, users > (worst.use >= GPU_BARELY_USED));
    if (renderer.process) judge_rendering(inquiry, &renderer);
    if (is_unknown && users == 1 && !worst.process)
        verdict_not_checked(inquiry->verdict, "whose work the GPU does",
                            "the GPU is busy, but no hook can count this job's share");
    else if (has_gpu_software)
        verdict_say(inquiry->verdict, &inquiry->verdict->checked, "GPU use");
}
