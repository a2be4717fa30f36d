#include "analysis/gpu/sites.h"

#include "base/map.h"
#include "base/strings.h"
#include "base/units.h"
#include "schema/names.h"
#include "schema/names_jax.h"
#include "schema/names_nvml.h"

static const struct gpu_kind KINDS[SITE_KIND_COUNT] = {
    [SITE_ALLOCATION] = {"allocation", "device allocations", "`cudaFree`", 200, 0},
    [SITE_MANAGED] = {"allocation", "managed allocations", "`cudaFree`", 200, 0},
    [SITE_ARRAY] = {"allocation", "CUDA arrays", "`cudaFreeArray`", 200, 0},
    [SITE_STREAM_ORDERED] = {"allocation", "stream-ordered allocations", "`cudaFreeAsync`", 200, 0},
    [SITE_VIRTUAL] = {"allocation", "virtual-memory allocations", "`cuMemUnmap` and `cuMemRelease`", 200, 0},
    [SITE_STREAM] = {"stream", "CUDA streams", "`cudaStreamDestroy`", 65, 512 * KIB},
    [SITE_EVENT] = {"event", "CUDA events", "`cudaEventDestroy`", 200, 0},
    [SITE_GRAPH] = {"graph", "CUDA graphs", "`cudaGraphExecDestroy` and `cudaGraphDestroy`", 100, 64 * KIB},
    [SITE_MODULE] = {"module", "CUDA modules", "`cuModuleUnload` or `cuLibraryUnload`", 150, 64 * KIB},
    [SITE_CONTEXT] = {"context", "CUDA contexts", "`cuCtxDestroy`", 5, 512 * MIB},
    [SITE_TENSOR] = {"tensor", "tensors", NULL, 0, 0},
    [SITE_JAX_BUFFER] = {"tensor", "JAX arrays", NULL, 0, 0},
    [SITE_GL_CONTEXT] = {"graphics", "OpenGL contexts", "`eglDestroyContext` or `glXDestroyContext`", 20, 8 * MIB},
    [SITE_GL_TEXTURE] = {"graphics", "OpenGL textures", "`glDeleteTextures`", 100, KIB},
    [SITE_GL_BUFFER] = {"graphics", "OpenGL buffers", "`glDeleteBuffers`", 100, KIB},
    [SITE_GL_RENDERBUFFER] = {"graphics", "OpenGL renderbuffers", "`glDeleteRenderbuffers`", 100, KIB},
    [SITE_GL_FRAMEBUFFER] = {"graphics", "OpenGL framebuffers", "`glDeleteFramebuffers`", 100, 1},
};

const struct pool POOLS[POOL_COUNT] = {
    [POOL_PYTORCH] = {"pytorch", "PyTorch", METRIC_TORCH_ALLOCATED, METRIC_TORCH_RESERVED,
                      "`torch.cuda.memory_allocated()`", "call `torch.cuda.empty_cache()` first"},
    [POOL_JAX] = {JAX_POOL, "JAX", METRIC_JAX_IN_USE, METRIC_JAX_RESERVED, "`jax.live_arrays()`",
                  "set `XLA_PYTHON_CLIENT_PREALLOCATE=false`"},
    [POOL_CUPY] = {"cupy", "CuPy", NULL, NULL, "`cupy.get_default_memory_pool().used_bytes()`",
                   "call `cupy.get_default_memory_pool().free_all_blocks()` first"},
    [POOL_TENSORFLOW] = {"tensorflow", "TensorFlow", NULL, NULL, "`tf.config.experimental.get_memory_info()`",
                         "set `TF_FORCE_GPU_ALLOW_GROWTH=true`, or a memory limit for its device"},
    [POOL_ONNXRUNTIME] = {"onnxruntime", "ONNX Runtime", NULL, NULL, "the number of live sessions and OrtValues",
                          "set the `gpu_mem_limit` of its CUDA provider"},
};

const struct gpu_kind *gpu_kind_of(const struct site *site) {
    static const struct gpu_kind none = {0};
    return (size_t)site->row.kind < COUNT_OF(KINDS) ? &KINDS[site->row.kind] : &none;
}

const struct pool *pool_named(const char *name) {
    for (size_t i = 0; i < POOL_COUNT; i++)
        if (text_is(POOLS[i].name, name)) return &POOLS[i];
    return NULL;
}

bool pool_is_open(const struct model *model, const struct process *process, const struct pool *pool, int device) {
    if (!pool->in_use_metric) return false;
    if (model_series(model, pool->in_use_metric, process->row.id, device)) return true;
    for (size_t i = 0; i < process->sites.count; i++) {
        const struct site *site = process->sites.items[i];
        if (site_role(site) == ROLE_IN_POOL && text_is(site->row.pool, pool->name)) return true;
    }
    return false;
}

int graphics_device(const struct process *process) {
    int device = NO_DEVICE;
    double most = 0;
    for (size_t i = 0; i < process->series.count; i++) {
        const struct series *series = process->series.items[i];
        if (!text_is(series->key.metric, METRIC_GPU_PROCESS_BYTES) || !series->points.count) continue;
        double bytes = series_high(series, 0, series->points.items[series->points.count - 1].time);
        if (!(bytes > most)) continue;
        most = bytes;
        device = series->key.device;
    }
    return device;
}

bool process_uses_device(const struct process *process, int device) {
    for (size_t i = 0; i < process->series.count; i++) {
        const struct row_series *key = &process->series.items[i]->key;
        if (key->device == device && text_is(key->metric, METRIC_GPU_PROCESS_BYTES)) return true;
    }
    for (size_t i = 0; i < process->sites.count; i++) {
        const struct site *site = process->sites.items[i];
        if (site->row.device == device && site_kind_is_on_gpu(site->row.kind)) return true;
    }
    return false;
}

uint64_t line_key(const struct model *model, int stack) {
    const struct frame *where = stack_where(model_stack(model, stack));
    if (!where) return 0;
    if (where->file && where->line) return hash_number(hash_text(0, where->file), (uint64_t)where->line);
    return hash_number(hash_text(0, where->module), where->offset);
}

const char *line_text(struct verdict *verdict, const struct frame *where) {
    if (!where) return "an unknown place";
    if (where->file && where->line) return verdict_text(verdict, "%s:%d", path_name(where->file), where->line);
    if (where->function) return verdict_text(verdict, "%s", where->function);
    return verdict_text(verdict, "%s+0x%llx", path_name(where->module), (unsigned long long)where->offset);
}

bool stack_has_module(const struct model *model, int stack, const char *prefix) {
    struct stack frames = model_stack(model, stack);
    for (size_t i = 0; i < frames.count; i++)
        if (text_starts(path_name(frames.frames[i]->module), prefix)) return true;
    return false;
}

bool stack_is_in_package(const struct model *model, int stack, const char *name) {
    struct stack frames = model_stack(model, stack);
    for (size_t i = 0; i < frames.count; i++) {
        const struct frame *frame = frames.frames[i];
        if (!frame->is_user && text_has(frame->is_python ? frame->file : frame->module, name)) return true;
    }
    return false;
}

struct package_function {
    const char *folder, *name;
};

static bool calls_one_of(const struct model *model, int stack, const struct package_function *functions, size_t count) {
    struct stack frames = model_stack(model, stack);
    for (size_t i = 0; i < frames.count; i++) {
        const struct frame *frame = frames.frames[i];
        if (!frame->is_python || frame->is_user) continue;
        const char *dot = strrchr(or_empty(frame->function), '.'); // the name may come with its class
        for (size_t j = 0; j < count; j++)
            if (text_is(dot ? dot + 1 : frame->function, functions[j].name) &&
                text_has(frame->file, functions[j].folder))
                return true;
    }
    return false;
}

bool stack_is_in_forward_pass(const struct model *model, int stack) {
    return calls_one_of(model, stack, &(struct package_function){"/torch/", "_call_impl"}, 1);
}

bool stack_is_loading_model(const struct model *model, int stack) {
    static const struct package_function loaders[] = {
        {"/torch/nn/", "__init__"},
        {"/torch/nn/", "_apply"},
        {"/torch/optim/", "_init_group"},
        {"/torch/", "load"},
        {"/safetensors/", "load_file"},
        {"/orbax/", "restore"},
        {"", "from_pretrained"},
        {"", "load_state_dict"},
        {"", "load_weights"},
        {"/transformers/", "_materialize_copy"},
    };
    return calls_one_of(model, stack, loaders, COUNT_OF(loaders));
}

bool stack_is_direct(const struct model *model, int stack) {
    struct stack frames = model_stack(model, stack);
    for (size_t i = 0; i < frames.count; i++)
        if (frames.frames[i]->is_python) return frames.frames[i]->is_user;
    return true;
}
