#include "probe/symbols/elf.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/strings.h"

enum { SYMBOLS_PER_READ = 2048, MOST_FUNCTIONS = 1 << 22, LONGEST_SYMBOL = 4096 };

struct elf_file *elf_file_open(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return NULL;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0) return NULL;
    elf_version(EV_CURRENT);
    struct elf_file *file = xcalloc(1, sizeof *file);
    file->descriptor = descriptor;
    file->bytes = (uint64_t)status.st_size;
    file->elf = elf_begin(descriptor, ELF_C_READ, NULL);
    if (file->elf && gelf_getclass(file->elf) == ELFCLASS64) return file;
    elf_file_close(file);
    return NULL;
}

void elf_file_close(struct elf_file *file) {
    if (!file) return;
    elf_end(file->elf);
    close(file->descriptor);
    free(file->functions.items);
    free(file);
}

bool elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header) {
    size_t names = 0;
    if (elf_getshdrstrndx(file->elf, &names) != 0) return false;
    for (Elf_Scn *section = elf_nextscn(file->elf, NULL); section; section = elf_nextscn(file->elf, section))
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            text_is(elf_strptr(file->elf, names, header->sh_name), name))
            return true;
    return false;
}

bool elf_file_is_build(const struct elf_file *file, const char *build_id) {
    if (!*or_empty(build_id)) return true;
    const void *bytes = NULL;
    ssize_t length = dwelf_elf_gnu_build_id(file->elf, &bytes);
    struct buffer own = {0};
    for (ssize_t i = 0; i < length; i++) buffer_printf(&own, "%02x", ((const unsigned char *)bytes)[i]);
    bool same = text_starts(own.data, build_id); // a very long id may have been cut
    buffer_free(&own);
    return same;
}

static int by_start(const void *left, const void *right) {
    const struct elf_function *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

// Streams the table, and leaves the names on disk: PyTorch's largest library has 500,000 symbols and 60 MB of names.
static void index_functions(struct elf_file *file) {
    GElf_Shdr table, names;
    if (!elf_file_section(file, ".symtab", &table) && !elf_file_section(file, ".dynsym", &table)) return;
    if (!gelf_getshdr(elf_getscn(file->elf, table.sh_link), &names)) return;
    file->names_offset = names.sh_offset;
    Elf64_Sym *symbols = xcalloc(SYMBOLS_PER_READ, sizeof *symbols);
    for (uint64_t done = 0; done < table.sh_size && file->functions.count < MOST_FUNCTIONS;) {
        uint64_t left = table.sh_size - done, room = SYMBOLS_PER_READ * sizeof *symbols;
        ssize_t got = pread(file->descriptor, symbols, left < room ? left : room, (off_t)(table.sh_offset + done));
        if (got < (ssize_t)sizeof *symbols) break;
        size_t count = (size_t)got / sizeof *symbols;
        for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++)
            if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF && symbol->st_size)
                *LIST_PUSH(&file->functions) =
                    (struct elf_function){symbol->st_value, (uint32_t)symbol->st_size, symbol->st_name};
        done += count * sizeof *symbols;
    }
    free(symbols);
    if (file->functions.count)
        qsort(file->functions.items, file->functions.count, sizeof(struct elf_function), by_start);
}

bool elf_file_function(struct elf_file *file, uint64_t address, struct buffer *name) {
    if (!file->indexed) index_functions(file);
    file->indexed = true;
    const struct elf_function *functions = file->functions.items;
    size_t low = 0, high = file->functions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (functions[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    // Of several names for one function, the shortest is the public one: "read", not "__libc_read".
    buffer_clear(name);
    for (size_t i = low; i > 0 && low - i < 8 && functions[i - 1].start == functions[low - 1].start; i--) {
        const struct elf_function *function = &functions[i - 1];
        if (address - function->start >= function->size) continue;
        char text[LONGEST_SYMBOL];
        ssize_t got = pread(file->descriptor, text, sizeof text, (off_t)(file->names_offset + function->name));
        size_t length = got > 0 ? strnlen(text, (size_t)got) : 0;
        if (!length || (name->length && length >= name->length)) continue;
        buffer_clear(name);
        buffer_add(name, text, length);
    }
    return name->length > 0;
}
