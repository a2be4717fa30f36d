// MPI, and other libraries through which processes work together.
#include "knowledge/frameworks.h"

const struct frame_pattern PARALLEL_FRAMES[] = {
    {NULL, "MPI_*", TAG(COLLECTIVE)},
    {NULL, "PMPI_*", TAG(COLLECTIVE)},
    {"/horovod/", NULL, TAG(COLLECTIVE)},
    {"/joblib/parallel.py", NULL, TAG(CHILD_WAIT)},
    {"/filelock/", "acquire", TAG(LOCK)},
    {"/grpc/", "wait_for_termination", TAG(SERVER)},
    {NULL, "grpc::Server::Wait", TAG(SERVER)},
    {"/multiprocess/process.py", "_bootstrap", TAG(WORKER_START) | TAG(LAST_HANDLER)},
    {0},
};
