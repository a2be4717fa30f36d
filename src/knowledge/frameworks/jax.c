#include "knowledge/frameworks.h"
#include "schema/names_jax.h"

static const struct frame_pattern FRAMES[] = {
    {"/jax/_src/compiler.py", NULL, TAG(COMPILER)},
    {"/jax/_src/interpreters/mlir.py", NULL, TAG(COMPILER)},
    {"/jax/_src/interpreters/partial_eval.py", NULL, TAG(COMPILER)},
    {"/jax/_src/interpreters/pxla.py", "compile", TAG(COMPILER)},
    {"/jax/_src/distributed.py", NULL, TAG(COLLECTIVE)},
    {"/jax/experimental/multihost_utils.py", NULL, TAG(COLLECTIVE)},
    {"/jax/", "block_until_ready", TAG(GPU_WAIT)},
    {"/jax/", "_value", TAG(GPU_WAIT)},
    {NULL, "xla::*", TAG(GPU_WAIT)},
    {NULL, "tsl::AllocatorRetry::*", TAG(MEMORY_WAIT)},
    {"/jax/", NULL, TAG(ASKS_FOR_GPU)},
    {"xla_cuda_plugin*", NULL, TAG(EVENT_PER_ARRAY)},
    {"/optax/", NULL, TAG(TENDS_GRADIENTS)},
    {"/orbax/", "save", TAG(SAVES)},
    {"/grain/", NULL, TAG(DATA_LOADER)},
    {"/orbax/", "restore", TAG(LOADS_MODEL)},
    {0},
};

// clang-format off
static const struct published_build BUILDS[] = {
    {1300, "compute_75", "pip install -U \"jax[cuda13]\""},
    {1200, "compute_52", "pip install -U \"jax[cuda12]\""},
    {0},
};

const struct framework JAX = {
    .key = "jax", .title = "JAX", .package = "jax",
    .folders = {"/jax/", "/jaxlib/"},
    .core_files = {"*/jaxlib/*.so*"},
    .frames = FRAMES,
    .platform_variables = {"JAX_PLATFORMS", "JAX_PLATFORM_NAME"},
    .builds = BUILDS,
    .use_gpu = "check jax.devices(), and remove any jax_platforms setting or jax.default_device that names the CPU",
    .fewer_launches = "put the whole step under one `jax.jit`, run many steps in one call with `jax.lax.scan`, or use a larger batch",
    .eager = {METRIC_JAX_EXECUTIONS, "these operations run one by one from Python: put them, and best the whole step, under `jax.jit`"},
    .pool = {
        .name = JAX_POOL, .title = "JAX",
        .callers = {"/xla_cuda_plugin", "/jaxlib/"},
        .buffer_kind = SITE_JAX_BUFFER,
        .in_use_metric = METRIC_JAX_IN_USE, .reserved_metric = METRIC_JAX_RESERVED,
        .peak_metric = METRIC_JAX_PEAK, .limit_metric = METRIC_JAX_LIMIT,
        .inspect = "`jax.live_arrays()`",
        .preallocation = {
            .off = {"XLA_PYTHON_CLIENT_PREALLOCATE=false", "XLA_PYTHON_CLIENT_PREALLOCATE=0"},
            .share = {"XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_CLIENT_MEM_FRACTION"},
            .share_evidence = "jax_memory_fraction",
            .gives_back = "XLA_PYTHON_CLIENT_ALLOCATOR=platform",
        },
        .release = "set `XLA_PYTHON_CLIENT_PREALLOCATE=false`",
        .shrink = "use a smaller batch, `jax.checkpoint` or bfloat16, or donate buffers that the step replaces",
        .defragment = "set `XLA_PYTHON_CLIENT_ALLOCATOR=platform`, which is slower",
        .defragmented_by = {"ALLOCATOR=platform", "ALLOCATOR=cuda_async"},
        .kept_buffers = "find the list, dict or closure that keeps these arrays; store `jax.device_get(x)` there, or "
                        "bound it",
    },
};
// clang-format on

const struct known_class JAX_CLASSES[] = {
    {"jaxlib.*ArrayImpl", CLASS_JAX_ARRAY, .plural = "JAX arrays"},
    {0},
};

const struct holder_advice JAX_ADVICE[] = {
    {.contents = "JAX arrays",
     .when = IF_ON_GPU,
     .fix = "keep only what is needed in `{}`, such as `float(x)` or `jax.device_get(x)`, or clear it as you go"},
    {0},
};
