// Reaches programs that link to gl* functions, by changing the addresses that the loader has filled in for them. Only a
// real import of a real OpenGL library's function is touched, whatever else in the process has that name.
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/gl/gl.h"

enum { MAX_IMPORTERS = 256 };

struct importer {
    char path[PATH_MAX];
    uintptr_t start, end, read_only_start, read_only_end;
};

struct importers {
    size_t count;
    struct importer items[MAX_IMPORTERS];
};

static uintptr_t dynamic_value(const ElfW(Dyn) * entry, ElfW(Sxword) tag) {
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

// The loader has added the base to these, except in a read-only dynamic section.
static const void *dynamic_table(const ElfW(Dyn) * dynamic, uintptr_t base, ElfW(Sxword) tag) {
    uintptr_t address = dynamic_value(dynamic, tag);
    return (const void *)(address && address < base ? address + base : address);
}

static bool is_gl_library(const char *name) {
    return !strcmp(name, "libGL.so.1") || !strcmp(name, "libOpenGL.so.0") || !strcmp(name, "libGLESv2.so.2");
}

static bool is_dispatcher(const char *name) {
    return !strcmp(name, "libGLdispatch.so.0");
}

static bool is_glvnd_library(const char *name) {
    return is_gl_library(name) || !strcmp(name, "libEGL.so.1") || !strcmp(name, "libGLX.so.0");
}

// Whether the module's own name (DT_SONAME), or that of a library that it needs (DT_NEEDED), passes the test.
static bool names(const ElfW(Dyn) * dynamic, uintptr_t base, ElfW(Sxword) tag, bool (*test)(const char *)) {
    const char *strings = dynamic_table(dynamic, base, DT_STRTAB);
    for (; dynamic && strings && dynamic->d_tag != DT_NULL; dynamic++)
        if (dynamic->d_tag == tag && test(strings + dynamic->d_un.d_val)) return true;
    return false;
}

static bool module_at_names(void *address, ElfW(Sxword) tag, bool (*test)(const char *)) {
    Dl_info symbol;
    struct link_map *module = NULL;
    return dladdr1(address, &symbol, (void **)&module, RTLD_DL_LINKMAP) && module &&
           names(module->l_ld, module->l_addr, tag, test);
}

static bool is_glvnd_stub(void *address) {
    return module_at_names(address, DT_SONAME, is_dispatcher) ||
           (module_at_names(address, DT_SONAME, is_glvnd_library) &&
            module_at_names(address, DT_NEEDED, is_dispatcher));
}

bool gl_is_same_dispatch(void *first, void *second) {
    return is_glvnd_stub(first) && is_glvnd_stub(second);
}

// Pages that the loader has made read-only after relocating them are opened for a moment.
static void overwrite(const struct importer *importer, void **slot, void *value) {
    uintptr_t page_bytes = (uintptr_t)getpagesize(), page = (uintptr_t)slot & -page_bytes;
    bool is_protected =
        page >= (importer->read_only_start & -page_bytes) && page < (importer->read_only_end & -page_bytes);
    if (is_protected && mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE)) return;
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    if (is_protected) mprotect((void *)page, page_bytes, PROT_READ);
}

static void patch_table(const struct importer *importer, void *handle, const struct link_map *module,
                        ElfW(Sxword) table_tag, ElfW(Sxword) size_tag) {
    const ElfW(Rela) *entries = dynamic_table(module->l_ld, module->l_addr, table_tag);
    const ElfW(Sym) *symbols = dynamic_table(module->l_ld, module->l_addr, DT_SYMTAB);
    const char *strings = dynamic_table(module->l_ld, module->l_addr, DT_STRTAB);
    size_t count = entries && symbols ? dynamic_value(module->l_ld, size_tag) / sizeof *entries : 0;
    for (size_t i = 0; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entries[i].r_info)];
        const char *name = strings + symbol->st_name;
        void **slot = (void **)(module->l_addr + entries[i].r_offset);
        if (symbol->st_shndx != SHN_UNDEF || strncmp(name, "gl", 2) != 0 || name[2] < 'A' || name[2] > 'Z' ||
            (uintptr_t)slot % sizeof *slot)
            continue;
        void *target = *slot;
        if (table_tag == DT_JMPREL && (uintptr_t)target >= importer->start && (uintptr_t)target < importer->end) {
            target = real_dlsym(RTLD_DEFAULT, name); // not bound yet
            if (!target) target = real_dlsym(handle, name);
        }
        if (!target || !module_at_names(target, DT_SONAME, is_gl_library)) continue;
        void *replacement = hook_wrap(name, target);
        if (replacement != target) overwrite(importer, slot, replacement);
    }
}

static void patch(const struct importer *importer) {
    // This waits for a thread that is still loading the module, and keeps it loaded meanwhile.
    void *handle = dlopen(importer->path[0] ? importer->path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *module = NULL;
    if (!handle) return;
    if (!dlinfo(handle, RTLD_DI_LINKMAP, (void *)&module) && (uintptr_t)module->l_ld >= importer->start &&
        (uintptr_t)module->l_ld < importer->end && !dynamic_value(module->l_ld, DT_TEXTREL) &&
        !(dynamic_value(module->l_ld, DT_FLAGS) & DF_TEXTREL)) {
        patch_table(importer, handle, module, DT_JMPREL, DT_PLTRELSZ);
        patch_table(importer, handle, module, DT_RELA, DT_RELASZ);
    }
    dlclose(handle);
}

// Runs under a lock of the loader's, so it only takes notes.
static int note_importer(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    struct importers *importers = context;
    struct importer *importer = &importers->items[importers->count];
    const ElfW(Dyn) *dynamic = NULL;
    importer->start = UINTPTR_MAX;
    importer->end = importer->read_only_start = importer->read_only_end = 0;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        uintptr_t start = module->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_DYNAMIC) dynamic = (const ElfW(Dyn) *)start;
        if (segment->p_type == PT_LOAD && start < importer->start) importer->start = start;
        if (segment->p_type == PT_LOAD && end > importer->end) importer->end = end;
        if (segment->p_type != PT_GNU_RELRO) continue;
        importer->read_only_start = start;
        importer->read_only_end = end;
    }
    size_t length = strlen(module->dlpi_name);
    if (length >= PATH_MAX || !names(dynamic, module->dlpi_addr, DT_NEEDED, is_gl_library)) return 0;
    memcpy(importer->path, module->dlpi_name, length + 1);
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
        for (size_t i = 0; i < importers->count; i++) patch(&importers->items[i]);
        if (importers->count) dlerror(); // a look-up that failed here is none of the job's business
        pages_unmap(importers, sizeof *importers);
    }
    atomic_store(&patched_loads, loads);
    atomic_flag_clear(&is_busy);
    errno = saved_errno;
}
