#include "cli/top/gpus.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/strings.h"
#include "knowledge/cuda.h"
#include "probe/process.h"
#include "probe/thread/status.h"

enum { MOST_THREADS = 1024, COMMAND_BYTES = 4096 };
static const double CPU_SHARE = 0.003, LEAST_INTERVAL = 0.9, SILENT_SECONDS = 5, LONGEST_GAP = 10;

// A process gives the GPU no work while all its threads sleep. The driver's own threads wake regardless.
static double seconds_asleep(int pid) {
    id_list threads = {0};
    process_numbers(pid, "task", MOST_THREADS, &threads);
    double least = threads.count && threads.count < MOST_THREADS ? INFINITY : 0;
    for (size_t i = 0; i < threads.count && least > 0; i++) {
        struct thread_id thread = {pid, threads.items[i]};
        struct thread_status status;
        if (!thread_status_read(thread, &status) || (thread.tid != pid && text_starts(status.name, CUDA_THREAD_PREFIX)))
            continue;
        least = status.state == 'R' ? 0 : fmin(least, fmax(thread_seconds_asleep(thread), 0));
    }
    free(threads.items);
    return isfinite(least) ? least : 0;
}

static struct gpu_tenant *tenant_of(struct gpus *gpus, int device, int pid) {
    for (size_t i = 0; i < gpus->tenants.count; i++)
        if (gpus->tenants.items[i].device == device && gpus->tenants.items[i].pid == pid)
            return &gpus->tenants.items[i];
    struct buffer command = {0};
    struct gpu_tenant *tenant = LIST_PUSH(&gpus->tenants);
    *tenant = (struct gpu_tenant){device, pid, .user = process_user(pid), .idle_since = NAN};
    if (file_read(&command, COMMAND_BYTES, "/proc/%d/cmdline", pid) && command.length)
        tenant->name = process_short_name(command.data, command.length);
    buffer_free(&command);
    return tenant;
}

static void take_device(struct gpus *gpus, const struct nvml_round *round, int device) {
    const struct gpu_reading *reading = &round->readings[device];
    bool is_told = round->asked.works >> device & 1;
    gpus->states[device] = (struct gpu_state){reading->used_bytes, round->utilization[device]};
    for (size_t i = 0; i < reading->processes.count; i++) {
        const struct gpu_process *process = &reading->processes.items[i];
        struct gpu_tenant *tenant = tenant_of(gpus, device, process->pid);
        tenant->bytes = process->bytes;
        tenant->is_listed = true;
        if (is_told ? process->has_worked : round->utilization[device] != 0) {
            tenant->idle_since = NAN;
            tenant->was_seen_at_work = is_told;
        } else if (isnan(tenant->idle_since)) {
            tenant->idle_since = clock_monotonic() - (tenant->was_seen_at_work ? 0 : seconds_asleep(tenant->pid));
        }
    }
}

static void drop_unlisted(struct gpus *gpus) {
    size_t kept = 0;
    for (size_t i = 0; i < gpus->tenants.count; i++) {
        struct gpu_tenant tenant = gpus->tenants.items[i];
        if (!tenant.is_listed) {
            free(tenant.name);
            free(tenant.user);
            continue;
        }
        tenant.is_listed = false;
        gpus->tenants.items[kept++] = tenant;
    }
    gpus->tenants.count = kept;
}

void gpus_update(struct gpus *gpus, double patience) {
    if (!gpus->watch) return;
    if (!gpus->inventory) gpus->inventory = nvml_watch_inventory(gpus->watch, patience);
    if (!gpus->inventory || !gpus->inventory->count) return;
    if (!gpus->has_asked && clock_monotonic() >= gpus->due) {
        uint64_t all = 0;
        for (int i = 0; i < gpus->inventory->count; i++) all |= (uint64_t)gpus->inventory->gpus[i].is_readable << i;
        nvml_watch_ask(gpus->watch, (struct nvml_question){.devices = all, .utilizations = all, .works = all});
        gpus->has_asked = true;
        gpus->asked_at = clock_monotonic();
    }
    const struct nvml_round *round = gpus->has_asked ? nvml_watch_answer(gpus->watch, patience) : NULL;
    if (!round) return;
    // NVML remembers only the last seconds, so work may have gone unseen while this process was suspended.
    for (size_t i = 0; clock_monotonic() - gpus->due > LONGEST_GAP && i < gpus->tenants.count; i++)
        gpus->tenants.items[i].idle_since = NAN, gpus->tenants.items[i].was_seen_at_work = false;
    for (int i = 0; i < gpus->inventory->count; i++)
        if (round->asked.devices >> i & 1) take_device(gpus, round, i);
    drop_unlisted(gpus);
    gpus->has_asked = false;
    gpus->has_answer = true;
    gpus->due = gpus->asked_at + fmax(LEAST_INTERVAL, round->cpu_seconds / CPU_SHARE);
}

bool gpus_are_silent(const struct gpus *gpus) {
    return gpus->watch && (!gpus->inventory || gpus->has_asked) && clock_monotonic() - gpus->asked_at > SILENT_SECONDS;
}

void gpus_free(struct gpus *gpus) {
    drop_unlisted(gpus);
    free(gpus->tenants.items);
    if (gpus->watch) nvml_watch_stop(gpus->watch);
}
