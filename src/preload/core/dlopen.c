// Which GPU library failed to load, and why. dlopen searches by its caller's RUNPATH, so it is reached by a jump and
// its result is never seen. The reason is taken on its way to the job, when the job calls dlerror().
#include "preload/core/dlopen.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "preload/core/arch.h"
#include "preload/core/events.h"
#include "preload/core/hooks.h"
#include "preload/core/sites.h"

enum { MOST_FAILURES = 24, MOST_SEARCHES = 8 };

typedef void *dlopen_function(const char *path, int flags);
typedef char *dlerror_function(void);

static dlopen_function *_Atomic next_dlopen;
static dlerror_function *_Atomic next_dlerror;
static _Atomic int failures, searches;

// This thread's last dlopen, until its next call to the loader.
static THREAD_LOCAL struct {
    bool is_pending;
    uint32_t site;
    char name[43];
} attempt;

// A look-up discards the pending error, so dlerror must be known before the job can have one.
static void find_functions(void) {
    if (next_dlerror && next_dlopen) return;
    int saved_errno = errno;
    next_dlerror = (dlerror_function *)real_dlsym(RTLD_NEXT, "dlerror");
    next_dlopen = (dlopen_function *)real_dlsym(RTLD_NEXT, "dlopen");
    errno = saved_errno;
}

static bool has_any(const char *text, const char *const *parts) {
    for (; *parts; parts++)
        if (strstr(text, *parts)) return true;
    return false;
}

static bool names_gpu_library(const char *text) {
    static const char *const PARTS[] = {
        "libcuda",  "libcudnn",     "libcublas",  "libcufft", "libcurand", "libcusolver", "libcusparse", "libnccl",
        "libnvrtc", "libnvJitLink", "libnvshmem", "libcupti", "libcufile", "_cuda.so",    "cuda_plugin", NULL};
    return has_any(text, PARTS);
}

static bool is_driver(const char *name) {
    return strncmp(name, "libcuda.so", strlen("libcuda.so")) == 0;
}

// Programs set these themselves, just before they load what reads them, where /proc does not show it.
static void report_variables(const char *path) {
    static const char *const READERS[] = {"/jaxlib/", "libcuda.so", "libEGL", "libGL.", "libOSMesa", NULL};
    static const char *const KEYS[] = {"env.variable.CUDA_VISIBLE_DEVICES",  "env.variable.JAX_PLATFORMS",
                                       "env.variable.JAX_PLATFORM_NAME",     "env.variable.MUJOCO_GL",
                                       "env.variable.LIBGL_ALWAYS_SOFTWARE", NULL};
    if (!has_any(path, READERS)) return;
    for (const char *const *key = KEYS; *key; key++) {
        const char *value = getenv(strrchr(*key, '.') + 1);
        if (value) report_fact(*key, value);
    }
}

static void note_attempt(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    size_t length = strnlen(name, sizeof attempt.name - 1);
    memcpy(attempt.name, name, length);
    attempt.name[length] = '\0';
    attempt.site = site_here(SITE_CALL, -1, names_gpu_library(name) ? BOTH_STACKS : PYTHON_STACK);
    attempt.is_pending = true;
    report_variables(path);
    if (is_driver(name) && searches < MOST_SEARCHES && ++searches)
        report_event(
            &(struct event){.kind = "driver-sought", .name = attempt.name, .site = attempt.site, .device = -1});
}

dlopen_function *choose_dlopen(const char *path, int flags);

__attribute__((used)) dlopen_function *choose_dlopen(const char *path, int flags) {
    find_functions();
    attempt.is_pending = false;
    if (path && !(flags & RTLD_NOLOAD) && hook_enter()) {
        note_attempt(path);
        hook_leave();
    }
    return next_dlopen;
}

TAIL_JUMP_HOOK(dlopen, choose_dlopen);

static int is_driver_module(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    return module->dlpi_name && strstr(module->dlpi_name, "libcuda.so");
}

void dlopen_notice_lookup(void) {
    find_functions();
    // The CUDA runtime never calls dlerror, so whether the driver loaded is checked at the look-up that follows.
    if (attempt.is_pending && is_driver(attempt.name) && hook_enter()) {
        if (dl_iterate_phdr(is_driver_module, NULL)) report_fact("env.driver_loaded", "1");
        hook_leave();
    }
    attempt.is_pending = false;
}

// Nothing here may call the loader once it has the message: that would free it.
EXPORT char *dlerror(void) {
    find_functions();
    char *message = next_dlerror();
    bool is_failed_load = message && attempt.is_pending && !strstr(message, "libgpuwhy"); // not a hook's own look-up
    attempt.is_pending = false;
    if (is_failed_load && (names_gpu_library(message) || names_gpu_library(attempt.name)) && hook_enter()) {
        if (++failures <= MOST_FAILURES)
            report_event(&(struct event){
                .kind = "load-failed", .name = attempt.name, .text = message, .site = attempt.site, .device = -1});
        hook_leave();
    }
    return message;
}

static void reset(void) {
    failures = searches = 0;
    attempt.is_pending = false;
}

__attribute__((constructor)) static void start(void) {
    find_functions();
    session_on_fork(reset);
}
