// Compilers of kernels that belong to no one framework.
#include "knowledge/frameworks.h"

const struct frame_pattern COMPILERS_FRAMES[] = {
    {"/triton/compiler/", "compile", TAG(COMPILER)},
    {"/triton/runtime/autotuner.py", "_bench", TAG(COMPILER)},
    {"/numba/core/compiler.py", NULL, TAG(COMPILER)},
    {0},
};
