#include "knowledge/programs.h"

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
