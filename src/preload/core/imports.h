// Reads and changes the addresses that the loader has filled in for a module. The module must stay loaded meanwhile.
#pragma once
#include <link.h>
#include <stdbool.h>

struct import {
    const struct link_map *module;
    const ElfW(Sym) * symbol;
    const char *name;
    void *target;
    bool is_call; // it may not have been bound yet, and then leads into the module itself
};

// Gives each import the target that `choose` returns for it.
void imports_rewrite(const struct link_map *module, void *(*choose)(const struct import *import, void *context),
                     void *context);

const struct link_map *module_at(const void *address); // NULL if it is in none
// Whether the module's own name (DT_SONAME), or that of a library that it needs (DT_NEEDED), passes the test.
bool module_names(const ElfW(Dyn) * dynamic, ElfW(Addr) base, int tag, bool (*test)(const char *name));
