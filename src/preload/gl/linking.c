// Reaches programs that link to gl* functions, by changing the addresses that the loader has filled in for them. Only a
// real import of a real OpenGL library's function is touched, whatever else in the process has that name.
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "preload/core/imports.h"
#include "preload/gl/gl.h"

enum { MAX_IMPORTERS = 256 };

struct importers {
    size_t count;
    char paths[MAX_IMPORTERS][PATH_MAX];
};

static bool is_gl_library(const char *name) {
    return !strcmp(name, "libGL.so.1") || !strcmp(name, "libOpenGL.so.0") || !strcmp(name, "libGLESv2.so.2");
}

static bool is_dispatcher(const char *name) {
    return !strcmp(name, "libGLdispatch.so.0");
}

static bool is_glvnd_library(const char *name) {
    return is_gl_library(name) || !strcmp(name, "libEGL.so.1") || !strcmp(name, "libGLX.so.0");
}

static bool names(const struct link_map *module, int tag, bool (*test)(const char *)) {
    return module && module_names(module->l_ld, module->l_addr, tag, test);
}

static bool is_glvnd_stub(void *address) {
    const struct link_map *module = module_at(address);
    return names(module, DT_SONAME, is_dispatcher) ||
           (names(module, DT_SONAME, is_glvnd_library) && names(module, DT_NEEDED, is_dispatcher));
}

bool gl_is_same_dispatch(void *first, void *second) {
    return is_glvnd_stub(first) && is_glvnd_stub(second);
}

static void *choose_hook(const struct import *import, void *handle) {
    if (import->symbol->st_shndx != SHN_UNDEF || strncmp(import->name, "gl", 2) != 0 || !is_hooked_name(import->name))
        return import->target;
    void *target = import->target;
    if (import->is_call && module_at(target) == import->module) {
        target = real_dlsym(RTLD_DEFAULT, import->name);
        if (!target) target = real_dlsym(handle, import->name);
    }
    if (!names(module_at(target), DT_SONAME, is_gl_library)) return import->target;
    return hook_wrap(import->name, target);
}

static void patch(const char *path) {
    // This waits for a thread that is still loading the module, and keeps it loaded meanwhile.
    void *handle = dlopen(*path ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *module = NULL;
    if (!handle) return;
    if (!dlinfo(handle, RTLD_DI_LINKMAP, (void *)&module)) imports_rewrite(module, choose_hook, handle);
    dlclose(handle);
}

// Runs under a lock of the loader's, so it only takes notes.
static int note_importer(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    struct importers *importers = context;
    const ElfW(Dyn) *dynamic = NULL;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
        if (segment->p_type == PT_DYNAMIC) dynamic = (const ElfW(Dyn) *)(module->dlpi_addr + segment->p_vaddr);
    size_t length = strlen(module->dlpi_name);
    if (length >= PATH_MAX || !module_names(dynamic, module->dlpi_addr, DT_NEEDED, is_gl_library)) return 0;
    memcpy(importers->paths[importers->count], module->dlpi_name, length + 1);
    return ++importers->count == MAX_IMPORTERS;
}

static int read_load_count(struct dl_phdr_info *module, size_t size, void *count) {
    (void)size;
    *(unsigned long long *)count = module->dlpi_adds;
    return 1;
}

void gl_patch_imports(void) {
    static _Atomic unsigned long long patched_loads;
    static atomic_flag is_busy = ATOMIC_FLAG_INIT;
    unsigned long long loads = 0;
    if (!session_slot()) return;
    dl_iterate_phdr(read_load_count, &loads);
    if (loads == atomic_load(&patched_loads) || atomic_flag_test_and_set(&is_busy)) return;
    int saved_errno = errno;
    struct importers *importers = pages_map(sizeof *importers);
    if (importers) {
        dl_iterate_phdr(note_importer, importers);
        for (size_t i = 0; i < importers->count; i++) patch(importers->paths[i]);
        if (importers->count) dlerror(); // a look-up that failed here is none of the job's business
        pages_unmap(importers, sizeof *importers);
    }
    atomic_store(&patched_loads, loads);
    atomic_flag_clear(&is_busy);
    errno = saved_errno;
}
