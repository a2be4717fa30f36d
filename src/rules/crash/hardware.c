// A fault of the GPU itself.
#include <math.h>

#include "analysis/endings.h"
#include "knowledge/cuda.h"
#include "knowledge/xids.h"
#include "rules/crash/crash.h"
#include "schema/names.h"
#include "schema/names_nvml.h"

static const char *fault_text(struct verdict *verdict, struct gpu_fault fault) {
    if (fault.xid) return verdict_text(verdict, "%s (Xid %d)", xid_of(fault.xid->code).meaning, (int)fault.xid->code);
    if (!fault.metric && fault.error) return cuda_fault(fault.error->code, CUDA_HARDWARE)->meaning;
    if (text_is(fault.metric, METRIC_GPU_LOST)) return "it has fallen off the bus";
    if (text_is(fault.metric, METRIC_GPU_REMAP_FAILED)) return "a bad row of memory could not be replaced";
    return text_is(fault.metric, METRIC_GPU_ECC_ERRORS) ? "an uncorrectable error in its memory"
                                                        : "a row of its memory went bad";
}

static void add_figure(const struct rule_context *context, struct finding *finding, const char *metric, const char *key,
                       const char *words) {
    double count = series_last(model_series(context->model, metric, 0, finding->location.device));
    evidence_number(finding, key, count);
    if (count > 0) verdict_say(context->verdict, &finding->details, "%s: %.0f", words, count);
}

void check_hardware(const struct rule_context *context) {
    const struct model *model = context->model;
    struct verdict *verdict = context->verdict;
    struct gpu_fault fault = gpu_fault_of(model);
    if (isnan(fault.time)) return;
    enum severity severity = !fault.error && !fault.is_whole_gpu ? SEVERITY_NOTE
                             : job_has_failed(model)             ? SEVERITY_ERROR
                                                                 : SEVERITY_WARNING;
    struct finding *finding = verdict_add(verdict, "crash", "hardware", severity);
    const char *host = model_fact(model, 0, FACT_HOST) ? model_fact(model, 0, FACT_HOST) : "this machine";
    const char *gpu = fault.device < 0 ? "a GPU" : verdict_text(verdict, "GPU %d", fault.device);
    const struct row_device *device = model_device(model, fault.device);
    finding->traits = TRAIT_GPU | TRAIT_HARDWARE;
    finding->from = finding->to = fault.error ? fmin(fault.time, fault.error->time) : fault.time;
    finding->location = locate(context, fault.error ? fault.error->process : 0, 0, fault.device);
    finding->summary =
        verdict_text(verdict, "%s of %s has a hardware fault: %s", gpu, host, fault_text(verdict, fault));
    finding->fix = verdict_text(
        verdict,
        "requeue the job elsewhere (in Slurm, `--exclude=%s`), and report this GPU to whoever runs the machine", host);
    evidence_text(verdict, finding, "host", host);
    if (device && *or_empty(device->uuid)) {
        evidence_text(verdict, finding, "uuid", device->uuid);
        verdict_say(verdict, &finding->details, "it is %s, %s", or_empty(device->name), device->uuid);
    }
    if (fault.xid) evidence_number(finding, "xid", (double)fault.xid->code);
    add_figure(context, finding, METRIC_GPU_ECC_ERRORS, "ecc_errors", "uncorrectable ECC errors");
    add_figure(context, finding, METRIC_GPU_REMAPPED_ROWS, "remapped_rows", "rows remapped");
    if (fault.error) {
        evidence_text(verdict, finding, "call", or_empty(fault.error->name));
        evidence_number(finding, "code", (double)fault.error->code);
        relate_stack(context, finding, fault.error->process, fault.error->stack,
                     verdict_text(verdict, "`%s` then failed with error %d", or_empty(fault.error->name),
                                  (int)fault.error->code));
    }
    if (severity != SEVERITY_NOTE) return;
    verdict_say(verdict, &finding->notes, "no call of this job failed, so another job's work may have met it");
    finding->fix = "nothing for this job; report the GPU to whoever runs the machine";
}
