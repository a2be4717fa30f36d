#include "probe/gpu/fatbin.h"

#include <unistd.h>

#include "base/alloc.h"
#include "probe/symbols/elf.h"

#define CONTAINER_MAGIC 0xBA55ED50U
enum { KIND_PTX = 1, KIND_MACHINE_CODE = 2, CONTAINER_ALIGNMENT = 8, MOST_READS = 160 };
// These flags are what nvcc's fatbinary writes for sm_90a and for sm_100f.
enum { FOR_ONE_GPU = 1 << 20, FOR_ONE_FAMILY = 1 << 21 };
static const char *const SUFFIXES[] = {"", "a", "f"};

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
    uint32_t name[2];
    uint64_t flags;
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
        uint8_t *table = entry.kind == KIND_PTX            ? found->ptx
                         : entry.kind == KIND_MACHINE_CODE ? found->machine_code
                                                           : NULL;
        if (table && entry.architecture && entry.architecture <= HIGHEST_ARCHITECTURE) {
            int suffix = entry.flags & FOR_ONE_GPU ? 1 : entry.flags & FOR_ONE_FAMILY ? 2 : 0;
            table[entry.architecture] |= (uint8_t)(1 << suffix);
            cursor->found_any = true;
        }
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

static void list_table(struct buffer *out, const char *prefix, const uint8_t *table) {
    for (int i = 0; i <= HIGHEST_ARCHITECTURE; i++)
        for (size_t suffix = 0; suffix < COUNT_OF(SUFFIXES); suffix++)
            if (table[i] >> suffix & 1)
                buffer_printf(out, "%s%s_%d%s", out->length ? " " : "", prefix, i, SUFFIXES[suffix]);
}

void architectures_text(struct buffer *out, const struct architectures *architectures) {
    list_table(out, "sm", architectures->machine_code);
    list_table(out, "compute", architectures->ptx);
}
