// The job's dlsym. Only the names of hooks are touched; for any other the real function runs as if called directly.
#include <dlfcn.h>
#include <errno.h>

#include "preload/core/arch.h"
#include "preload/core/dlopen.h"
#include "preload/core/hooks.h"
#include "preload/core/imports.h"
#include "preload/core/python_stack.h"
#include "preload/host/heap.h"

typedef void *dlsym_function(void *handle, const char *name);

static dlsym_function *libc_dlsym(void) {
    static dlsym_function *_Atomic found;
    if (!found) found = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC_VERSION);
    return found;
}

void *real_dlsym(void *handle, const char *name) {
    void *volatile symbol = libc_dlsym()(handle, name); // no tail call: RTLD_NEXT must count from this library
    return symbol;
}

// Another preloaded library may wrap dlsym too.
static dlsym_function *next_dlsym(void) {
    static dlsym_function *_Atomic found;
    if (!found) found = (dlsym_function *)real_dlsym(RTLD_NEXT, "dlsym");
    return found;
}

static void *wrapping_dlsym(void *handle, const char *name) {
    // A loader looks a function up before it stores the address in a variable, and is itself looked into before use.
    hooks_release_variables(module_at(__builtin_return_address(0)));
    void *real = next_dlsym()(handle, name);
    int saved_errno = errno;
    void *wrapped = hook_wrap(name, heap_wrap(name, real));
    errno = saved_errno;
    return wrapped;
}

dlsym_function *choose_dlsym(void *handle, const char *name);

__attribute__((used)) dlsym_function *choose_dlsym(void *handle, const char *name) {
    dlopen_notice_lookup();
    python_stack_notice_lookup(handle, name);
    bool is_library = handle != RTLD_NEXT && handle != RTLD_DEFAULT;
    // The C library's handles are link maps. Another interposer's may be anything.
    if (is_library && next_dlsym() == libc_dlsym()) hooks_release_variables(handle);
    if (is_library && name && heap_wraps(name)) return wrapping_dlsym;
    if (handle == RTLD_NEXT || !is_hooked_name(name)) return next_dlsym();
    // What the global scope lacks may still be in the caller's own, which only a direct call searches.
    if (handle == RTLD_DEFAULT && !real_dlsym(RTLD_DEFAULT, name)) return next_dlsym();
    return wrapping_dlsym;
}

TAIL_JUMP_HOOK(dlsym, choose_dlsym);
