#include "analysis/gpu/sites.h"

#include "base/strings.h"
#include "schema/names_nvml.h"

bool pool_is_open(const struct model *model, const struct process *process, const struct pool *pool, int device) {
    if (!pool->in_use_metric) return false;
    if (model_series(model, pool->in_use_metric, process->row.id, device)) return true;
    for (size_t i = 0; i < process->sites.count; i++) {
        const struct site *site = process->sites.items[i];
        if (site_role(site) == ROLE_IN_POOL && text_is(site->row.pool, pool->name)) return true;
    }
    return false;
}

bool is_graph_pool(const struct site *site) {
    const struct pool *pool = site && site->row.kind == SITE_CAPTURED ? pool_named(site->row.pool) : NULL;
    return pool && pool->graph_pools;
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

bool stack_has_module(const struct model *model, int stack, const char *prefix) {
    struct stack frames = model_stack(model, stack);
    for (size_t i = 0; i < frames.count; i++)
        if (text_starts(path_name(frames.frames[i]->module), prefix)) return true;
    return false;
}

const struct handle_cache *handle_cache_of(const struct model *model, const struct site *site) {
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        const struct handle_cache *cache = &FRAMEWORKS[i]->handle_cache;
        if (cache->library && text_starts(site->row.library, cache->library) &&
            stack_has_module(model, site->row.stack, cache->module))
            return cache;
    }
    return NULL;
}

bool stack_is_in_package(const struct model *model, int stack, const char *name) {
    struct stack frames = model_stack(model, stack);
    for (size_t i = 0; i < frames.count; i++) {
        const struct frame *frame = frames.frames[i];
        if (!frame->is_user && text_has(frame->is_python ? frame->file : frame->module, name)) return true;
    }
    return false;
}

bool stack_is_in_forward_pass(const struct model *model, int stack) {
    return stack_has_tag(model_stack(model, stack), TAG(FORWARD));
}

bool stack_is_loading_model(const struct model *model, int stack) {
    return stack_has_tag(model_stack(model, stack), TAG(LOADS_MODEL));
}

bool stack_is_direct(const struct model *model, int stack) {
    struct stack frames = model_stack(model, stack);
    for (size_t i = 0; i < frames.count; i++)
        if (frames.frames[i]->is_python) return frames.frames[i]->is_user;
    return true;
}
