// A GPU's clock, and how much of it is really at work.
#include <dlfcn.h>
#include <math.h>

#include "probe/gpu/nvml.h"

static struct {
    enum nvml_result (*reasons)(void *device, unsigned long long *reasons);
    enum nvml_result (*clock)(void *device, unsigned kind, unsigned *megahertz);
    enum nvml_result (*top_clock)(void *device, unsigned kind, unsigned *megahertz);
    enum nvml_result (*new_sample)(void **sample);
    enum nvml_result (*take_sample)(void *device, void *sample);
    enum nvml_result (*metrics)(struct nvml_metrics *metrics);
    enum nvml_result (*use)(void *device, struct nvml_process_use *uses, unsigned *count, unsigned long long since);
    struct counters {
        unsigned long long use_seen;
        void *samples[2];
        unsigned taken, top_clock;
        bool is_refused;
    } devices[NVML_MOST_DEVICES];
} nvml;

void nvml_find_speed_functions(void *library) {
    nvml.reasons = dlsym(library, "nvmlDeviceGetCurrentClocksEventReasons");
    if (!nvml.reasons) nvml.reasons = dlsym(library, "nvmlDeviceGetCurrentClocksThrottleReasons");
    nvml.clock = dlsym(library, "nvmlDeviceGetClockInfo");
    nvml.top_clock = dlsym(library, "nvmlDeviceGetMaxClockInfo");
    nvml.new_sample = dlsym(library, "nvmlGpmSampleAlloc");
    nvml.take_sample = dlsym(library, "nvmlGpmSampleGet");
    nvml.metrics = dlsym(library, "nvmlGpmMetricsGet");
    nvml.use = dlsym(library, "nvmlDeviceGetProcessUtilization");
}

static void read_clock(void *device, struct counters *counters, struct gpu_speed *speed) {
    unsigned long long reasons = 0;
    unsigned clock = 0;
    if (NVML_CALL(reasons, device, &reasons) == NVML_OK) {
        speed->too_hot = (reasons & NVML_TOO_HOT) != 0;
        // The general slowdown is set along with either of its causes.
        speed->braked =
            (reasons & NVML_POWER_BRAKE) || ((reasons & NVML_HARDWARE_SLOWDOWN) && !(reasons & NVML_TOO_HOT));
    }
    if (!counters->top_clock) (void)NVML_CALL(top_clock, device, NVML_SM_CLOCK, &counters->top_clock);
    if (counters->top_clock && NVML_CALL(clock, device, NVML_SM_CLOCK, &clock) == NVML_OK)
        speed->clock = (double)clock / counters->top_clock;
}

static void read_counters(void *device, struct counters *counters, struct gpu_speed *speed) {
    void **sample = &counters->samples[counters->taken % 2];
    counters->is_refused = counters->is_refused || (!*sample && NVML_CALL(new_sample, sample) != NVML_OK) ||
                           NVML_CALL(take_sample, device, *sample) != NVML_OK;
    if (counters->is_refused || !counters->taken++) return;
    static struct nvml_metrics asked;
    asked = (struct nvml_metrics){NVML_METRICS_VERSION,
                                  2,
                                  counters->samples[counters->taken % 2],
                                  *sample,
                                  {{.id = NVML_SM_ACTIVITY}, {.id = NVML_TENSOR_ACTIVITY}}};
    if (NVML_CALL(metrics, &asked) != NVML_OK) return;
    double *shares[] = {&speed->multiprocessors, &speed->tensor_cores};
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        if (asked.metrics[i].result == NVML_OK && asked.metrics[i].value >= 0)
            *shares[i] = fmin(asked.metrics[i].value / 100, 1);
}

struct gpu_speed nvml_speed(int device, bool with_counters) {
    struct gpu_speed speed = {NAN, NAN, NAN, NAN, NAN};
    read_clock(nvml_handle(device), &nvml.devices[device], &speed);
    if (with_counters) read_counters(nvml_handle(device), &nvml.devices[device], &speed);
    return speed;
}

bool nvml_read_work(int device, struct gpu_reading *reading) {
    static struct nvml_process_use uses[1024];
    unsigned count = COUNT_OF(uses);
    unsigned long long *seen = &nvml.devices[device].use_seen;
    enum nvml_result result = NVML_CALL(use, nvml_handle(device), uses, &count, *seen);
    for (unsigned i = 0; result == NVML_OK && i < count && i < COUNT_OF(uses); i++) {
        const struct nvml_process_use *use = &uses[i];
        if (use->time > *seen) *seen = use->time;
        for (size_t j = 0; j < reading->processes.count; j++)
            if ((unsigned)reading->processes.items[j].pid == use->pid)
                reading->processes.items[j].has_worked |=
                    use->multiprocessors || use->memory || use->encoder || use->decoder;
    }
    return result == NVML_OK || result == NVML_NOT_FOUND; // the latter when none has worked
}
