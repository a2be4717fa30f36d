// Samples each GPU's memory, processes and utilisation. NVML's calls take locks in the driver that the job needs too,
// so GPUs that the job is not on are read seldom, and utilisation, which costs most and changes slowly, less often.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "record/nvml/health.h"
#include "record/nvml/processes.h"
#include "schema/names.h"
#include "schema/names_nvml.h"

// In seconds.
static const double PATIENCE_AT_START = 0.025, PATIENCE_AT_TICK = 0.005, HUNG_AFTER = 5;
static const double OTHER_GPU_INTERVAL = 0.45, UTILIZATION_INTERVAL = 0.15, LONGEST_INTERVAL = 1;
static const double SPEED_SHARE_OF_AGE = 0.04, LONGEST_SPEED_INTERVAL = 10;
static const double HEALTH_INTERVAL = 10, PATIENCE_AT_END = 0.25;
static const double CPU_SHARE = 0.01, COST_SMOOTHING = 0.1;

// DCGM reads the same counters, and each reader can disturb the other.
#define NO_COUNTERS_VARIABLE "GPUWHY_NO_GPU_COUNTERS"
#define GAP_NVML FACT_NOT_CHECKED "GPU totals and utilisation"
#define GAP_MEMORY FACT_NOT_CHECKED "a GPU's memory in use"

struct state {
    struct nvml_watch *watch;
    const struct gpu_inventory *inventory; // NULL until it has come
    struct gpu_holders holders;
    bool is_waiting, was_hung;
    double asked, cost;
    double total_bytes[NVML_MOST_DEVICES]; // as last recorded
    double next_reading[NVML_MOST_DEVICES], next_utilization[NVML_MOST_DEVICES], speed_read[NVML_MOST_DEVICES];
    double next_health[NVML_MOST_DEVICES];
    uint64_t ever_ours; // a bit for each device
};

static void describe(struct recorder *recorder, struct state *state, int device, double total_bytes) {
    const struct gpu *gpu = &state->inventory->gpus[device];
    state->total_bytes[device] = total_bytes;
    record_device(recorder, &(struct row_device){device, gpu->uuid, gpu->name, total_bytes, gpu->compute_capability});
}

static void take_inventory(struct recorder *recorder, struct state *state, double patience) {
    const struct gpu_inventory *inventory = state->inventory = nvml_watch_inventory(state->watch, patience);
    if (!inventory) return;
    state->is_waiting = false;
    record_fact(recorder, 0, FACT_NVML_STATE, "%s", inventory->problem ? inventory->problem : "ok");
    if (inventory->problem)
        record_fact(recorder, 0, GAP_NVML, "%s", inventory->problem);
    else if (state->was_hung)
        record_fact(recorder, 0, GAP_NVML, "NVML took %.0f s to start", recorder->now);
    if (*inventory->driver) record_fact(recorder, 0, FACT_NVML_DRIVER, "%s", inventory->driver);
    int cuda = inventory->cuda_version;
    if (cuda) record_fact(recorder, 0, FACT_NVML_CUDA, "%d.%d", cuda / 1000, cuda % 1000 / 10);
    for (int i = 0; i < inventory->count; i++) {
        const struct gpu *gpu = &inventory->gpus[i];
        if (!gpu->is_readable) continue;
        describe(recorder, state, i, gpu->total_bytes);
        char key[64];
        snprintf(key, sizeof key, FACT_NVML_HOST_MEMORY "%d", i);
        if (gpu->shares_host_memory) record_fact(recorder, 0, key, "1");
        if (!isnan(gpu->reserved_bytes)) record_sample(recorder, METRIC_GPU_RESERVED, 0, i, gpu->reserved_bytes);
        if (gpu->is_exclusive)
            record_sample(recorder, METRIC_GPU_EXCLUSIVE, 0, i, 1); // a job that it refuses ends at once
        if (gpu->has_mig) record_fact(recorder, 0, FACT_NOT_CHECKED "GPU utilisation", "NVML has none under MIG");
    }
}

// Under MIG, the GPU is for the job only the instances that it is on.
static void take_instances(struct recorder *recorder, struct state *state, int device,
                           const struct gpu_reading *reading) {
    uint32_t instances = state->holders.instances_of_job[device] & reading->readable_instances;
    struct gpu_memory sum = {0};
    for (int id = 0; id < NVML_MOST_INSTANCES; id++) {
        if (!(instances >> id & 1)) continue;
        sum.total_bytes += reading->instances[id].total_bytes;
        sum.used_bytes += reading->instances[id].used_bytes;
    }
    if (instances) {
        record_sample(recorder, METRIC_GPU_USED, 0, device, sum.used_bytes);
    } else {
        sum.total_bytes = total_seen_by_job(recorder, &state->inventory->gpus[device]);
        if (state->holders.missed_job && !state->holders.knows_job)
            record_fact(recorder, 0, GAP_MEMORY, "NVML does not say which MIG instance the job is on");
    }
    if (sum.total_bytes > 0 && sum.total_bytes != state->total_bytes[device])
        describe(recorder, state, device, sum.total_bytes);
}

static void take_memory(struct recorder *recorder, struct state *state, int device, const struct gpu_reading *reading) {
    if (reading->readable_instances)
        take_instances(recorder, state, device, reading);
    else if (reading->memory_result == NVML_OK)
        record_sample(recorder, METRIC_GPU_USED, 0, device, reading->used_bytes);
    else
        record_fact(recorder, 0, GAP_MEMORY, "%s%s", nvml_explain(reading->memory_result),
                    state->inventory->gpus[device].shares_host_memory
                        ? "; it shares the host's memory, so its processes' figures and the host's stand in"
                        : "");
}

// The counters are of the time since the last reading, and a series holds from its sample on.
static void take_speed(struct recorder *recorder, struct state *state, int device, struct gpu_speed speed) {
    record_sample(recorder, METRIC_GPU_TOO_HOT, 0, device, speed.too_hot);
    record_sample(recorder, METRIC_GPU_BRAKED, 0, device, speed.braked);
    record_sample(recorder, METRIC_GPU_CLOCK, 0, device, speed.clock);
    record_earlier(recorder, (struct row_series){.device = device, .metric = METRIC_GPU_SM_ACTIVITY},
                   state->speed_read[device], speed.multiprocessors);
    record_earlier(recorder, (struct row_series){.device = device, .metric = METRIC_GPU_TENSOR_ACTIVITY},
                   state->speed_read[device], speed.tensor_cores);
    state->speed_read[device] = state->asked;
}

static void take_health(struct recorder *recorder, const struct state *state, const struct nvml_round *round) {
    for (int i = 0; i < state->inventory->count; i++) {
        struct health_figures figures = health_figures_of(round, i);
        for (size_t j = 0; j < COUNT_OF(figures.items); j++)
            if (!isnan(figures.items[j].value))
                record_sample(recorder, figures.items[j].metric, 0, i, figures.items[j].value);
    }
    for (size_t i = 0; i < round->xid_count; i++) {
        struct row_event event = event_now(recorder, EVENT_XID, 0);
        event.device = round->xids[i].device;
        event.code = round->xids[i].code;
        record_event(recorder, event);
    }
}

static void take_answer(struct recorder *recorder, struct state *state, double patience) {
    const struct nvml_round *round = nvml_watch_answer(state->watch, patience);
    if (!round) return;
    state->is_waiting = false;
    take_health(recorder, state, round);
    state->cost += COST_SMOOTHING * (fmin(round->cpu_seconds, 2 * CPU_SHARE * LONGEST_INTERVAL) - state->cost);
    for (int i = 0; i < state->inventory->count; i++) {
        if (!(round->asked.devices >> i & 1)) continue;
        const struct gpu_reading *reading = &round->readings[i];
        if (!isnan(round->utilization[i])) record_sample(recorder, METRIC_GPU_UTILIZATION, 0, i, round->utilization[i]);
        if (round->asked.speeds >> i & 1) take_speed(recorder, state, i, round->speeds[i]);
        holders_update(&state->holders, recorder, i, &state->inventory->gpus[i], reading);
        take_memory(recorder, state, i, reading);
    }
}

static void ask(struct recorder *recorder, struct state *state) {
    double now = recorder->now;
    if (now - state->asked < fmin(state->cost / CPU_SHARE, LONGEST_INTERVAL)) return;
    uint64_t devices = 0, utilizations = 0, speeds = 0, healths = 0;
    for (int i = 0; i < state->inventory->count; i++) {
        const struct gpu *gpu = &state->inventory->gpus[i];
        bool is_ours =
            state->inventory->count == 1 || state->holders.devices_of_job >> i & 1 || job_is_on_gpu(recorder, gpu);
        if (!gpu->is_readable || (!is_ours && now < state->next_reading[i])) continue;
        devices |= 1ULL << i;
        state->next_reading[i] = now + OTHER_GPU_INTERVAL;
        bool is_used = state->holders.devices_of_job >> i & 1 || job_is_on_gpu(recorder, gpu);
        state->ever_ours |= (uint64_t)is_used << i;
        if (is_used && now >= state->next_health[i]) {
            healths |= 1ULL << i;
            state->next_health[i] = now + HEALTH_INTERVAL;
        }
        if (now < state->next_utilization[i] || gpu->has_mig) continue;
        utilizations |= 1ULL << i;
        if (is_used && now - state->speed_read[i] >=
                           fmin(fmax(now * SPEED_SHARE_OF_AGE, LONGEST_INTERVAL), LONGEST_SPEED_INTERVAL))
            speeds |= 1ULL << i;
        state->next_utilization[i] = now + (is_ours ? UTILIZATION_INTERVAL : LONGEST_INTERVAL);
    }
    if (!devices) return;
    // The job may be a client of an MPS server that is in another container, and so is not listed.
    nvml_watch_ask(state->watch, (struct nvml_question){devices, utilizations, speeds, state->holders.missed_job,
                                                        !getenv(NO_COUNTERS_VARIABLE), healths, devices, 0});
    state->asked = now;
    state->is_waiting = true;
    take_answer(recorder, state, PATIENCE_AT_TICK);
}

static void tick(struct recorder *recorder) {
    struct state *state = recorder->sampler_state[SAMPLER_NVML];
    if (!state->inventory)
        take_inventory(recorder, state, 0);
    else if (state->is_waiting)
        take_answer(recorder, state, 0);
    if (!state->is_waiting) {
        ask(recorder, state);
    } else if (recorder->now - state->asked > HUNG_AFTER && !state->was_hung) {
        state->was_hung = true;
        record_fact(recorder, 0, GAP_NVML, "NVML stopped answering %.0f s into the run", state->asked);
    }
}

static void open_sampler(struct recorder *recorder) {
    struct state *state = recorder->sampler_state[SAMPLER_NVML] = xcalloc(1, sizeof *state);
    state->watch = nvml_watch_start();
    state->is_waiting = true;
    take_inventory(recorder, state, PATIENCE_AT_START);
    if (state->inventory) ask(recorder, state); // who was on the GPUs before the job
}

static void member_left(struct recorder *recorder, struct member *member) {
    struct state *state = recorder->sampler_state[SAMPLER_NVML];
    holders_member_left(&state->holders, recorder, member);
}

// A job dies of a GPU's fault sooner than the next round would show it.
static void ask_last(struct recorder *recorder, struct state *state) {
    const struct nvml_round *round = nvml_watch_answer(state->watch, PATIENCE_AT_END);
    if (!round) return;
    if (state->is_waiting) take_health(recorder, state, round);
    nvml_watch_ask(state->watch, (struct nvml_question){state->ever_ours, .healths = state->ever_ours});
    if ((round = nvml_watch_answer(state->watch, PATIENCE_AT_END))) take_health(recorder, state, round);
}

static void close_sampler(struct recorder *recorder) {
    struct state *state = recorder->sampler_state[SAMPLER_NVML];
    if (!state->inventory) take_inventory(recorder, state, 0);
    if (!state->inventory) {
        record_fact(recorder, 0, FACT_NVML_STATE, "NVML had not answered when the job ended");
        record_fact(recorder, 0, GAP_NVML, "NVML had not answered when the job ended");
    }
    if (state->ever_ours && !state->was_hung) ask_last(recorder, state);
    nvml_watch_stop(state->watch);
    free(state->holders.holders.items);
    free(state);
}

const struct sampler nvml_sampler = {open_sampler, tick, member_left, close_sampler};
