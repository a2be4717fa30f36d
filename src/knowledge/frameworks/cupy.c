#include "knowledge/frameworks.h"

static const struct frame_pattern FRAMES[] = {
    {"/cupy/cuda/compiler.py", NULL, TAG(COMPILER)},
    {0},
};

// clang-format off
static const struct published_build BUILDS[] = {
    {1300, "compute_75", "pip install cupy-cuda13x"},
    {1200, "compute_50", "pip install cupy-cuda12x"},
    {1102, "compute_35", "pip install cupy-cuda11x"},
    {0},
};

// It has no folders, as it never computes on the CPU.
const struct framework CUPY = {
    .key = "cupy", .title = "CuPy", .package = "cupy",
    .core_files = {"*/cupy/_core/core.*"},
    .frames = FRAMES,
    .builds = BUILDS,
    .fewer_launches = "work on larger arrays at once, or join element-wise operations with `cupy.fuse`",
    .pool = {
        .name = "cupy", .title = "CuPy",
        .callers = {"/cupy"},
        .also_on_stack = "/cupy/cuda/memory.",
        .inspect = "`cupy.get_default_memory_pool().used_bytes()`",
        .release = "call `cupy.get_default_memory_pool().free_all_blocks()` first",
    },
};
// clang-format on

const struct known_class CUPY_CLASSES[] = {
    {"cupy._core.core._ndarray_base", CLASS_CUPY_ARRAY, .plural = "CuPy arrays"},
    {"cupy.cuda.memory.*MemoryPool", .kind = CLASS_LEAF}, // its blocks are those that the arrays are cut from
    {"cupy.cuda.memory.BaseMemory", CLASS_CUPY_BLOCK, .plural = "CuPy arrays"},
    {0},
};

const struct holder_advice CUPY_ADVICE[] = {
    {.contents = "CuPy arrays",
     .form = FORM_VIEWS,
     .fix = "store `x.copy()` in `{}`: a slice keeps the whole array that it was cut from"},
    {.contents = "CuPy arrays",
     .when = IF_ON_GPU,
     .fix = "keep only what is needed in `{}`, such as `x.item()` or `x.get()`, or clear it as you go"},
    {0},
};
