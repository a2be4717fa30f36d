#include "knowledge/frameworks.h"

static const struct frame_pattern FRAMES[] = {
    {"/cupy/cuda/compiler.py", NULL, TAG(COMPILER)},
    {0},
};

// It has no folders, as it never computes on the CPU.
// clang-format off
const struct framework CUPY = {
    .key = "cupy", .title = "CuPy", .package = "cupy",
    .core_files = {"*/cupy/_core/core.*"},
    .frames = FRAMES,
    .install = "pip install cupy-cuda12x",
    .install_for_cuda_13 = "pip install cupy-cuda13x",
    .pool = {
        .name = "cupy", .title = "CuPy",
        .callers = {"/cupy"},
        .also_on_stack = "/cupy/cuda/memory.",
        .inspect = "`cupy.get_default_memory_pool().used_bytes()`",
        .release = "call `cupy.get_default_memory_pool().free_all_blocks()` first",
    },
};
