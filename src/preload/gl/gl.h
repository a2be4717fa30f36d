// What the parts of the OpenGL hooks share.
#pragma once
#include "preload/core/hooks.h"

// gl* functions. None is exported, because libraries such as nvdiffrast have global variables with these names, and the
// loader would bind those to our code. Programs that link to them are reached by gl_patch_imports.
extern const struct hook_family gl_family;

// The calling thread's context. Ids are never used again, and 0 is none.
struct gl_current {
    uint32_t context, share_group;
    void (*get_integer)(unsigned name, int *value); // glGetIntegerv
};
extern THREAD_LOCAL struct gl_current gl_current;

// Owners and keys in the table of objects have the top bit set, so that they differ from any address.
static inline uint64_t gl_group_owner(uint32_t share_group) {
    return UINT64_C(1) << 63 | (uint64_t)share_group << 36;
}

static inline uint64_t gl_context_owner(uint32_t context) {
    return gl_group_owner(context) | 1;
}

// The rest are used outside hook_enter and hook_leave.

// contexts.c
struct gl_window_system {
    const char *name;
    void *(*look_up)(const char *function); // the unhooked GetProcAddress
};
void gl_context_created(void *display, void *context, void *shared_with);
void gl_context_destroyed(void *context);
void gl_display_closed(void *display);
void gl_context_made_current(const struct gl_window_system *system, void *display, void *handle); // NULL for none

// frames.c
void gl_count_frame(void);

// linking.c
// Whether both are stubs of libglvnd, all of which call the current context's function.
bool gl_is_same_dispatch(void *first, void *second);
// Points the gl* imports of modules loaded since the last call at the hooks.
void gl_patch_imports(void);

// formats.c
int64_t gl_image_bytes(unsigned format, int width, int height, int depth); // 0 for sizes that no driver accepts
