// Hooks on functions of libraries that may or may not be loaded: the driver, OpenGL, PyTorch.
//
//     HOOK(cuda_driver, int, cuInit, (unsigned flags)) {
//         __typeof__(&hook_cuInit) real = REAL(cuInit);  // NULL when no such library is loaded
//
// The job reaches a hook by linking to the name, by dlsym, or through a look-up function that calls hook_wrap. The
// name is exported under a hidden symbol version: the loader binds calls to it, but dlsym never finds it, so a
// program that probes for CUDA sees just what it would see without gpuwhy.
#pragma once
#include "preload/core/session.h"

struct link_map;

struct hook_family {
    const char *libraries[6]; // where to find the real functions when they are not in the global scope
    // Whether a second address found under a hook's name does what the first does. If NULL, or not, it is not wrapped.
    bool (*is_equivalent)(void *first, void *second);
};

struct hook {
    const char *name;
    const struct hook_family *family;
    void *replacement;
    void *_Atomic real;
    bool is_exported;
};

#define HOOK_ENTRY(family, name, is_exported)                                                     \
    static struct hook entry_##name = {#name, &(family), (void *)hook_##name, NULL, is_exported}; \
    static struct hook *const listed_##name __attribute__((section("gpuwhy_hooks"), used)) = &entry_##name

#define HOOK(family, type, name, parameters)             \
    EXPORT type hook_##name parameters;                  \
    __asm__(".symver hook_" #name ", " #name "@GPUWHY"); \
    HOOK_ENTRY(family, name, true);                      \
    type hook_##name parameters

// For a function that programs only look up and never link to. It exports nothing.
#define LOOKUP_HOOK(family, type, name, parameters) \
    static type hook_##name parameters;             \
    HOOK_ENTRY(family, name, false);                \
    static type hook_##name parameters

#define REAL(name) ((__typeof__(&hook_##name))hook_real(&entry_##name))

void *hook_resolve(struct hook *hook);

static inline void *hook_real(struct hook *hook) {
    void *real = atomic_load_explicit(&hook->real, memory_order_acquire);
    return real ? real : hook_resolve(hook);
}

// What to hand the job, given that a look-up of exactly this name found `real`.
void *hook_wrap(const char *name, void *real);
// Likewise, where one name stands for several versions: wraps only an address that is a hook's real function.
void *hook_wrap_version(const struct hook_family *family, const char *base_name, void *real);
// A library may have a global variable with a hook's name, such as the `cuInit` pointer of a hand-written loader. The
// loader binds its uses to the hook, where a store would crash. This gives a module its own variables back.
void hooks_release_variables(const struct link_map *module);
// A function of the family's libraries, unhooked. NULL when they are not loaded.
void *family_symbol(const struct hook_family *family, const char *name);

// The C library's dlsym, past our own; with RTLD_NEXT, the next definition after this library's.
void *real_dlsym(void *handle, const char *name);
bool is_hooked_name(const char *name);
