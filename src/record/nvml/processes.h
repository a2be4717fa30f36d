// Decides whose each process in NVML's lists is, and records the memory that it holds. In a container the pids may be
// the host's, and then the job's own memory must not pass for a neighbour's.
#pragma once
#include "probe/gpu/nvml.h"
#include "record/recorder.h"

struct gpu_holder {
    int pid, device;
    int process; // 0 while it is not known whose it is
    double since;
    bool is_listed, was_member, was_there_first;
};

// All zeros is a fresh one.
struct gpu_holders {
    LIST(struct gpu_holder) holders;
    uint64_t devices_read, devices_of_job;        // a bit for each
    uint32_t instances_of_job[NVML_MOST_DEVICES]; // under MIG, a bit for each that the job has been on
    int neighbours;                               // how many have been given a row
    bool knows_job;                               // NVML has named a process of the job
    bool missed_job;                              // NVML has failed to list the job for a while
    double unlisted_since;                        // 0 unless the hooks see a context that NVML does not
};

void holders_update(struct gpu_holders *holders, struct recorder *recorder, int device, const struct gpu *gpu,
                    const struct gpu_reading *reading);
void holders_member_left(struct gpu_holders *holders, struct recorder *recorder, const struct member *member);
// Whether the hooks have seen a live process of the job use this GPU.
bool job_is_on_gpu(const struct recorder *recorder, const struct gpu *gpu);
// The memory that CUDA tells the job this GPU has, which under MIG is its instance's; 0 when unknown.
double total_seen_by_job(const struct recorder *recorder, const struct gpu *gpu);
