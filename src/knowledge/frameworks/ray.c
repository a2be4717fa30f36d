// Ray's workers and its data sets.
#include "knowledge/frameworks.h"

const struct frame_pattern RAY_FRAMES[] = {
    {"/ray/_private/worker.py", "main_loop", TAG(NEXT_TASK)},
    {"/ray/_private/worker.py", "get_objects", TAG(CHILD_WAIT)},
    {"/ray/_private/worker.py", "wait", TAG(CHILD_WAIT)},
    {"/ray/data/", NULL, TAG(DATA_LOADER)},
    {0},
};

const struct error_pattern RAY_ERRORS[] = {
    {"*ActorError", NULL, ERROR_LOST_PEER},
    {"ActorDiedError", NULL, ERROR_LOST_PEER},
    {"WorkerCrashedError", NULL, ERROR_LOST_PEER},
    {0},
};
