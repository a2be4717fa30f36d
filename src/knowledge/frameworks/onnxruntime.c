#include "knowledge/frameworks.h"

static const struct frame_pattern FRAMES[] = {{0}};

// clang-format off
static const struct published_build BUILDS[] = {
    {1200, NULL, "pip uninstall onnxruntime onnxruntime-gpu; pip install onnxruntime-gpu"},
    {0},
};

const struct framework ONNXRUNTIME = {
    .key = "onnxruntime", .title = "ONNX Runtime", .package = "onnxruntime",
    .folders = {"/onnxruntime/"},
    .core_files = {"*/onnxruntime_pybind11_state*", "*/libonnxruntime.so*"},
    .cuda_sibling = "libonnxruntime_providers_cuda.so",
    .frames = FRAMES,
    .builds = BUILDS,
    .use_gpu = "create the session with providers=[\"CUDAExecutionProvider\"]",
    .pool = {
        .name = "onnxruntime", .title = "ONNX Runtime",
        .callers = {"/libonnxruntime_providers_cuda"},
        .inspect = "the number of live sessions and OrtValues",
        .release = "set the `gpu_mem_limit` of its CUDA provider",
    },
};
