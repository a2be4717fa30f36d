// Faults of the GPUs that the job was on. The driver does not say whose work met one, so the job's own errors must.
#include <math.h>

#include "analysis/crashes/crashes.h"
#include "knowledge/cuda.h"
#include "knowledge/xids.h"
#include "schema/names.h"
#include "schema/names_nvml.h"

// A report is read up to a round late, a figure up to ten seconds, and the job learns of a fault at its next wait.
static const double REPORT_LAG = 12, NOTICE_SECONDS = 30;

static bool was_in_use(const struct model *model, int device, double time) {
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        if (!process->row.in_job || process_end(model, process) < time - REPORT_LAG) continue;
        if (series_count_to(model_series(model, METRIC_DRIVER_BYTES, process->row.id, device), time) ||
            series_count_to(model_series(model, METRIC_GPU_PROCESS_BYTES, process->row.id, device), time))
            return true;
    }
    return false;
}

// After a fault the driver may not say which GPU is current.
static bool go_together(const struct row_event *error, int device, double time) {
    return (error->device == device || error->device == NO_DEVICE) && error->time > time - REPORT_LAG &&
           error->time < time + NOTICE_SECONDS;
}

const struct row_event *application_xid(const struct model *model, const struct row_event *cuda_error) {
    for (size_t i = 0; i < model->events.count; i++) {
        const struct row_event *event = model->events.items[i];
        if (text_is(event->kind, EVENT_XID) && xid_of(event->code).class == XID_APPLICATION &&
            go_together(cuda_error, event->device, event->time))
            return event;
    }
    return NULL;
}

static const struct row_event *error_from(const struct model *model, struct gpu_fault fault) {
    for (size_t i = 0; i < model->events.count; i++) {
        const struct row_event *event = model->events.items[i];
        if (!text_is(event->kind, EVENT_CUDA_ERROR) || !go_together(event, fault.device, fault.time)) continue;
        if (cuda_fault(event->code, CUDA_HARDWARE)) return event;
        if (cuda_fault(event->code, CUDA_ASSERT | CUDA_REFUSAL)) continue;
        if (fault.is_whole_gpu || (cuda_fault(event->code, CUDA_STICKY) && !application_xid(model, event)))
            return event;
    }
    return NULL;
}

static int gravity_of(struct gpu_fault fault) {
    return isnan(fault.time) ? 0
                             : 1 + 8 * (fault.error != NULL) + 4 * fault.is_whole_gpu + 2 * (fault.xid != NULL) +
                                   (fault.metric != NULL);
}

static void consider(const struct model *model, struct gpu_fault *worst, struct gpu_fault fault) {
    if (isnan(fault.time) || (!fault.error && !was_in_use(model, fault.device, fault.time))) return;
    if (!fault.error) fault.error = error_from(model, fault);
    if (gravity_of(fault) > gravity_of(*worst)) *worst = fault;
}

// What a GPU had before the job came is no news. NAN if the figure never rose.
static double rose_at(const struct series *series, double base) {
    for (size_t i = 0; series && i < series->points.count; i++)
        if (series->points.items[i].value > (isnan(base) ? series->points.items[0].value : base))
            return series->points.items[i].time;
    return NAN;
}

struct gpu_fault gpu_fault_of(const struct model *model) {
    static const struct {
        const char *metric;
        double base;
        bool is_whole_gpu;
    } FIGURES[] = {{METRIC_GPU_LOST, 0, true},
                   {METRIC_GPU_REMAP_FAILED, NAN, true},
                   {METRIC_GPU_REMAP_FAILED, 0, false}, // from before the job, which may never touch that row
                   {METRIC_GPU_ECC_ERRORS, NAN, false},
                   {METRIC_GPU_REMAPPED_ROWS, NAN, false}};
    struct gpu_fault worst = {.time = NAN};
    for (size_t i = 0; i < model->events.count; i++) {
        const struct row_event *event = model->events.items[i];
        enum xid_class class = text_is(event->kind, EVENT_XID) ? xid_of(event->code).class : XID_UNKNOWN;
        if (class >= XID_CONTAINED)
            consider(model, &worst,
                     (struct gpu_fault){event->device, event->time, event, .is_whole_gpu = class == XID_WHOLE_GPU});
        if (text_is(event->kind, EVENT_CUDA_ERROR) && cuda_fault(event->code, CUDA_HARDWARE))
            consider(model, &worst, (struct gpu_fault){event->device, event->time, .error = event});
    }
    for (size_t i = 0; i < model->devices.count; i++)
        for (size_t j = 0; j < COUNT_OF(FIGURES); j++) {
            int device = model->devices.items[i].index;
            double time = rose_at(model_series(model, FIGURES[j].metric, 0, device), FIGURES[j].base);
            consider(model, &worst,
                     (struct gpu_fault){device, time, NULL, FIGURES[j].metric, FIGURES[j].is_whole_gpu, NULL});
        }
    return worst;
}

// A GPU that has failed returns errors that are not fatal in themselves, and the program then gives up in its own way.
bool came_of_gpu_fault(const struct model *model, const struct crash *crash) {
    const struct row_event *error = gpu_fault_of(model).error;
    return error && error->process == crash->process->row.id && error->time <= crash->time &&
           crash->time - error->time < NOTICE_SECONDS;
}
