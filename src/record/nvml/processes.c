#include "record/nvml/processes.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"
#include "schema/names.h"
#include "schema/names_nvml.h"

enum { NEIGHBOURS_PER_DEVICE = 32, NEIGHBOURS_PER_RUN = 1024, DEEPEST_ANCESTRY = 64 };
static const double BEFORE_ANY_CONTEXT = 0.25; // few jobs reach the GPU this soon, and the hooks show those
static const double LINGERING_SECONDS = 2;     // NVML lists a process for a moment after /proc has dropped it
static const double UNLISTED_SECONDS = 1;

#define GAP_PER_PROCESS FACT_NOT_CHECKED "GPU memory by process"

static bool is_same_uuid(const uint8_t bytes[16], const char *text) {
    const char *at = strchr(text, '-');
    for (int i = 0; at && i < 16; i++, at += 2) {
        char pair[3];
        snprintf(pair, sizeof pair, "%02x", bytes[i]);
        at += *at == '-';
        if (!text_starts(at, pair)) return false;
    }
    return at != NULL;
}

// NULL unless a live process of the job has this GPU.
static const struct wire_device *hooks_see(const struct recorder *recorder, const struct gpu *gpu,
                                           bool holding_memory) {
    for (size_t i = 0; i < recorder->members.count; i++) {
        const struct member *member = recorder->members.items[i];
        for (int ordinal = 0; member->slot && member->state != 'Z' && ordinal < WIRE_DEVICES; ordinal++) {
            const struct wire_device *device = &member->slot->devices[ordinal];
            if (device->has_uuid && (!holding_memory || device->driver_bytes.value > 0) &&
                is_same_uuid(device->uuid, gpu->uuid))
                return device;
        }
    }
    return NULL;
}

bool job_is_on_gpu(const struct recorder *recorder, const struct gpu *gpu) {
    return hooks_see(recorder, gpu, false);
}

double total_seen_by_job(const struct recorder *recorder, const struct gpu *gpu) {
    const struct wire_device *device = hooks_see(recorder, gpu, true);
    return device ? (double)device->total_bytes : 0;
}

// -1 if there is no such process.
static int parent_of(int pid) {
    struct buffer stat = {0};
    const char *name_end = file_read(&stat, 512, "/proc/%d/stat", pid) ? strrchr(buffer_text(&stat), ')') : NULL;
    int parent = name_end && strlen(name_end) > strlen(") S ") ? (int)strtol(name_end + strlen(") S "), NULL, 10) : -1;
    buffer_free(&stat);
    return parent;
}

static bool is_neighbour(const struct gpu_holders *holders, const struct recorder *recorder,
                         const struct gpu_holder *holder) {
    if (holder->was_member || holder->pid <= 0) return false;
    int ancestor = parent_of(holder->pid);
    if (ancestor < 0)
        return (holder->was_there_first && recorder->now >= BEFORE_ANY_CONTEXT) ||
               (holders->knows_job && recorder->now - holder->since > LINGERING_SECONDS);
    for (int depth = 0; ancestor > 0 && depth < DEEPEST_ANCESTRY; depth++, ancestor = parent_of(ancestor))
        if (ancestor == getpid() || recorder_member(recorder, ancestor)) return false; // a member not yet noticed
    return true;
}

static struct gpu_holder *holder_of(struct gpu_holders *holders, const struct recorder *recorder, int pid, int device) {
    for (size_t i = 0; i < holders->holders.count; i++)
        if (holders->holders.items[i].pid == pid && holders->holders.items[i].device == device)
            return &holders->holders.items[i];
    struct gpu_holder *holder = LIST_PUSH(&holders->holders);
    *holder = (struct gpu_holder){.pid = pid, .device = device, .since = recorder->now};
    holder->was_there_first =
        !recorder->attached && !(holders->devices_read >> device & 1) && recorder->now < BEFORE_ANY_CONTEXT;
    return holder;
}

static void drop_unlisted(struct gpu_holders *holders, struct recorder *recorder, int device) {
    size_t kept = 0;
    for (size_t i = 0; i < holders->holders.count; i++) {
        struct gpu_holder holder = holders->holders.items[i];
        bool is_gone = holder.device == device && !holder.is_listed;
        if (is_gone && holder.process) record_sample(recorder, METRIC_GPU_PROCESS_BYTES, holder.process, device, 0);
        holder.is_listed = false;
        if (!is_gone) holders->holders.items[kept++] = holder;
    }
    holders->holders.count = kept;
}

static void give_up(struct recorder *recorder, const char *why) {
    record_fact(recorder, 0, FACT_NVML_PER_PROCESS, "0");
    record_fact(recorder, 0, GAP_PER_PROCESS, "%s; the hooks and each GPU's total stand in for it", why);
}

static void judge_list(struct gpu_holders *holders, struct recorder *recorder, const struct gpu *gpu,
                       const struct gpu_reading *reading) {
    if (holders->knows_job) return;
    if (reading->processes_result == NVML_NOT_SUPPORTED || reading->processes_result == NVML_NO_PERMISSION) {
        give_up(recorder, gpu->has_mig ? "NVML does not list the processes of this GPU's MIG instances here"
                                       : "NVML lists no processes here, as under WSL2");
    } else if (hooks_see(recorder, gpu, true)) {
        if (holders->unlisted_since == 0) holders->unlisted_since = recorder->now;
        if (recorder->now - holders->unlisted_since < UNLISTED_SECONDS) return;
        holders->missed_job = true;
        give_up(recorder, "NVML has no figures under the job's pids, as in a container with an older driver");
    }
}

static void trust_list(struct gpu_holders *holders, struct recorder *recorder) {
    if (holders->knows_job) return;
    holders->knows_job = true;
    record_fact(recorder, 0, FACT_NVML_PER_PROCESS, "1");
    if (holders->unlisted_since > 0) record_fact(recorder, 0, GAP_PER_PROCESS, "%s", "");
}

// A container shows only the instances that it was given, so a lone one is the job's whatever the pids say.
static uint32_t find_instances(const struct recorder *recorder, const struct gpu_reading *reading) {
    uint32_t instances = __builtin_popcount(reading->readable_instances) == 1 ? reading->readable_instances : 0;
    for (size_t i = 0; reading->readable_instances && i < reading->processes.count; i++)
        if (recorder_member(recorder, reading->processes.items[i].pid))
            instances |= reading->processes.items[i].instances;
    return instances;
}

void holders_update(struct gpu_holders *holders, struct recorder *recorder, int device, const struct gpu *gpu,
                    const struct gpu_reading *reading) {
    bool has_job = job_is_on_gpu(recorder, gpu);
    holders->devices_of_job &= ~(1ULL << device);
    holders->instances_of_job[device] |= find_instances(recorder, reading);
    for (size_t i = 0; i < reading->processes.count; i++) {
        const struct gpu_process *listed = &reading->processes.items[i];
        if (listed->instances && !(listed->instances & holders->instances_of_job[device])) continue; // not its memory
        struct gpu_holder *holder = holder_of(holders, recorder, listed->pid, device);
        holder->is_listed = true;
        if (has_job) holder->was_there_first = false; // unless it has been taken for a neighbour already
        const struct member *member = recorder_member(recorder, listed->pid);
        if (member) holders->devices_of_job |= 1ULL << device;
        if (member && listed->is_graphics) record_fact(recorder, member->row.id, FACT_NVML_GRAPHICS, "1");
        if (isnan(listed->bytes)) continue;
        if (member) {
            holder->process = member->row.id;
            trust_list(holders, recorder);
        } else if (!holder->process && i < NEIGHBOURS_PER_DEVICE && holders->neighbours < NEIGHBOURS_PER_RUN &&
                   is_neighbour(holders, recorder, holder)) {
            holder->process = record_neighbour(recorder, listed->pid);
            holders->neighbours++;
        }
        if (holder->process) record_sample(recorder, METRIC_GPU_PROCESS_BYTES, holder->process, device, listed->bytes);
    }
    if (reading->processes_result == NVML_OK) drop_unlisted(holders, recorder, device);
    holders->devices_read |= 1ULL << device;
    judge_list(holders, recorder, gpu, reading);
}

void holders_member_left(struct gpu_holders *holders, struct recorder *recorder, const struct member *member) {
    for (size_t i = 0; i < holders->holders.count; i++) {
        struct gpu_holder *holder = &holders->holders.items[i];
        if (holder->pid != member->row.pid) continue;
        if (holder->process && !isnan(member->row.ended))
            record_sample(recorder, METRIC_GPU_PROCESS_BYTES, holder->process, holder->device, 0);
        holder->process = 0;
        holder->was_member = true;
    }
}
