// A request for GPU memory that failed: who asked, and whether the job got over it.
#pragma once
#include "analysis/gpu/usage.h"

struct failure {
    struct gpu_user user;
    const struct row_event *event;         // the process's last, or NULL if it had none
    const struct pool *pool;               // the pool that was asked; NULL for a direct request
    const struct row_event *earlier_error; // another CUDA error that the process went on from
    const struct row_event *later_error;   // the fault that came of going on without the memory
    const struct pool *retrier;            // the pool that dealt with a refusal by itself, if one did
    int count, retries;                    // failures that reached the program, and those that a pool dealt with
    double first_time;                     // of the first of those that reached it
    bool was_refused;                      // the pool had asked the driver, so no limit of its own stopped it
    bool is_fatal;
};

struct failure failure_of(const struct model *model, const struct process *process);
