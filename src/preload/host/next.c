#include "preload/host/next.h"

#include <errno.h>
#include <link.h>

extern struct next *const listed_first[] __asm__("__start_gpuwhy_next") __attribute__((visibility("hidden")));
extern struct next *const listed_end[] __asm__("__stop_gpuwhy_next") __attribute__((visibility("hidden")));

void *next_address(struct next *next) {
    void *address = atomic_load_explicit(&next->address, memory_order_relaxed);
    if (LIKELY(address)) return address;
    int saved = errno;
    address = real_dlsym(RTLD_NEXT, next->name);
    atomic_store_explicit(&next->address, address, memory_order_relaxed);
    errno = saved;
    return address;
}

void *optional_symbol(void *handle, const char *name) {
    int saved = errno;
    void *address = real_dlsym(handle, name);
    if (!address) dlerror();
    errno = saved;
    return address;
}

__attribute__((constructor)) static void resolve_all(void) {
    for (struct next *const *next = listed_first; next != listed_end; next++)
        if (!next_address(*next)) dlerror();
}

struct search {
    uintptr_t address;
    struct extent found;
};

static int match_module(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    struct extent extent = {UINTPTR_MAX, 0};
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD) continue;
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (start < extent.start) extent.start = start;
        if (start + segment->p_memsz > extent.end) extent.end = start + segment->p_memsz;
    }
    if (!extent_holds(extent, search->address)) return 0;
    search->found = extent;
    return 1;
}

struct extent extent_of_module(const void *address) {
    struct search search = {.address = (uintptr_t)address};
    if (address) dl_iterate_phdr(match_module, &search);
    return search.found;
}
