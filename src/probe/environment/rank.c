#include "probe/environment/rank.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/strings.h"

enum { MOST_ENVIRONMENT_BYTES = 2 << 20 };

// Launchers nest, and the inner ones come first: srun may start torchrun or MPI's daemons, never the other way round.
static const struct launcher {
    const char *name, *mark, *rank, *world_size;
} LAUNCHERS[] = {
    {"torchrun", "TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE"},
    {"openmpi", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"ray", "RAY_JOB_ID", "RANK", "WORLD_SIZE"},
    {"environment", "WORLD_SIZE", "RANK", "WORLD_SIZE"}, // PyTorch's convention, as DeepSpeed and Kubeflow set it
    {"pmi", "PMI_SIZE", "PMI_RANK", "PMI_SIZE"},
    // A batch script has SLURM_PROCID=0 too, but only srun's tasks belong to a step.
    {"slurm", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {"slurm", "SLURM_STEP_ID", "SLURM_PROCID", "SLURM_NTASKS"},
    {"pmi", "PMI_RANK", "PMI_RANK", "PMI_SIZE"},
    {"slurm", "SLURM_PROCID", "SLURM_PROCID", NULL},
};

// The outer ones come first here, as the scheduler's id is the one that users know.
static const struct {
    const char *launcher, *variable;
} JOB_IDS[] = {{"slurm", "SLURM_JOB_ID"},     {"slurm", "SLURM_JOBID"},
               {"ray", "RAY_JOB_ID"},         {"torchrun", "TORCHELASTIC_RUN_ID"},
               {"openmpi", "PMIX_NAMESPACE"}, {"openmpi", "OMPI_MCA_ess_base_jobid"}};

static int whole_number(const char *text) {
    if (!text || !isdigit((unsigned char)*text)) return -1;
    char *end;
    long number = strtol(text, &end, 10);
    return *end || number >= INT_MAX ? -1 : (int)number;
}

struct job_identity job_identity_from(variable_lookup *lookup, const void *environment) {
    struct job_identity identity = {.rank = NO_RANK};
    for (size_t i = 0; i < COUNT_OF(LAUNCHERS) && !identity.launcher; i++) {
        const struct launcher *launcher = &LAUNCHERS[i];
        int rank = lookup(environment, launcher->mark) ? whole_number(lookup(environment, launcher->rank)) : -1;
        if (rank < 0) continue;
        int size = launcher->world_size ? whole_number(lookup(environment, launcher->world_size)) : 0;
        identity = (struct job_identity){rank, size > rank ? size : 0, launcher->name, NULL};
    }
    // srun can speak PMI itself, and then both sets of variables say the same.
    if (text_is(identity.launcher, "pmi") && identity.rank == whole_number(lookup(environment, "SLURM_PROCID")) &&
        identity.world_size == whole_number(lookup(environment, "SLURM_STEP_NUM_TASKS")))
        identity.launcher = "slurm";
    for (size_t i = 0; i < COUNT_OF(JOB_IDS) && !identity.job_id; i++) {
        const char *id = lookup(environment, JOB_IDS[i].variable);
        if (!*or_empty(id) || text_is(id, "none")) continue; // torchrun's id when it was given none
        identity.job_id = id;
        if (!identity.launcher) identity.launcher = JOB_IDS[i].launcher;
    }
    return identity;
}

static const char *own_variable(const void *unused, const char *name) {
    (void)unused;
    return getenv(name);
}

struct job_identity own_job_identity(void) {
    return job_identity_from(own_variable, NULL);
}

static const char *variable_in_block(const void *environment, const char *name) {
    const struct buffer *block = environment;
    size_t length = strlen(name);
    for (size_t at = 0; at < block->length; at += strlen(block->data + at) + 1)
        if (strncmp(block->data + at, name, length) == 0 && block->data[at + length] == '=')
            return block->data + at + length + 1;
    return NULL;
}

struct job_identity job_identity_of(int pid, struct buffer *environment) {
    if (!file_read(environment, MOST_ENVIRONMENT_BYTES, "/proc/%d/environ", pid)) buffer_clear(environment);
    return job_identity_from(variable_in_block, environment);
}
