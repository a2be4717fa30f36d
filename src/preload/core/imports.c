#include "preload/core/imports.h"

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static uintptr_t dynamic_value(const ElfW(Dyn) * entry, int tag) {
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

// The loader has added the base to these, except in a read-only dynamic section.
static const void *dynamic_table(const ElfW(Dyn) * dynamic, uintptr_t base, int tag) {
    uintptr_t address = dynamic_value(dynamic, tag);
    return (const void *)(address && address < base ? address + base : address);
}

const struct link_map *module_at(const void *address) {
    Dl_info symbol;
    struct link_map *module = NULL;
    return dladdr1(address, &symbol, (void **)&module, RTLD_DL_LINKMAP) ? module : NULL;
}

bool module_names(const ElfW(Dyn) * dynamic, ElfW(Addr) base, int tag, bool (*test)(const char *name)) {
    const char *strings = dynamic_table(dynamic, base, DT_STRTAB);
    for (; dynamic && strings && dynamic->d_tag != DT_NULL; dynamic++)
        if (dynamic->d_tag == tag && test(strings + dynamic->d_un.d_val)) return true;
    return false;
}

// Pages that the loader has made read-only after relocating them are opened for a moment, by one thread at a time.
static void overwrite(const struct link_map *module, void **slot, void *value) {
    static bool is_busy;
    Dl_info library;
    if (!dladdr(module->l_ld, &library) || memcmp(library.dli_fbase, ELFMAG, SELFMAG) != 0) return;
    const ElfW(Ehdr) *header = library.dli_fbase;
    const uintptr_t page_bytes = (uintptr_t)getpagesize(), page = (uintptr_t)slot & -page_bytes;
    if (header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) > page_bytes) return;
    const ElfW(Phdr) *segments = (const void *)((const char *)header + header->e_phoff);
    bool is_data = false, is_protected = false;
    for (const ElfW(Phdr) *segment = segments; segment < segments + header->e_phnum; segment++) {
        uintptr_t start = module->l_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && (uintptr_t)slot >= start && (uintptr_t)slot < end)
            is_data = segment->p_flags == (PF_R | PF_W);
        if (segment->p_type == PT_GNU_RELRO) is_protected = page >= (start & -page_bytes) && page < (end & -page_bytes);
    }
    if (!is_data || __atomic_test_and_set(&is_busy, __ATOMIC_ACQUIRE)) return;
    if (!is_protected || !mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE))
        __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    if (is_protected) mprotect((void *)page, page_bytes, PROT_READ);
    __atomic_clear(&is_busy, __ATOMIC_RELEASE);
}

void imports_rewrite(const struct link_map *module, void *(*choose)(const struct import *import, void *context),
                     void *context) {
    const ElfW(Sym) *symbols = dynamic_table(module->l_ld, module->l_addr, DT_SYMTAB);
    const char *strings = dynamic_table(module->l_ld, module->l_addr, DT_STRTAB);
    for (int is_call = 0; symbols && strings && is_call <= 1; is_call++) {
        const ElfW(Rela) *entries = dynamic_table(module->l_ld, module->l_addr, is_call ? DT_JMPREL : DT_RELA);
        size_t count = entries ? dynamic_value(module->l_ld, is_call ? DT_PLTRELSZ : DT_RELASZ) / sizeof *entries : 0;
        // The first entries, which are most of them, name no symbol.
        for (size_t i = is_call ? 0 : dynamic_value(module->l_ld, DT_RELACOUNT); i < count; i++) {
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entries[i].r_info)];
            void **slot = (void **)(module->l_addr + entries[i].r_offset);
            if (symbol == symbols || entries[i].r_addend || (uintptr_t)slot % sizeof *slot) continue;
            struct import import = {module, symbol, strings + symbol->st_name, *slot, is_call};
            void *target = choose(&import, context);
            if (target != import.target) overwrite(module, slot, target);
        }
    }
}
