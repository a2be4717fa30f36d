#include "preload/core/hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "preload/core/imports.h"
#include "preload/core/modules.h"

enum { MAX_LIBRARIES = sizeof((struct hook_family){0}.libraries) / sizeof(char *) };

extern struct hook *const first_hook[] __asm__("__start_gpuwhy_hooks") __attribute__((visibility("hidden")));
extern struct hook *const end_of_hooks[] __asm__("__stop_gpuwhy_hooks") __attribute__((visibility("hidden")));

static struct hook *hook_named(const char *name) {
    for (struct hook *const *hook = first_hook; hook < end_of_hooks; hook++)
        if ((*hook)->name[0] == name[0] && strcmp((*hook)->name, name) == 0) return *hook;
    return NULL;
}

bool is_hooked_name(const char *name) {
    return name && hook_named(name);
}

// Our own failed look-ups must not show in the job's dlerror().
static void *symbol_in(void *handle, const char *name) {
    void *symbol = handle ? real_dlsym(handle, name) : NULL;
    if (!symbol) dlerror();
    return symbol;
}

void *family_symbol(const struct hook_family *family, const char *name) {
    int saved_errno = errno;
    void *symbol = symbol_in(RTLD_NEXT, name);
    for (size_t i = 0; !symbol && i < MAX_LIBRARIES && family->libraries[i]; i++)
        symbol = symbol_in(dlopen(family->libraries[i], RTLD_LAZY | RTLD_NOLOAD), name);
    errno = saved_errno;
    return symbol;
}

// Keeps the function's library loaded from now on, as the hook remembers its address.
static void *adopt(struct hook *hook, void *real) {
    if (!real || real == hook->replacement) return NULL;
    session_start();
    int saved_errno = errno;
    Dl_info library;
    if (dladdr(real, &library) && !dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD)) dlerror();
    errno = saved_errno;
    void *earlier = NULL;
    return atomic_compare_exchange_strong(&hook->real, &earlier, real) ? real : earlier;
}

struct module_search {
    size_t to_skip;
    char *path;
};

static int copy_module_path(struct dl_phdr_info *module, size_t size, void *argument) {
    (void)size;
    struct module_search *search = argument;
    if (search->to_skip--) return 0;
    *(char *)mempcpy(search->path, module->dlpi_name, strnlen(module->dlpi_name, PATH_MAX - 1)) = '\0';
    return 1;
}

// A linked call that reaches a hook was meant for some definition, if not the family's: a renamed copy of its library,
// or the caller's own stub.
static void *any_definition(const struct hook *hook) {
    int saved_errno = errno;
    void *symbol = NULL;
    bool has_family = false;
    for (size_t i = 0; i < MAX_LIBRARIES && hook->family->libraries[i]; i++)
        has_family |= dlopen(hook->family->libraries[i], RTLD_LAZY | RTLD_NOLOAD) != NULL;
    char *path = has_family ? NULL : pages_map(PATH_MAX);
    for (size_t i = 1; path && !symbol && dl_iterate_phdr(copy_module_path, &(struct module_search){i, path}); i++) {
        void *handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
        symbol = symbol_in(handle, hook->name);
        if (handle) dlclose(handle);
    }
    pages_unmap(path, PATH_MAX);
    dlerror();
    errno = saved_errno;
    return symbol;
}

void *hook_resolve(struct hook *hook) {
    void *real = family_symbol(hook->family, hook->name);
    return adopt(hook, real || !hook->is_exported ? real : any_definition(hook));
}

static bool is_in_family(const struct hook_family *family, void *address) {
    const struct link_map *module = module_at(address);
    const char *slash = module ? strrchr(module->l_name, '/') : NULL;
    for (size_t i = 0; slash && i < MAX_LIBRARIES && family->libraries[i]; i++)
        if (strcmp(slash + 1, family->libraries[i]) == 0) return true;
    return false;
}

void *hook_wrap(const char *name, void *real) {
    struct hook *hook = name && real ? hook_named(name) : NULL;
    if (!hook || real == hook->replacement) return real;
    void *known = hook->real;
    // An exported hook also serves linked calls, which must reach the next definition (it may be another interposer's)
    // and never a look-alike that somebody happened to look up first.
    if (!known && hook->is_exported) known = adopt(hook, family_symbol(hook->family, name));
    if (!known && (!hook->is_exported || is_in_family(hook->family, real))) known = adopt(hook, real);
    if (!known) return real;
    bool same = known == real || (hook->family->is_equivalent && hook->family->is_equivalent(known, real));
    return same ? hook->replacement : real;
}

void *hook_wrap_version(const struct hook_family *family, const char *base_name, void *real) {
    if (!base_name || !real) return real;
    size_t length = strlen(base_name);
    for (struct hook *const *entry = first_hook; entry < end_of_hooks; entry++) {
        struct hook *hook = *entry;
        // The name may be that of a call that was renamed for a later version, as cuGraphInstantiateWithFlags was.
        if (hook->family == family && strncmp(hook->name, base_name, length) == 0 && hook_real(hook) == real)
            return hook->replacement;
    }
    return real;
}

static void *choose_variable(const struct import *import, void *found_any) {
    if (!is_own_code((uintptr_t)import->target) || import->symbol->st_shndx == SHN_UNDEF ||
        ELF64_ST_TYPE(import->symbol->st_info) != STT_OBJECT)
        return import->target;
    *(bool *)found_any = true;
    return (void *)(import->module->l_addr + import->symbol->st_value);
}

void hooks_release_variables(const struct link_map *module) {
    enum { REMEMBERED = 61 };
    static const void *_Atomic done[REMEMBERED];
    const void *_Atomic *entry = &done[(uintptr_t)module % REMEMBERED];
    if (!module || *entry == module->l_ld) return;
    int saved_errno = errno;
    bool found_any = false;
    imports_rewrite(module, choose_variable, &found_any);
    if (found_any) dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD); // loaded anew, it would be taken for done
    *entry = module->l_ld;
    errno = saved_errno;
}
