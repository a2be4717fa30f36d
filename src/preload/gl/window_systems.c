// EGL and GLX: where contexts are made, made current and destroyed, and where programs look gl* functions up.
#include "preload/gl/gl.h"

static const struct hook_family egl = {{"libEGL.so.1"}, gl_is_same_dispatch};
static const struct hook_family glx = {{"libGL.so.1", "libGLX.so.0"}, gl_is_same_dispatch};

HOOK(egl, void *, eglGetProcAddress, (const char *name)) {
    void *found = REAL(eglGetProcAddress) ? REAL(eglGetProcAddress)(name) : NULL;
    return found ? hook_wrap(name, found) : NULL;
}

HOOK(egl, void *, eglCreateContext, (void *display, void *config, void *shared_with, const int *attributes)) {
    if (!REAL(eglCreateContext)) return NULL;
    void *context = REAL(eglCreateContext)(display, config, shared_with, attributes);
    gl_context_created(display, context, shared_with);
    return context;
}

HOOK(egl, unsigned, eglDestroyContext, (void *display, void *context)) {
    if (!REAL(eglDestroyContext)) return 0;
    gl_context_destroyed(context);
    return REAL(eglDestroyContext)(display, context);
}

HOOK(egl, unsigned, eglTerminate, (void *display)) {
    if (!REAL(eglTerminate)) return 0;
    gl_display_closed(display);
    return REAL(eglTerminate)(display);
}

HOOK(egl, unsigned, eglMakeCurrent, (void *display, void *draw, void *read, void *context)) {
    unsigned done = REAL(eglMakeCurrent) ? REAL(eglMakeCurrent)(display, draw, read, context) : 0;
    if (done) gl_context_made_current(&(struct gl_window_system){"egl", REAL(eglGetProcAddress)}, display, context);
    return done;
}

HOOK(egl, unsigned, eglSwapBuffers, (void *display, void *surface)) {
    gl_count_frame();
    return REAL(eglSwapBuffers) ? REAL(eglSwapBuffers)(display, surface) : 0;
}

#define GLX_LOOK_UP(function)                                       \
    HOOK(glx, void *, function, (const char *name)) {               \
        void *found = REAL(function) ? REAL(function)(name) : NULL; \
        return found ? hook_wrap(name, found) : NULL;               \
    }
GLX_LOOK_UP(glXGetProcAddress)
GLX_LOOK_UP(glXGetProcAddressARB)

#define GLX_CREATE(kind, function, parameters, ...)                          \
    kind(glx, void *, function, parameters) {                                \
        void *context = REAL(function) ? REAL(function)(__VA_ARGS__) : NULL; \
        gl_context_created(display, context, shared_with);                   \
        return context;                                                      \
    }
GLX_CREATE(HOOK, glXCreateContext, (void *display, void *visual, void *shared_with, int direct), display, visual,
           shared_with, direct)
GLX_CREATE(HOOK, glXCreateNewContext, (void *display, void *config, int type, void *shared_with, int direct), display,
           config, type, shared_with, direct)
GLX_CREATE(LOOKUP_HOOK, glXCreateContextAttribsARB,
           (void *display, void *config, void *shared_with, int direct, const int *attributes), display, config,
           shared_with, direct, attributes)

HOOK(glx, void, glXDestroyContext, (void *display, void *context)) {
    gl_context_destroyed(context);
    if (REAL(glXDestroyContext)) REAL(glXDestroyContext)(display, context);
}

static int glx_made_current(int done, void *display, void *context) {
    if (done) gl_context_made_current(&(struct gl_window_system){"glx", REAL(glXGetProcAddressARB)}, display, context);
    return done;
}

HOOK(glx, int, glXMakeCurrent, (void *display, unsigned long drawable, void *context)) {
    if (!REAL(glXMakeCurrent)) return 0;
    return glx_made_current(REAL(glXMakeCurrent)(display, drawable, context), display, context);
}

HOOK(glx, int, glXMakeContextCurrent, (void *display, unsigned long draw, unsigned long read, void *context)) {
    if (!REAL(glXMakeContextCurrent)) return 0;
    return glx_made_current(REAL(glXMakeContextCurrent)(display, draw, read, context), display, context);
}

HOOK(glx, void, glXSwapBuffers, (void *display, unsigned long drawable)) {
    gl_count_frame();
    if (REAL(glXSwapBuffers)) REAL(glXSwapBuffers)(display, drawable);
}
