#include "preload/hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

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
    const size_t most = sizeof family->libraries / sizeof *family->libraries;
    for (size_t i = 0; !symbol && i < most && family->libraries[i]; i++)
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

void *hook_resolve(struct hook *hook) {
    return adopt(hook, family_symbol(hook->family, hook->name));
}

void *hook_wrap(const char *name, void *real) {
    struct hook *hook = name && real ? hook_named(name) : NULL;
    if (!hook || real == hook->replacement) return real;
    void *known = hook->real;
    // Calls that are linked to the name must reach the next definition, which may be another interposer's.
    if (!known) known = adopt(hook, symbol_in(RTLD_NEXT, name));
    if (!known) known = adopt(hook, real);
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
