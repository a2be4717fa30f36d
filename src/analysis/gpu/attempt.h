// What one process did about the GPU, and what it did instead.
#pragma once
#include "analysis/gpu/compatibility.h"
#include "analysis/stacks.h"

enum gpu_use {
    GPU_UNUSED,
    GPU_ONLY_TESTED, // a few kernels on next to no data, as in torch.zeros(1, device="cuda")
    GPU_BARELY_USED, // a few kernels, which may have been all that it wanted
    GPU_USE_UNKNOWN,
    GPU_USED,
};

struct cpu_work {
    const struct framework *framework; // the one that computed most, else one that was loaded; may be NULL
    double framework_seconds;          // how long it computed, without imports and set-up
    double busy_seconds;               // how long the process kept a CPU busy with anything
    int stack;                         // where most of that went
    double until;                      // when that line last ran
};

struct gpu_attempt {
    const struct process *process;
    enum gpu_use use;
    double launches;
    bool holds_gpu_objects;
    struct cpu_work work;
    const char *build; // of that framework
    // Each may be NULL.
    const struct row_event *sought; // the driver, by a call that needed it and not by a library as it loaded
    const struct row_event *init;
    const struct row_event *refused;     // a context, to a process that never launched anything
    const struct row_event *failed_load; // of a library that the GPU cannot be used without, and that never loaded
    const struct row_event *failed_code; // GPU code that the GPU or the driver could not take
    const struct row_event *software_renderer;
};

struct gpu_attempt gpu_attempt_of(const struct model *model, const struct process *process);
struct cpu_work cpu_work_of(const struct model *model, const struct process *process);

// The call at which the process found that it could not have a GPU; NULL if there was none.
const struct row_event *attempt_obstacle(const struct gpu_attempt *attempt);
// A library looked for a kernel that it can do without, so the error says nothing about the job.
bool was_only_a_try(const struct model *model, const struct row_event *error);
// The call came from the program, not from a library that looks for a GPU on its own account, as MPI does.
bool is_asked_by_user(struct stack stack);
// The call came through a frame with one of these tags, inside the user's innermost frame.
bool is_asked_through(struct stack stack, tag_set any_of);
