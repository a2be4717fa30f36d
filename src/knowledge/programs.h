// What is known of the programs that run in a job, or start one.
#pragma once
#include <stdbool.h>

// A shell or an interpreter that was given no script.
bool program_is_interactive(const char *name, const char *command);
// It does a library's housekeeping, so nothing waits for it.
bool program_is_housekeeper(const char *command);

// The variables by which a scheduler says that it gave the job GPUs. The list ends with a name of NULL.
struct gpu_request {
    const char *variable;
    bool is_count; // and not a list of the GPUs' numbers
};
extern const struct gpu_request GPU_REQUESTS[];
// It keeps ticking beside a job that is stuck, so only hard work of its own is progress.
bool program_is_bystander(const char *name, const char *command);

#define TIME_LIMIT_VARIABLE "SLURM_JOB_END_TIME" // in seconds since the epoch
