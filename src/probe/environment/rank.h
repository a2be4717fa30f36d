// Which task of which job a process is, by the variables that its launcher set.
#pragma once
#include "base/buffer.h"

enum { NO_RANK = -1 };

struct job_identity {
    int rank;             // NO_RANK when no launcher gave one
    int world_size;       // 0 when unknown
    const char *launcher; // "torchrun", "openmpi", "slurm", "pmi", "ray" or "environment"; NULL for none
    const char *job_id;   // borrowed from the environment; NULL when unknown
};

// Gives a variable's value, or NULL.
typedef const char *variable_lookup(const void *environment, const char *name);

struct job_identity job_identity_from(variable_lookup *lookup, const void *environment);
struct job_identity own_job_identity(void);
// By the environment that the process was started with, which is read into the buffer.
struct job_identity job_identity_of(int pid, struct buffer *environment);
