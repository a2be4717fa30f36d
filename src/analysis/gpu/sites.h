// Questions about the sites at which a process takes GPU memory.
#pragma once
#include "analysis/stacks.h"
#include "knowledge/cuda.h"
#include "knowledge/frameworks.h"

static inline const struct gpu_kind *gpu_kind_of(const struct site *site) {
    return gpu_kind(site->row.kind);
}

bool pool_is_open(const struct model *model, const struct process *process, const struct pool *pool, int device);

// Memory that a framework sets aside for a CUDA graph, and cannot use for anything else while that lives.
bool is_graph_pool(const struct site *site);

// OpenGL names no device, so its sites count for the one on which NVML sees most of the process.
int graphics_device(const struct process *process);
bool process_uses_device(const struct process *process, int device);

bool stack_has_module(const struct model *model, int stack, const char *prefix);
// The framework's cache that holds what this site makes; NULL for none.
const struct handle_cache *handle_cache_of(const struct model *model, const struct site *site);
bool stack_is_in_package(const struct model *model, int stack, const char *name);
bool stack_is_in_forward_pass(const struct model *model, int stack);
bool stack_is_loading_model(const struct model *model, int stack);
// Whether the user's line asked for the memory itself, rather than code that an installed package ran for it.
bool stack_is_direct(const struct model *model, int stack);
