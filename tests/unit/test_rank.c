#include <setjmp.h>
#include <stdarg.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "probe/environment/rank.h"

#include <cmocka.h>

#define SRUN "SLURM_JOB_ID=77", "SLURM_PROCID=1", "SLURM_STEP_NUM_TASKS=2"

static const struct {
    const char *variables[8];
    struct job_identity expected;
} CASES[] = {
    {{"PATH=/bin"}, {NO_RANK, 0, NULL, NULL}},
    {{SRUN}, {1, 2, "slurm", "77"}},
    {{"SLURM_JOB_ID=77", "SLURM_PROCID=0", "SLURM_NTASKS=8"}, {0, 0, "slurm", "77"}}, // a batch script
    {{SRUN, "TORCHELASTIC_RUN_ID=abc", "RANK=5", "WORLD_SIZE=8"}, {5, 8, "torchrun", "77"}},
    {{SRUN, "OMPI_COMM_WORLD_RANK=3", "OMPI_COMM_WORLD_SIZE=4"}, {3, 4, "openmpi", "77"}},
    {{SRUN, "PMI_RANK=5", "PMI_SIZE=8"}, {5, 8, "pmi", "77"}}, // MPICH starts one proxy on each node with srun
    {{SRUN, "PMI_RANK=1", "PMI_SIZE=8"}, {1, 8, "pmi", "77"}},
    {{SRUN, "PMI_RANK=1", "PMI_SIZE=2"}, {1, 2, "slurm", "77"}}, // srun --mpi=pmi2
    {{"OMPI_COMM_WORLD_RANK=0", "OMPI_COMM_WORLD_SIZE=2", "PMIX_NAMESPACE=12"}, {0, 2, "openmpi", "12"}},
    {{"TORCHELASTIC_RUN_ID=none", "RANK=0", "WORLD_SIZE=1"}, {0, 1, "torchrun", NULL}},
    {{"RAY_JOB_ID=01000000"}, {NO_RANK, 0, "ray", "01000000"}},
    {{"RANK=2", "WORLD_SIZE=4"}, {2, 4, "environment", NULL}},
    {{"RANK=2"}, {NO_RANK, 0, NULL, NULL}}, // may mean anything, such as a LoRA rank
    {{"RANK=9", "WORLD_SIZE=4"}, {9, 0, "environment", NULL}},
    {{"RANK=-1", "WORLD_SIZE=4"}, {NO_RANK, 0, NULL, NULL}},
    {{"RANK=1x", "WORLD_SIZE=4"}, {NO_RANK, 0, NULL, NULL}},
    {{"RANK=99999999999999999999", "WORLD_SIZE=4"}, {NO_RANK, 0, NULL, NULL}},
};

static const char *look_up(const void *environment, const char *name) {
    for (const char *const *variable = environment; *variable; variable++)
        if (text_starts(*variable, name) && (*variable)[strlen(name)] == '=') return *variable + strlen(name) + 1;
    return NULL;
}

static void the_innermost_launcher_gives_the_rank(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct job_identity found = job_identity_from(look_up, (const void *)CASES[i].variables);
        assert_string_equal(or_empty(found.launcher), or_empty(CASES[i].expected.launcher));
        assert_string_equal(or_empty(found.job_id), or_empty(CASES[i].expected.job_id));
        assert_int_equal(found.rank, CASES[i].expected.rank);
        assert_int_equal(found.world_size, CASES[i].expected.world_size);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_innermost_launcher_gives_the_rank)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
