#include "knowledge/frameworks.h"

#include "base/alloc.h"

#define X(name) &name,
const struct framework *const FRAMEWORKS[FRAMEWORK_COUNT] = {EACH_FRAMEWORK(X)};
#undef X
#define X(name) name##_FRAMES,
const struct frame_pattern *const OTHER_FRAMES[] = {EACH_LIBRARY(X) NULL};
#undef X

static bool has_either(const char *text, const char *const parts[2]) {
    return (parts[0] && text_has(text, parts[0])) || (parts[1] && text_has(text, parts[1]));
}

bool framework_has_file(const struct framework *framework, const char *file) {
    const char *package = strstr(or_empty(file), "-packages/"); // an environment may be named after a framework
    return has_either(package ? package : file, framework->folders);
}

const struct framework *framework_of_library(const char *name) {
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        for (size_t j = 0; j < COUNT_OF(FRAMEWORKS[i]->libraries) && FRAMEWORKS[i]->libraries[j]; j++)
            if (text_starts(name, FRAMEWORKS[i]->libraries[j])) return FRAMEWORKS[i];
    return NULL;
}

size_t pool_index(const struct pool *pool) {
    size_t index = 0;
    while (index + 1 < POOL_COUNT && pool_at(index) != pool) index++;
    return index;
}

const struct pool *pool_named(const char *name) {
    for (size_t i = 0; i < POOL_COUNT; i++)
        if (text_is(pool_at(i)->name, name)) return pool_at(i);
    return NULL;
}

const struct pool *pool_of_buffers(enum site_kind kind) {
    for (size_t i = 0; i < POOL_COUNT; i++)
        if (pool_at(i)->in_use_metric && pool_at(i)->buffer_kind == kind) return pool_at(i);
    return NULL;
}

const struct pool *pool_of_call(const struct frame *caller, const struct frame *frames, size_t count) {
    for (size_t i = 0; i < POOL_COUNT; i++) {
        const struct pool *pool = pool_at(i);
        for (size_t j = 0; pool->calls_allocators && j < count; j++)
            if (has_either(frames[j].module, pool->callers)) return pool;
        if (!has_either(caller->module, pool->callers)) continue;
        for (size_t j = 0; j < count; j++)
            if (text_has(frames[j].module, or_empty(pool->also_on_stack))) return pool;
    }
    return NULL;
}
