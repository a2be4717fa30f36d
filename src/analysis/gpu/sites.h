// What the GPU memory detectors know of kinds of site, of frameworks' pools and of stacks.
#pragma once
#include "rules/rule.h"

struct gpu_kind {
    const char *cause;
    const char *plural;
    const char *release; // the call that frees one
    double many;         // healthy programs seldom add this many, one after another, until they end; 0 for no limit
    double usual_bytes;  // only to share measured growth out between kinds of object
};

const struct gpu_kind *gpu_kind_of(const struct site *site);

enum pool_id { POOL_PYTORCH, POOL_JAX, POOL_CUPY, POOL_TENSORFLOW, POOL_ONNXRUNTIME, POOL_COUNT };

struct pool {
    const char *name, *title;
    const char *in_use_metric, *reserved_metric; // NULL if its inside can never be seen
    const char *inspect;                         // how its user can look inside
    const char *release;                         // how to make it leave memory to others
};

extern const struct pool POOLS[POOL_COUNT];

const struct pool *pool_named(const char *name); // NULL for none
bool pool_is_open(const struct model *model, const struct process *process, const struct pool *pool, int device);

// OpenGL names no device, so its sites count for the one on which NVML sees most of the process.
int graphics_device(const struct process *process);
bool process_uses_device(const struct process *process, int device);

// Sites that blame the same line have the same key.
uint64_t line_key(const struct model *model, int stack);
const char *line_text(struct verdict *verdict, const struct frame *where); // "train.py:41"

bool stack_has_module(const struct model *model, int stack, const char *prefix);
bool stack_is_in_package(const struct model *model, int stack, const char *name);
bool stack_is_in_forward_pass(const struct model *model, int stack);
bool stack_is_loading_model(const struct model *model, int stack);
// Whether the user's line asked for the memory itself, rather than code that an installed package ran for it.
bool stack_is_direct(const struct model *model, int stack);
