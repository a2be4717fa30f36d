// Makes every NVML call on a thread of its own, so that a GPU that does not answer holds up nothing else.
#pragma once
#include <stdint.h>

#include "probe/gpu/nvml.h"

struct nvml_question {
    uint64_t devices, utilizations,
        speeds; // a bit for each device that is to be read, and for each of which these are too
    bool insists_on_mps, with_counters;
    uint64_t healths, xids; // likewise. Health is also read where an Xid has come
    uint64_t works;         // likewise, for which processes have worked. The round keeps the bits that NVML answers
};

struct nvml_round {
    struct nvml_question asked;
    struct gpu_speed speeds[NVML_MOST_DEVICES];
    struct gpu_reading readings[NVML_MOST_DEVICES];
    double utilization[NVML_MOST_DEVICES];
    struct gpu_health healths[NVML_MOST_DEVICES];
    struct gpu_xid xids[16];
    size_t xid_count;
    double cpu_seconds; // what the round cost
};

struct nvml_watch;

struct nvml_watch *nvml_watch_start(void);
// Does not wait for a call that hangs.
void nvml_watch_stop(struct nvml_watch *watch);

// Each waits for at most `patience` seconds, and gives NULL if the answer has not come.
const struct gpu_inventory *nvml_watch_inventory(struct nvml_watch *watch, double patience);
const struct nvml_round *nvml_watch_answer(struct nvml_watch *watch, double patience); // holds until the next question
// Only after the inventory, and after the answer to the last question.
void nvml_watch_ask(struct nvml_watch *watch, struct nvml_question question);
