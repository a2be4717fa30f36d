#include "knowledge/frameworks.h"

static const struct frame_pattern FRAMES[] = {
    {"/tensorflow/python/data/", NULL, TAG(DATA_LOADER) | TAG(SETS_UP)},
    {"/tensorflow/", "trace_function", TAG(COMPILER)},
    {"/tensorflow/", NULL, TAG(ASKS_FOR_GPU)},
    {NULL, "tensorflow::AllocatorRetry::*", TAG(MEMORY_WAIT)},
    {NULL, "load_weights", TAG(LOADS_MODEL)},
    {0},
};

// clang-format off
static const struct published_build BUILDS[] = {
    {1200, NULL, "pip uninstall tensorflow-cpu; pip install \"tensorflow[and-cuda]\""},
    {0},
};

const struct framework TENSORFLOW = {
    .key = "tensorflow", .title = "TensorFlow", .package = "tensorflow",
    .folders = {"/tensorflow/"},
    .core_files = {"*/libtensorflow_framework.so*"},
    .frames = FRAMES,
    .builds = BUILDS,
    .use_gpu = "check tf.config.list_physical_devices(\"GPU\"), and remove any tf.device or set_visible_devices that "
               "picks the CPU",
    .pool = {
        .name = "tensorflow", .title = "TensorFlow",
        .callers = {"/libtensorflow", "/_pywrap_tensorflow"},
        .inspect = "`tf.config.experimental.get_memory_info()`",
        .release = "set `TF_FORCE_GPU_ALLOW_GROWTH=true`, or a memory limit for its device",
    },
};
