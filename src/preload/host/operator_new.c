// C++'s operator new and delete. The C++ runtime's own call malloc, but those of jemalloc and tcmalloc do not.
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/host/heap.h"

// Every form takes a size or a block, and at most two more integers. Passing on unused registers does no harm.
typedef void *new_function(size_t size, size_t second, size_t third);
typedef void delete_function(void *block, size_t second, size_t third);

// X(mangled name, takes an alignment)
#define NEW_FORMS(X)                            \
    X(_Znwm, false)                             \
    X(_Znam, false)                             \
    X(_ZnwmRKSt9nothrow_t, false)               \
    X(_ZnamRKSt9nothrow_t, false)               \
    X(_ZnwmSt11align_val_t, true)               \
    X(_ZnamSt11align_val_t, true)               \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, true) \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, true)

#define DELETE_FORMS(X)                    \
    X(_ZdlPv)                              \
    X(_ZdaPv)                              \
    X(_ZdlPvm)                             \
    X(_ZdaPvm)                             \
    X(_ZdlPvRKSt9nothrow_t)                \
    X(_ZdaPvRKSt9nothrow_t)                \
    X(_ZdlPvSt11align_val_t)               \
    X(_ZdaPvSt11align_val_t)               \
    X(_ZdlPvmSt11align_val_t)              \
    X(_ZdaPvmSt11align_val_t)              \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

static bool bypasses_malloc;

// For C++ code that was loaded, with a runtime outside the global scope, before these names could be withdrawn.
static void *new_without_runtime(const char *name, size_t size, size_t second, size_t third, bool aligned) {
    void *block = aligned ? aligned_alloc(second, size) : malloc(size ? size : 1);
    if (block) return block;
    void *runtime = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    new_function *thrower = runtime ? (new_function *)real_dlsym(runtime, name) : NULL;
    if (thrower) return thrower(size, second, third);
    if (!strstr(name, "nothrow")) abort();
    return NULL;
}

static void delete_without_runtime(void *block, size_t second, size_t third) {
    (void)second, (void)third;
    free(block);
}

__attribute__((noinline)) static void *new_sampled(size_t size, size_t second, size_t third, new_function *real,
                                                   uintptr_t caller) {
    uint64_t weight = countdown_weight(&heap_countdown, size);
    void *block = real(size, second, third);
    if (block) heap_note(block, size, weight, caller);
    return block;
}

static void find_operators(void);

#define X(name, aligned)                                                                                   \
    static void *fallback##name(size_t size, size_t second, size_t third) {                                \
        return new_without_runtime(#name, size, second, third, aligned);                                   \
    }                                                                                                      \
    static new_function first##name, *_Atomic real##name = first##name;                                    \
    static void *first##name(size_t size, size_t second, size_t third) {                                   \
        find_operators();                                                                                  \
        return real##name(size, second, third);                                                            \
    }                                                                                                      \
    EXPORT new_function name;                                                                              \
    void *name(size_t size, size_t second, size_t third) {                                                 \
        new_function *real = atomic_load_explicit(&real##name, memory_order_relaxed);                      \
        if (!bypasses_malloc || countdown_passes(&heap_countdown, size)) return real(size, second, third); \
        return new_sampled(size, second, third, real, CALLER);                                             \
    }
NEW_FORMS(X)
#undef X

#define X(name)                                                                        \
    static delete_function first##name, *_Atomic real##name = first##name;             \
    static void first##name(void *block, size_t second, size_t third) {                \
        find_operators();                                                              \
        real##name(block, second, third);                                              \
    }                                                                                  \
    EXPORT delete_function name;                                                       \
    void name(void *block, size_t second, size_t third) {                              \
        if (bypasses_malloc) heap_forget(block);                                       \
        atomic_load_explicit(&real##name, memory_order_relaxed)(block, second, third); \
    }
DELETE_FORMS(X)
#undef X

static void *next_or(const char *name, void *fallback) {
    void *found = optional_symbol(RTLD_NEXT, name);
    return found ? found : fallback;
}

static void find_operators(void) {
#define X(name, aligned) real##name = (new_function *)next_or(#name, (void *)fallback##name);
    NEW_FORMS(X)
#undef X
#define X(name) real##name = (delete_function *)next_or(#name, (void *)delete_without_runtime);
    DELETE_FORMS(X)
#undef X
}

extern const ElfW(Ehdr) own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static uintptr_t dynamic_address(ElfW(Sxword) tag) {
    uintptr_t base = (uintptr_t)&own_header;
    for (const ElfW(Dyn) *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_ptr < base ? base + entry->d_un.d_ptr : entry->d_un.d_ptr;
    return 0;
}

// A plugin may bring its own operator new, which it would get if the program has none, and which ours would displace.
// So where ours are not needed they leave this library's symbol table: the loader skips a symbol whose value is 0.
static void withdraw_operators(void) {
    uintptr_t base = (uintptr_t)&own_header, table = dynamic_address(DT_SYMTAB), names = dynamic_address(DT_STRTAB);
    const ElfW(Phdr) *segment = (const ElfW(Phdr) *)(base + own_header.e_phoff);
    while (segment->p_type != PT_LOAD) segment++;
    if (!table || names < table || names > base + segment->p_memsz) return;
    int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    if (mprotect((void *)base, names - base, protection | PROT_WRITE)) return;
    // Linkers put the names soon after the symbols; the count is not recorded anywhere simpler.
    uintptr_t end = names, versions = dynamic_address(DT_VERSYM);
    if (versions > table && versions < end) end = versions;
    for (ElfW(Sym) *symbol = (ElfW(Sym) *)table; (uintptr_t)(symbol + 1) <= end; symbol++) {
        if (names + symbol->st_name >= base + segment->p_memsz) break;
        const char *name = (const char *)names + symbol->st_name;
        if (strncmp(name, "_Zn", 3) == 0 || strncmp(name, "_Zd", 3) == 0) symbol->st_value = 0;
    }
    mprotect((void *)base, names - base, protection);
}

__attribute__((constructor)) static void prepare_operators(void) {
    void *next = optional_symbol(RTLD_NEXT, "_Znwm");
    bypasses_malloc = extent_holds(heap_allocator(), (uintptr_t)next);
    if (next) find_operators();
    if (!bypasses_malloc) withdraw_operators();
}
