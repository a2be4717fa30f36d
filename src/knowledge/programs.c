#include "knowledge/programs.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/strings.h"

const struct gpu_request GPU_REQUESTS[] = {
    {"SLURM_GPUS", true},       {"SLURM_GPUS_ON_NODE", true}, {"SLURM_JOB_GPUS", false},
    {"SLURM_STEP_GPUS", false}, {"SGE_HGR_gpu", false},       {0},
};

bool program_is_interactive(const char *name, const char *command) {
    static const char *const PROGRAMS[] = {"python", "ipython", "bash",  "sh", "dash", "zsh",
                                           "fish",   "tcsh",    "julia", "R",  "gdb"};
    bool has_script = false, is_known = false;
    for (const char *space = command; (space = strchr(space, ' ')); space++) has_script |= space[1] != '-';
    for (size_t i = 0; i < COUNT_OF(PROGRAMS); i++)
        is_known |= text_starts(name, PROGRAMS[i]) &&
                    !name[strlen(PROGRAMS[i]) + strspn(name + strlen(PROGRAMS[i]), "0123456789.")];
    return is_known && (!has_script || text_ends(command, "/ipython"));
}

bool program_is_housekeeper(const char *command) {
    return text_has(command, "resource_tracker");
}

// Patterns for a process's name or, if they start with *, for its command.
static const char *const BYSTANDERS[] = {
    "sleep",
    "nvidia-smi",
    "raylet",
    "gcs_server",
    "wandb-core",
    "wandb-service*",
    "gpu_stats",
    "tensorboard",
    "ray::IDLE*",
    "ray-dashboard*",
    "ray::Dashboard*",
    "ray::RuntimeEnv*",
    "*/ray/dashboard/*.py*",
    "*/ray/_private/log_monitor.py*",
    "*/ray/autoscaler/*monitor.py*",
    "*/ray/_private/runtime_env/agent/*",
};

bool program_is_bystander(const char *name, const char *command) {
    for (size_t i = 0; i < COUNT_OF(BYSTANDERS); i++)
        if (fnmatch(BYSTANDERS[i], or_empty(BYSTANDERS[i][0] == '*' ? command : name), 0) == 0) return true;
    return false;
}
