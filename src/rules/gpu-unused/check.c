// Decides whether a job wanted a GPU and went without, and how loudly to say so. causes.c says why.
#include <math.h>
#include <stdlib.h>

#include "analysis/endings.h"
#include "base/strings.h"
#include "knowledge/programs.h"
#include "rules/gpu-unused/unused.h"
#include "schema/names.h"
#include "schema/names_env.h"
#include "schema/names_gl.h"

// Seconds of work on the CPU. In mid-run, a job that can have the GPU may just not have reached it yet.
static const double LEAST_WORK = 2, LIVE_WORK = 10, LIVE_WORK_WITH_GPU_IN_REACH = 60;
static const double LEAST_SHARE = 0.1, AMPLE_WORK = 30;
// A process that fails this soon after being refused a GPU has failed because of it.
static const double GIVES_UP_WITHIN = 3, JOB_FOLLOWS_WITHIN = 10;
static const double LEAST_DRAWS = 10, LONGEST_DRAW = 1;

// How strongly a process shows that it wanted a GPU.
enum want { WANTS_NOTHING, WANTS_A_LITTLE, WANTS_GPU, FAILED_WITHOUT_GPU };

static bool gave_up(const struct rule_context *context, const struct gpu_attempt *attempt,
                    const struct row_event *obstacle) {
    const struct model *model = context->model;
    const struct process *job = model_process(model, 1), *process = attempt->process;
    if (!obstacle || !job || !gave_up_within(model, process, obstacle->time, GIVES_UP_WITHIN)) return false;
    // Death by a signal may follow from a kernel that never ran, but hardly from the lack of a GPU.
    return (process->row.exit_code > 0 || obstacle == attempt->failed_code) &&
           failed_within(model, job, process->row.ended, JOB_FOLLOWS_WITHIN);
}

// A framework was asked whether there is a GPU, on a line that will take no for an answer. If the job then fails, that
// may be for any reason.
static bool only_inquired(struct stack stack) {
    const struct frame *where = stack_where(stack);
    if (where && (text_has(where->source, "assert") || text_has(where->source, "if not "))) return false;
    return is_asked_through(stack, TAG(ASKS_FOR_GPU));
}

// A rest that follows the work does not make less of it.
static bool is_substantial(const struct rule_context *context, const struct gpu_attempt *attempt, double seconds) {
    if (seconds < (context->options.live ? LIVE_WORK : LEAST_WORK)) return false;
    double whole =
        attempt->work.stack ? fmax(attempt->work.until, attempt->work.busy_seconds) : context->model->duration;
    return seconds >= AMPLE_WORK || seconds >= LEAST_SHARE * whole;
}

static enum want want_of(const struct rule_context *context, const struct gpu_attempt *attempt) {
    const struct model *model = context->model;
    const struct row_event *code = attempt->failed_code, *obstacle = code ? code : attempt_obstacle(attempt);
    if (code && context->options.live && (cuda_call_loads_code(code->name) || model->duration - code->time < LIVE_WORK))
        return WANTS_NOTHING;
    if (code && gave_up(context, attempt, code)) return FAILED_WITHOUT_GPU;
    if (code)
        return attempt->launches == 0 || is_asked_by_user(model_stack(model, code->stack)) ? WANTS_GPU : WANTS_NOTHING;
    if (attempt->use >= GPU_USE_UNKNOWN || text_is(attempt->build, BUILD_OTHER)) return WANTS_NOTHING;
    struct stack stack = model_stack(model, obstacle ? obstacle->stack : 0);
    bool has_failed = attempt->use == GPU_UNUSED && gave_up(context, attempt, obstacle);
    if (has_failed && !only_inquired(stack)) return FAILED_WITHOUT_GPU;
    if (is_substantial(context, attempt, attempt->work.framework_seconds))
        return attempt->use == GPU_BARELY_USED ? WANTS_A_LITTLE : WANTS_GPU;
    if (attempt->use != GPU_UNUSED || attempt->holds_gpu_objects) return WANTS_NOTHING;

    if (has_failed) return WANTS_A_LITTLE;
    if (is_asked_through(stack, TAG(NEEDS_GPU)) && is_asked_by_user(stack)) return WANTS_GPU;
    if (attempt->work.framework) return WANTS_NOTHING;
    bool has_gpu_path = is_asked_by_user(stack) || (attempt->process->row.hooked &&
                                                    model_fact(model, attempt->process->row.id, FACT_ARCHITECTURES));
    return has_gpu_path && is_substantial(context, attempt, attempt->work.busy_seconds) ? WANTS_GPU : WANTS_NOTHING;
}

static bool has_gpu_request(const struct model *model) {
    for (const struct gpu_request *request = GPU_REQUESTS; request->variable; request++) {
        const char *value = environment_fact(model, 0, FACT_VARIABLE, request->variable);
        if (*or_empty(value) && !(request->is_count && text_is(value, "0"))) return true;
    }
    return false;
}

static bool is_meant_for_gpu(const struct rule_context *context, const struct gpu_attempt *attempt, enum want want) {
    const struct model *model = context->model;
    if (machine_has_gpu(model) || has_gpu_request(model) || attempt->failed_code) return true;
    const char *visible = attempt_variable(context, attempt, "CUDA_VISIBLE_DEVICES");
    if (visible && !hides_every_gpu(model, visible)) return true;
    bool chose_cpu = visible != NULL;
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        chose_cpu |= cpu_platform_variable(context, attempt, FRAMEWORKS[i]) != NULL;
    if (chose_cpu && want != FAILED_WITHOUT_GPU) return false;
    const struct row_event *obstacle = attempt_obstacle(attempt);
    struct stack stack = model_stack(model, obstacle ? obstacle->stack : 0);
    return text_is(attempt->build, BUILD_CUDA) || model_fact(model, attempt->process->row.id, FACT_ARCHITECTURES) ||
           is_asked_through(stack, TAG(GPU_RUNTIME) | TAG(NEEDS_GPU)) ||
           (want == FAILED_WITHOUT_GPU && (attempt->failed_load || attempt->init));
}

static void judge_compute(const struct rule_context *context, const struct gpu_attempt *attempt, enum want want,
                          bool others_use_gpu) {
    bool is_beside_gpu_work = others_use_gpu && want != FAILED_WITHOUT_GPU && !attempt->failed_code;
    enum severity severity = want == FAILED_WITHOUT_GPU ? SEVERITY_ERROR : SEVERITY_WARNING;
    if (want == WANTS_A_LITTLE || is_beside_gpu_work || !is_meant_for_gpu(context, attempt, want))
        severity = SEVERITY_NOTE;
    struct finding *finding = explain_unused(context, attempt, severity);
    if (is_beside_gpu_work) verdict_say(context->verdict, &finding->notes, "other processes of the job do use the GPU");
    bool never_tried = text_is(finding->cause, "never-launched");
    finding->traits = TRAIT_GPU | TRAIT_OFF_GPU | (never_tried ? TRAIT_CIRCUMSTANTIAL : 0);
    if (text_is(finding->cause, "no-kernel-image") || (severity == SEVERITY_ERROR && !never_tried))
        finding->traits |= TRAIT_GPU_REFUSED;
    bool may_go_on = context->options.live || !model_fact(context->model, 0, FACT_FINISHED);
    if (never_tried && may_go_on && attempt->work.framework_seconds < LIVE_WORK_WITH_GPU_IN_REACH)
        finding->severity = SEVERITY_NOTE;
}

static bool renders_in_software(const struct rule_context *context, const struct gpu_attempt *attempt) {
    if (!attempt->software_renderer) return false;
    const struct series *draws = model_series(context->model, METRIC_GL_DRAWS, attempt->process->row.id, NO_DEVICE);
    double drawing_seconds = 0;
    for (size_t i = 1; draws && i < draws->points.count; i++) {
        const struct point *point = &draws->points.items[i];
        double drawn = point->value - point[-1].value;
        drawing_seconds += fmin(point->time - point[-1].time, drawn * LONGEST_DRAW);
    }
    return series_last(draws) >= LEAST_DRAWS &&
           is_substantial(context, attempt, fmin(drawing_seconds, attempt->work.busy_seconds));
}

static void judge_rendering(const struct rule_context *context, const struct gpu_attempt *attempt) {
    bool is_alarm = is_meant_for_gpu(context, attempt, WANTS_GPU) && !verdict_alarm(context->verdict, NULL);
    explain_software_rendering(context, attempt, is_alarm ? SEVERITY_WARNING : SEVERITY_NOTE)->traits =
        TRAIT_GPU | TRAIT_OFF_GPU | TRAIT_CIRCUMSTANTIAL;
}

static void check(const struct rule_context *context) {
    const struct model *model = context->model;
    struct gpu_attempt worst = {0}, renderer = {0};
    enum want worst_want = WANTS_NOTHING;
    size_t users = 0;
    bool is_unknown = false, has_gpu_software = false;
    for (size_t i = 0; i < model->processes.count; i++) {
        if (!model->processes.items[i]->row.in_job) continue;
        struct gpu_attempt attempt = gpu_attempt_of(model, model->processes.items[i]);
        users += attempt.use >= GPU_BARELY_USED;
        is_unknown |= attempt.use == GPU_USE_UNKNOWN;
        has_gpu_software |= attempt.work.framework || attempt.init || attempt.use != GPU_UNUSED;
        if (!renderer.process && renders_in_software(context, &attempt)) renderer = attempt;
        enum want want = want_of(context, &attempt);
        bool is_worse = want > worst_want ||
                        (want == worst_want && !worst.failed_code &&
                         (attempt.failed_code || attempt.work.framework_seconds > worst.work.framework_seconds));
        if (want != WANTS_NOTHING && is_worse) worst = attempt, worst_want = want;
    }
    if (worst.process) judge_compute(context, &worst, worst_want, users > (worst.use >= GPU_BARELY_USED));
    if (renderer.process) judge_rendering(context, &renderer);
    if (is_unknown && users == 1 && !worst.process)
        verdict_not_checked(context->verdict, "whose work the GPU does",
                            "the GPU is busy, but no hook can count this job's share");
    else if (has_gpu_software)
        verdict_say(context->verdict, &context->verdict->checked, "GPU use");
}

const struct rule GPU_UNUSED_RULE = {"gpu-unused",
                                     "cpu-only-build no-driver driver-too-old missing-library devices-hidden "
                                     "no-kernel-image software-rendering never-launched",
                                     check};
