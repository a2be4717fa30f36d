// OpenGL contexts and their share groups. Textures, buffers and renderbuffers go with the last context of their group,
// and framebuffers with their own context.
#include <string.h>

#include "preload/core/events.h"
#include "preload/core/objects.h"
#include "preload/core/sites.h"
#include "preload/gl/gl.h"
#include "schema/names_gl.h"

enum { MAX_CONTEXTS = 16384, MAX_CONTEXT_ID = (1 << 27) - 1, GL_VENDOR = 0x1F00, GL_RENDERER = 0x1F01 };

THREAD_LOCAL struct gl_current gl_current;

// Under tables_lock.
static struct context {
    void *handle, *display;
    struct gl_current state;
} contexts[MAX_CONTEXTS];
static size_t context_count;
static uint32_t last_id;
static char last_renderer[128];

static void forget_contexts(void) {
    context_count = 0;
    last_renderer[0] = '\0';
    gl_current = (struct gl_current){0};
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(forget_contexts);
}

static struct context *find_locked(const void *handle) {
    for (size_t i = context_count; i-- > 0;)
        if (contexts[i].handle == handle) return &contexts[i];
    return NULL;
}

static struct context *add_locked(void *display, void *handle, const void *shared_with) {
    if (context_count == MAX_CONTEXTS || last_id == MAX_CONTEXT_ID) return NULL;
    const struct context *partner = shared_with ? find_locked(shared_with) : NULL;
    uint32_t id = ++last_id;
    contexts[context_count] = (struct context){handle, display, {id, partner ? partner->state.share_group : id, NULL}};
    return &contexts[context_count++];
}

static void destroy(void *handle) {
    object_remove(SPACE_GL, (uintptr_t)handle, NULL);
    tables_lock();
    struct context *context = find_locked(handle);
    struct gl_current state = context ? context->state : (struct gl_current){0};
    if (context) *context = contexts[--context_count];
    bool is_shared = false;
    for (size_t i = 0; i < context_count; i++) is_shared |= contexts[i].state.share_group == state.share_group;
    tables_unlock();
    if (!context) return;
    objects_remove_owned(gl_context_owner(state.context));
    if (!is_shared) objects_remove_owned(gl_group_owner(state.share_group));
    if (gl_current.context == state.context) gl_current = (struct gl_current){0};
}

void gl_context_created(void *display, void *context, void *shared_with) {
    if (!context || !hook_enter()) return;
    destroy(context); // closing an X display frees its contexts unseen
    uint32_t site = site_here(SITE_GL_CONTEXT, -1, BOTH_STACKS);
    object_add((struct object){.space = SPACE_GL, .key = (uintptr_t)context, .site = site});
    tables_lock();
    add_locked(display, context, shared_with);
    tables_unlock();
    hook_leave();
}

void gl_context_destroyed(void *context) {
    if (!context || !hook_enter()) return;
    destroy(context);
    hook_leave();
}

static void *any_context_of(const void *display) {
    void *handle = NULL;
    tables_lock();
    for (size_t i = context_count; !handle && i-- > 0;)
        if (contexts[i].display == display) handle = contexts[i].handle;
    tables_unlock();
    return handle;
}

void gl_display_closed(void *display) {
    if (!hook_enter()) return;
    for (void *handle; (handle = any_context_of(display));) destroy(handle);
    hook_leave();
}

static void report_renderer(const char *system, const char *renderer, const char *vendor) {
    tables_lock();
    bool is_new = strncmp(last_renderer, renderer, sizeof last_renderer - 1) != 0;
    strncpy(last_renderer, renderer, sizeof last_renderer - 1);
    tables_unlock();
    if (!is_new) return;
    report_fact(FACT_GL_RENDERER, renderer);
    if (vendor) report_fact(FACT_GL_VENDOR, vendor);
    uint32_t site = site_here(SITE_CALL, -1, BOTH_STACKS);
    report_event(
        &(struct event){.kind = EVENT_GL_RENDERER, .name = system, .text = renderer, .site = site, .device = -1});
}

// The two queries are valid in every version of OpenGL and OpenGL ES, so they leave the error state alone.
static void meet(const struct gl_window_system *system, void *handle) {
    const char *(*get_string)(unsigned) = (const char *(*)(unsigned))system->look_up("glGetString");
    const char *renderer = get_string ? get_string(GL_RENDERER) : NULL;
    const char *vendor = get_string ? get_string(GL_VENDOR) : NULL;
    gl_current.get_integer = (void (*)(unsigned, int *))system->look_up("glGetIntegerv");
    if (!hook_enter()) return;
    tables_lock();
    struct context *context = find_locked(handle);
    if (context) context->state.get_integer = gl_current.get_integer;
    tables_unlock();
    if (renderer) report_renderer(system->name, renderer, vendor);
    hook_leave();
}

void gl_context_made_current(const struct gl_window_system *system, void *display, void *handle) {
    gl_current = (struct gl_current){0};
    if (!handle || !hook_enter()) return;
    tables_lock();
    struct context *context = find_locked(handle);
    if (!context) context = add_locked(display, handle, NULL);
    if (context) gl_current = context->state;
    tables_unlock();
    hook_leave();
    if (gl_current.context && !gl_current.get_integer && system->look_up) meet(system, handle);
    gl_patch_imports();
}
