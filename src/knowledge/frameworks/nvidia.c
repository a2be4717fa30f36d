// CUDA's driver, its runtime and NVIDIA's libraries. The runtime is often linked in, so it is known by its functions.
#include "knowledge/frameworks.h"

const struct frame_pattern NVIDIA_FRAMES[] = {
    {"libcuda.so*", NULL, TAG(PLUMBING) | TAG(GPU_WAIT)},
    {"libcuda.*", NULL, TAG(PASSES_ON)},
    {"libcudart*", NULL, TAG(PLUMBING) | TAG(PASSES_ON)},
    {"libcuda*", NULL, TAG(NATIVE_BINDING)},
    {"/cuda/", NULL, TAG(PYTHON_BINDING)},

    {"*", "cuda*", TAG(GPU_RUNTIME)},
    {"*", "__cuda*", TAG(GPU_GLUE)},
    {"*", "cudaDriverGetVersion*", TAG(ASKS_VERSION)},
    {"*", "cudaRuntimeGetVersion*", TAG(ASKS_VERSION)},
    {"*", "cudaMalloc*", TAG(NEEDS_GPU)},
    {"*", "cudaMemcpy*", TAG(NEEDS_GPU)},
    {"*", "cudaLaunch*", TAG(NEEDS_GPU)},
    {"*", "cudaStreamCreate*", TAG(NEEDS_GPU)},
    {"*", "cudaHostAlloc*", TAG(NEEDS_GPU)},
    {"*", "cudaEventCreate*", TAG(NEEDS_GPU)},
    {"*", "cudaSetDevice*", TAG(NEEDS_GPU)},
    {"*", "__cudaPushCall*", TAG(NEEDS_GPU)},
    {"*", "__cudaGetKernel*", TAG(NEEDS_GPU)},

    {"libnvrtc", NULL, TAG(COMPILER)},
    {"libnvidia-ptxjitcompiler", NULL, TAG(COMPILER)},
    {NULL, "nccl*", TAG(COLLECTIVE)},
    {"libnccl*", "ncclCommInit*", TAG(TRIES_KERNELS)},
    {"/nvidia/dali/", NULL, TAG(DATA_LOADER)},
    {0},
};
