#include "probe/gpu/fatbin.h"

#include <unistd.h>

#include "probe/symbols/elf.h"

#define CONTAINER_MAGIC 0xBA55ED50U
enum { KIND_PTX = 1, KIND_MACHINE_CODE = 2, CONTAINER_ALIGNMENT = 8, MOST_READS = 160 };

struct container {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t body_size;
};

struct entry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t payload_size;
    uint32_t unused[3], architecture;
};

struct cursor {
    int descriptor, reads;
    bool found_any;
};

static bool read_at(struct cursor *cursor, uint64_t at, uint64_t end, void *out, size_t size) {
    if (at > end || end - at < size || ++cursor->reads > MOST_READS) return false;
    return pread(cursor->descriptor, out, size, (off_t)at) == (ssize_t)size;
}

static void read_entries(struct cursor *cursor, uint64_t at, uint64_t end, struct architectures *found) {
    struct entry entry;
    while (read_at(cursor, at, end, &entry, sizeof entry)) {
        if (entry.header_size < sizeof entry || entry.payload_size > end - at) return;
        bool *table = entry.kind == KIND_PTX            ? found->ptx
                      : entry.kind == KIND_MACHINE_CODE ? found->machine_code
                                                        : NULL;
        if (table && entry.architecture && entry.architecture <= HIGHEST_ARCHITECTURE)
            cursor->found_any = table[entry.architecture] = true;
        at += entry.header_size + entry.payload_size;
    }
}

bool fatbin_read_section(int descriptor, uint64_t offset, uint64_t size, struct architectures *found) {
    if (offset > INT64_MAX / 2 || size > INT64_MAX / 2) return false;
    struct cursor cursor = {.descriptor = descriptor};
    struct container container;
    for (uint64_t at = offset, end = offset + size; read_at(&cursor, at, end, &container, sizeof container);) {
        if (container.magic != CONTAINER_MAGIC) {
            at += CONTAINER_ALIGNMENT; // padding
            continue;
        }
        at += container.header_size;
        if (container.header_size < sizeof container || at > end || container.body_size > end - at) break;
        read_entries(&cursor, at, at + container.body_size, found);
        at += container.body_size;
    }
    return cursor.found_any;
}

bool fatbin_read_file(const char *path, struct architectures *found) {
    struct elf_file *file = elf_file_open(path);
    GElf_Shdr section;
    bool any = file && elf_file_section(file, ".nv_fatbin", &section) &&
               fatbin_read_section(file->descriptor, section.sh_offset, section.sh_size, found);
    elf_file_close(file);
    return any;
}

void architectures_text(struct buffer *out, const struct architectures *architectures) {
    for (int i = 0; i <= HIGHEST_ARCHITECTURE; i++)
        if (architectures->machine_code[i]) buffer_printf(out, "%ssm_%d", out->length ? " " : "", i);
    for (int i = 0; i <= HIGHEST_ARCHITECTURE; i++)
        if (architectures->ptx[i]) buffer_printf(out, "%scompute_%d", out->length ? " " : "", i);
}
