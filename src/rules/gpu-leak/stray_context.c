#include <math.h>

#include "analysis/gpu/sites.h"
#include "analysis/gpu/usage.h"
#include "base/units.h"
#include "rules/gpu-leak/stray_context.h"
#include "schema/names.h"

// Room for a pool's smallest blocks, which one stray scalar brings with it.
static const double IDLE_DEVICE_BYTES = 4 * MIB;

static double most_allocated(struct gpu_user user) {
    return or_zero(series_high(user_series(user, METRIC_DRIVER_BYTES), 0, user.model->duration));
}

// NO_DEVICE unless the process all but ignores its device, and works on another.
static int working_device(struct gpu_user user) {
    if (most_allocated(user) > IDLE_DEVICE_BYTES) return NO_DEVICE;
    for (size_t i = 0; i < user.model->devices.count; i++) {
        struct gpu_user there = {user.model, user.process, user.model->devices.items[i].index};
        if (most_allocated(there) > IDLE_DEVICE_BYTES) return there.device;
    }
    return NO_DEVICE;
}

static struct finding *add_note(const struct rule_context *context, const struct site *site, int works_on) {
    struct finding *finding = verdict_add(context->verdict, "gpu-leak", "context", SEVERITY_NOTE);
    finding->location = locate(context, site->row.process, site->row.stack, site->row.device);
    finding->summary = verdict_text(context->verdict, "a process that works on GPU %d also holds a context on GPU %d",
                                    works_on, site->row.device);
    finding->fix =
        "choose the device before this line runs, with `torch.cuda.set_device` or `cudaSetDevice`, or give each "
        "process its own `CUDA_VISIBLE_DEVICES`";
    return finding;
}

void note_stray_contexts(const struct rule_context *context) {
    const struct model *model = context->model;
    struct finding *finding = NULL;
    double contexts = 0, bytes = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        for (size_t j = 0; j < process->sites.count; j++) {
            const struct site *site = process->sites.items[j];
            if (site->row.kind != SITE_CONTEXT || site->row.device == NO_DEVICE) continue;
            struct gpu_user user = {model, process, site->row.device};
            double midlife = (series_high(site->count, 0, model->duration) > 0)
                                 ? (site->count->points.items[0].time + process_end(model, process)) / 2
                                 : NAN;
            int works_on = series_at(site->count, midlife) > 0 ? working_device(user) : NO_DEVICE;
            if (works_on == NO_DEVICE) continue;
            if (!finding) finding = add_note(context, site, works_on);
            contexts++;
            bytes += overhead_at(user, midlife);
        }
    }
    if (!finding) return;
    evidence_number(finding, "stray_contexts", contexts);
    evidence_number(finding, "held_bytes", bytes);
    verdict_say(context->verdict, &finding->details, "%s such context%s in the job, holding %s",
                count_text(contexts).text, contexts > 1 ? "s" : "",
                isnan(bytes) ? "an unknown amount of memory" : bytes_text(bytes).text);
}
