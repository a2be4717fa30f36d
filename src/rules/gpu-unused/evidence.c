// What was loaded, tried and returned, and whose the GPU memory in use is.
#include <math.h>

#include "base/strings.h"
#include "base/units.h"
#include "rules/gpu-unused/unused.h"
#include "schema/names_env.h"
#include "schema/names_nvml.h"

static const double NOTABLE_BYTES = 256 * MIB;

static void describe_work(const struct rule_context *context, const struct gpu_attempt *attempt,
                          struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct framework *framework = attempt->work.framework;
    double seconds = framework ? attempt->work.framework_seconds : attempt->work.busy_seconds;
    evidence_number(finding, "cpu_seconds", seconds);
    evidence_number(finding, "launches", attempt->process->row.hooked ? attempt->launches : NAN);
    if (!attempt->failed_code && seconds >= 1)
        verdict_say(verdict, &finding->details, "%s of work on the CPU; %s", seconds_text(seconds).text,
                    attempt->process->row.hooked
                        ? verdict_text(verdict, "kernels launched: %s", count_text(attempt->launches).text)
                        : "NVML shows none of its own on a GPU");
    if (!framework) return;
    int id = attempt->process->row.id;
    const char *version = framework_version(context->model, framework);
    const char *cuda = text_is(attempt->build, BUILD_CUDA)
                           ? environment_fact(context->model, id, FACT_BUILD_CUDA, framework->key)
                           : NULL;
    evidence_text(verdict, finding, "framework", framework->key);
    evidence_text(verdict, finding, "build", attempt->build);
    if (version) evidence_text(verdict, finding, "framework_version", version);
    verdict_say(verdict, &finding->details, "loaded %s%s%s, built %s CUDA%s%s", framework->title, version ? " " : "",
                or_empty(version), text_is(attempt->build, BUILD_CUDA) ? "for" : "without", cuda ? " " : "",
                or_empty(cuda));
}

static void describe_calls(const struct rule_context *context, const struct gpu_attempt *attempt,
                           struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const char *visible = attempt_variable(context, attempt, "CUDA_VISIBLE_DEVICES");
    const char *libraries = model_fact(context->model, attempt->process->row.id, FACT_LIBRARIES);
    if (libraries) evidence_text(verdict, finding, "libraries", libraries);
    if (visible) evidence_text(verdict, finding, "cuda_visible_devices", visible);
    if (attempt->failed_load) {
        evidence_text(verdict, finding, "load_error", attempt->failed_load->text);
        verdict_say(verdict, &finding->details, "the loader said: %s", or_empty(attempt->failed_load->text));
    }
    if (attempt->init) evidence_number(finding, "cu_init_result", (double)attempt->init->code);
    const struct row_event *call = attempt->failed_code ? attempt->failed_code
                                   : attempt->refused   ? attempt->refused
                                                        : attempt->init;
    if (!call) return;
    if (call != attempt->init) evidence_number(finding, "cuda_error", (double)call->code);
    verdict_say(verdict, &finding->details, "%s returned %lld (%s)%s", call->name ? call->name : "cuInit",
                (long long)call->code, cuda_result_meaning(call->code),
                visible && call == attempt->init ? verdict_text(verdict, " with CUDA_VISIBLE_DEVICES=\"%s\"", visible)
                                                 : "");
}

static void describe_machine(const struct rule_context *context, struct finding *finding) {
    const struct model *model = context->model;
    struct verdict *verdict = context->verdict;
    const char *driver = model_fact(model, 0, FACT_NVML_DRIVER), *state = model_fact(model, 0, FACT_NVML_STATE);
    if (driver) evidence_text(verdict, finding, "driver", driver);
    if (text_is(state, "ok"))
        evidence_number(finding, "gpus", (double)model->devices.count);
    else if (state)
        verdict_say(verdict, &finding->details, "%s", state);
    if (model->devices.count)
        verdict_say(verdict, &finding->details, "the machine has %zu x %s, with driver %s", model->devices.count,
                    or_empty(model->devices.items[0].name), driver ? driver : "unknown");
}

// nvidia-smi shows memory in use, which people take for their own job's.
static double describe_memory(const struct rule_context *context, int device, double time, struct finding *finding) {
    const struct model *model = context->model;
    const struct process *largest = NULL;
    double most = 0, others = 0, own = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        double bytes = fmax(series_at(model_series(model, METRIC_GPU_PROCESS_BYTES, process->row.id, device), time), 0);
        *(process->row.in_job ? &own : &others) += bytes;
        if (!process->row.in_job && bytes > most) most = bytes, largest = process;
    }
    if (largest && others >= NOTABLE_BYTES)
        verdict_say(context->verdict, &finding->notes,
                    "%s in use on GPU %d is not this job's: %s (pid %d%s%s) holds %s", bytes_text(others).text, device,
                    largest->row.name, largest->row.pid, largest->row.user ? ", user " : "",
                    or_empty(largest->row.user), others > most ? bytes_text(most).text : "it");
    if (own > 0)
        verdict_say(context->verdict, &finding->notes,
                    "the job holds %s on GPU %d; holding memory there is not computing there", bytes_text(own).text,
                    device);
    return others;
}

static double describe_unlisted_memory(const struct rule_context *context, int device, double time,
                                       struct finding *finding) {
    const struct model *model = context->model;
    double used = series_at(model_series(model, METRIC_GPU_USED, 0, device), time) -
                  series_at(model_series(model, METRIC_GPU_RESERVED, 0, device), time);
    if (!(used >= NOTABLE_BYTES)) return 0;
    verdict_say(context->verdict, &finding->notes,
                "%s in use on GPU %d is not this job's; NVML does not say whose it is", bytes_text(used).text, device);
    return used;
}

void add_unused_evidence(const struct rule_context *context, const struct gpu_attempt *attempt,
                         struct finding *finding) {
    const struct model *model = context->model;
    describe_work(context, attempt, finding);
    describe_calls(context, attempt, finding);
    describe_machine(context, finding);
    if (attempt->failed_code || !model->devices.count) return;
    double start = fmax(attempt->process->row.started, 0),
           time = start + 0.75 * (process_end(model, attempt->process) - start), others = 0;
    for (size_t i = 0; i < model->devices.count; i++) {
        size_t notes = finding->notes.count;
        others += describe_memory(context, model->devices.items[i].index, time, finding);
        if (finding->notes.count == notes && !attempt->holds_gpu_objects && attempt->use == GPU_UNUSED &&
            model->processes.count == 1)
            others += describe_unlisted_memory(context, model->devices.items[i].index, time, finding);
    }
    evidence_number(finding, "other_process_bytes", others);
}
