// One executable or library on disk: its build id and its table of functions.
#pragma once
#include <gelf.h>
#include <stdbool.h>

#include "base/alloc.h"
#include "base/buffer.h"

struct elf_function {
    uint64_t start;
    uint32_t size, name; // the name is an offset into the string table
};

struct elf_file {
    int descriptor;
    Elf *elf;
    uint64_t bytes;
    bool indexed;
    LIST(struct elf_function) functions; // by address
    uint64_t names_offset;
};

// NULL unless the path is a regular, 64-bit ELF file. The file is read and not mapped, so it may shrink meanwhile.
struct elf_file *elf_file_open(const char *path);
void elf_file_close(struct elf_file *file);

bool elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
// False only if the file is known to be another build than `build_id`, which is hexadecimal and may be NULL.
bool elf_file_is_build(const struct elf_file *file, const char *build_id);
// The symbol whose extent holds the address. The nearest one below is not good enough: in a stripped library it is an
// unrelated function.
bool elf_file_function(struct elf_file *file, uint64_t address, struct buffer *name);
