// The loader: look-ups that depend on their caller, and names that gpuwhy uses too.
#include <link.h>

#include "hazard.h"

static void print_call(void *library, const char *name) {
    assert(library);
    printf("%s: %d\n", name, ((int (*)(void))dlsym(library, name))());
}

SCENARIO(dlopen_keeps_runpath) {
    print_call(dlopen("./libplugin.so", RTLD_NOW), "finds_library_by_runpath");
}

SCENARIO(dlsym_keeps_its_caller) {
    print_call(dlopen("./libplugin.so", RTLD_NOW), "finds_own_symbol");
    print_call(dlopen("./libplugin.so", RTLD_NOW), "finds_nothing_after_itself");
}

SCENARIO(deepbind_bypasses_hooks) {
    void *(*swap_block)(void *) = dlsym(dlopen("./libplugin.so", RTLD_NOW | RTLD_DEEPBIND), "swap_block");
    for (int i = 0; i < 200; i++) free(swap_block(malloc(4 << 20)));
}

SCENARIO(dlclose_unloads) {
    void *library = dlopen("./libplugin.so", RTLD_NOW);
    print_call(library, "finds_library_by_runpath");
    dlclose(library);
    printf("still loaded: %d\n", dlopen("./libplugin.so", RTLD_NOW | RTLD_NOLOAD) != NULL);
}

// The program is linked with -rdynamic, so these would replace the library's own if it let them.
#define TRAP(name)    \
    void name(void) { \
        abort();      \
    }
TRAP(hook_enter)
TRAP(session_start)
TRAP(object_add)
TRAP(report_event)
TRAP(site_here)
TRAP(real_dlsym)
TRAP(_Unwind_Backtrace)

SCENARIO(job_has_the_librarys_names) {
    use_everything();
}

static void *load_and_unload(void *unused) {
    for (int i = 0; i < 150; i++) dlclose(dlopen("./libplugin.so", RTLD_NOW));
    return unused;
}

static int allocate_under_the_loaders_lock(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size, (void)unused;
    use_heap();
    return 0;
}

SCENARIO(loader_lock_against_ours) {
    pthread_t user = start_thread(churn_until_stopped, "gpu"), loader = start_thread(load_and_unload, NULL);
    for (int i = 0; i < 100; i++) dl_iterate_phdr(allocate_under_the_loaders_lock, NULL);
    pthread_join(loader, NULL);
    stopping = true;
    pthread_join(user, NULL);
}
