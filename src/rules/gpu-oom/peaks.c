#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "rules/gpu-oom/ledger.h"
#include "schema/names.h"
#include "schema/names_nvml.h"

// Shares of the device that would alarm someone who reads nvidia-smi.
static const double STRIKING_IDLE_SHARE = 0.25, STRIKING_NEIGHBOUR_SHARE = 0.1;

static const double SAMPLE_SECONDS = 0.1;

static double allocated_in(const struct model *model, const struct row_event *event) {
    double bytes = 0;
    for (size_t i = 0; i < event->holding_count; i++) {
        const struct site *site = model_site(model, event->holdings[i].site);
        if (site && site->row.device == event->device && site_role(site) == ROLE_GPU_MEMORY)
            bytes += event->holdings[i].bytes;
    }
    return bytes;
}

static const struct row_event *highest_peak(const struct model *model, int device) {
    const struct row_event *highest = NULL;
    double most = 0;
    for (size_t i = 0; i < model->events.count; i++) {
        const struct row_event *event = model->events.items[i];
        if (event->device != device || !text_is(event->kind, EVENT_GPU_PEAK)) continue;
        double bytes = allocated_in(model, event);
        if (bytes <= most) continue;
        most = bytes;
        highest = event;
    }
    return highest;
}

// The process and the time at which NVML counted most.
static double highest_reading(const struct model *model, struct row_event *event) {
    double most = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        struct gpu_user user = {model, model->processes.items[i], event->device};
        if (!user.process->row.in_job || !nvml_sees(user)) continue;
        const struct series *series = user_series(user, METRIC_GPU_PROCESS_BYTES);
        for (size_t j = 0; j < series->points.count; j++) {
            if (series->points.items[j].value <= most) continue;
            most = series->points.items[j].value;
            // The end of the reading, by when the hooks' figures have caught up with it.
            double until =
                j + 1 < series->points.count ? series->points.items[j + 1].time : process_end(model, user.process);
            event->time =
                fmax(series->points.items[j].time, fmin(until - SAMPLE_SECONDS, series->points.items[j].time + 1));
            event->process = user.process->row.id;
        }
    }
    return most;
}

static struct gpu_totals sampled_totals(const struct rule_context *context, struct row_event event) {
    const struct process *process = model_process(context->model, event.process);
    struct holding *holdings = xcalloc(process->sites.count + 1, sizeof *holdings);
    for (size_t i = 0; i < process->sites.count; i++) {
        const struct site *site = process->sites.items[i];
        holdings[i] =
            (struct holding){site->row.id, series_at(site->bytes, event.time), series_at(site->count, event.time)};
    }
    event.holdings = holdings;
    event.holding_count = process->sites.count;
    struct gpu_totals totals = gpu_totals_at(context, &event);
    free(holdings);
    return totals;
}

// The hooks' peak is exact, but it is that of the allocations: streams, contexts and graphics may come to more later.
static struct gpu_totals totals_at_peak(const struct rule_context *context, int device) {
    const struct row_event *peak = highest_peak(context->model, device);
    struct gpu_totals totals = peak ? gpu_totals_at(context, peak) : (struct gpu_totals){0};
    struct row_event reading = {.kind = EVENT_GPU_PEAK, .device = device, .free_bytes = NAN, .total_bytes = NAN};
    return highest_reading(context->model, &reading) > 1.05 * totals.own ? sampled_totals(context, reading) : totals;
}

static void explain_striking_figures(struct verdict *verdict, const struct gpu_totals *totals) {
    int device = totals->ledger->device;
    for (size_t i = 0; i < POOL_COUNT; i++)
        if (pool_idle(&totals->pools[i]) >= STRIKING_IDLE_SHARE * totals->total)
            verdict_say(verdict, &verdict->cleared, "%s reserved %s of GPU %d, but its live buffers peaked at %s",
                        pool_at(i)->title, bytes_text(totals->pools[i].reserved).text, device,
                        bytes_text(totals->pools[i].in_use).text);
    if (totals->neighbours >= STRIKING_NEIGHBOUR_SHARE * totals->total)
        verdict_say(verdict, &verdict->cleared, "%s of GPU %d belongs to processes outside the job",
                    bytes_text(totals->neighbours).text, device);
}

void add_peak_ledgers(const struct rule_context *context) {
    for (size_t i = 0; i < context->model->devices.count; i++) {
        struct gpu_totals totals = totals_at_peak(context, context->model->devices.items[i].index);
        if (!totals.ledger) continue;
        *LIST_PUSH(&context->verdict->peaks) = totals.ledger;
        if (!verdict_alarm(context->verdict, "gpu-oom")) explain_striking_figures(context->verdict, &totals);
    }
}
