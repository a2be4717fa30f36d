// It reads /proc/PID/mem. process_vm_readv pins pages, which gives a forked process its own copy of each.
#include "probe/heap/pages.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/map.h"
#include "base/strings.h"

enum { PAGE_BYTES = 4096, KEPT_PAGES = 8192, LARGEST_MAPS = 32 << 20 };
static const uint64_t UNREADABLE = 1ULL << 63;

struct region {
    uint64_t start, end, inode;
    enum page_use use;
};

typedef LIST(struct region) region_list;

struct pages {
    int descriptor, page_map;
    struct python_memory source;
    region_list regions, extensions; // in order: those that are not read, and the code of extensions
    uint64_t numbers[KEPT_PAGES];    // 0 for none
    unsigned char bytes[KEPT_PAGES][PAGE_BYTES];
};

static bool read_descriptor(void *context, uint64_t address, void *bytes, size_t length) {
    return pread(((struct pages *)context)->descriptor, bytes, length, (off_t)address) == (ssize_t)length;
}

// A line of the maps: "start-end permissions offset device inode path".
static void add_region(struct pages *pages, char *line, struct map *programs) {
    struct region region = {.start = strtoull(line, &line, 16)};
    region.end = strtoull(line + (*line != 0), &line, 16);
    const char *permissions = line + (*line != 0), *path = strchr(line, '/');
    for (int field = 0; field < 3 && line; field++) line = *line ? strchr(line + 1, ' ') : NULL;
    if (!line) return;
    region.inode = strtoull(line, NULL, 10);
    if (permissions[2] == 'x' && region.inode) map_set(programs, region.inode, 1);
    if (permissions[2] == 'x' && text_has(path_name(path), ".so") && !text_has(path, "/lib-dynload/") &&
        !text_starts(path_name(path), "libpython"))
        *LIST_PUSH(&pages->extensions) = region;
    if (permissions[3] == 's' && (text_starts(path, "/dev/shm/") || text_starts(path, "/memfd:")))
        region.use = text_ends(path, " (deleted)") ? PAGE_SHARED_UNLINKED : PAGE_SHARED;
    else if (permissions[0] != 'r' || text_starts(path, "/dev/") || text_starts(path, "/SYSV"))
        region.use = PAGE_OTHER;
    else if (path)
        region.use = PAGE_FILE;
    if (region.use) *LIST_PUSH(&pages->regions) = region;
}

static void read_regions(struct pages *pages, int pid) {
    struct buffer maps = {0};
    struct map programs = {0};
    file_read(&maps, LARGEST_MAPS, "/proc/%d/maps", pid);
    for (char *rest = maps.data, *line; (line = strsep(&rest, "\n"));) add_region(pages, line, &programs);
    size_t kept = 0;
    for (size_t i = 0; i < pages->regions.count; i++) {
        struct region region = pages->regions.items[i];
        if (region.use != PAGE_FILE || !map_get(&programs, region.inode)) pages->regions.items[kept++] = region;
    }
    pages->regions.count = kept;
    map_free(&programs);
    buffer_free(&maps);
}

struct pages *pages_over(struct python_memory source) {
    struct pages *pages = xcalloc(1, sizeof *pages);
    pages->descriptor = pages->page_map = -1;
    pages->source = source;
    return pages;
}

struct pages *pages_open(int pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return NULL;
    struct pages *pages = pages_over((struct python_memory){read_descriptor, NULL});
    pages->source.context = pages;
    pages->descriptor = descriptor;
    snprintf(path, sizeof path, "/proc/%d/pagemap", pid);
    pages->page_map = open(path, O_RDONLY | O_CLOEXEC);
    read_regions(pages, pid);
    return pages;
}

void pages_close(struct pages *pages) {
    if (!pages) return;
    if (pages->descriptor >= 0) close(pages->descriptor);
    if (pages->page_map >= 0) close(pages->page_map);
    free(pages->regions.items);
    free(pages->extensions.items);
    free(pages);
}

static const struct region *region_at(const region_list *regions, uint64_t address) {
    size_t low = 0, high = regions->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct region *region = &regions->items[middle];
        if (address >= region->start && address < region->end) return region;
        if (address < region->start)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

double pages_written_share(const struct pages *pages, uint64_t address, double bytes) {
    enum { LEAST_BYTES = 128 << 10, BYTES_A_LOOK = 1 << 20, MOST_LOOKS = 64, PRESENT_OR_SWAPPED = 62 };
    if (bytes < LEAST_BYTES || pages->page_map < 0) return 1;
    size_t looks = bytes < (double)MOST_LOOKS * BYTES_A_LOOK ? 1 + (size_t)bytes / BYTES_A_LOOK : MOST_LOOKS,
           written = 0;
    for (size_t i = 0; i < looks; i++) {
        uint64_t entry,
            page = (address + (uint64_t)(bytes * ((double)i + 0.5) / (double)looks)) / (uint64_t)getpagesize();
        written += pread(pages->page_map, &entry, sizeof entry, (off_t)(page * sizeof entry)) != sizeof entry ||
                   entry >> PRESENT_OR_SWAPPED;
    }
    return (double)written / (double)looks;
}

bool pages_is_extension(const struct pages *pages, uint64_t code) {
    return region_at(&pages->extensions, code) != NULL;
}

enum page_use pages_use(const struct pages *pages, uint64_t address) {
    const struct region *region = region_at(&pages->regions, address);
    return region ? region->use : PAGE_PRIVATE;
}

uint64_t pages_shared_inode(const struct pages *pages, uint64_t address) {
    const struct region *region = region_at(&pages->regions, address);
    return region && (region->use == PAGE_SHARED || region->use == PAGE_SHARED_UNLINKED) ? region->inode : 0;
}

static const unsigned char *page_at(struct pages *pages, uint64_t address) {
    uint64_t number = address / PAGE_BYTES;
    size_t place = number % KEPT_PAGES;
    if (pages->numbers[place] == number) return number ? pages->bytes[place] : NULL;
    if (!number || address >> 48 || pages->numbers[place] == (number | UNREADABLE) || pages_use(pages, address))
        return NULL;
    bool is_read = pages->source.read(pages->source.context, number * PAGE_BYTES, pages->bytes[place], PAGE_BYTES);
    pages->numbers[place] = is_read ? number : number | UNREADABLE;
    return is_read ? pages->bytes[place] : NULL;
}

bool pages_read(struct pages *pages, uint64_t address, void *bytes, size_t length) {
    for (size_t done = 0, part; done < length; done += part) {
        const unsigned char *page = page_at(pages, address + done);
        if (!page) return false;
        size_t within = (address + done) % PAGE_BYTES;
        part = length - done < PAGE_BYTES - within ? length - done : PAGE_BYTES - within;
        memcpy((char *)bytes + done, page + within, part);
    }
    return true;
}

uint64_t pages_word(struct pages *pages, uint64_t address) {
    uint64_t word = 0, number = address / PAGE_BYTES;
    if (address % sizeof word || !number) return 0;
    const unsigned char *page =
        pages->numbers[number % KEPT_PAGES] == number ? pages->bytes[number % KEPT_PAGES] : page_at(pages, address);
    if (page) memcpy(&word, page + address % PAGE_BYTES, sizeof word);
    return word;
}

void pages_text(struct pages *pages, uint64_t address, char *text, size_t capacity) {
    size_t length = 0;
    while (length + 1 < capacity && pages_read(pages, address + length, &text[length], 1) && text[length]) length++;
    text[length] = '\0';
}

static bool read_for_python(void *pages, uint64_t address, void *bytes, size_t length) {
    return pages_read(pages, address, bytes, length);
}

struct python_memory pages_as_python(struct pages *pages) {
    return (struct python_memory){read_for_python, pages};
}

void pages_forget(struct pages *pages, uint64_t address, size_t length) {
    uint64_t first = address / PAGE_BYTES, count = (address % PAGE_BYTES + length) / PAGE_BYTES + 1;
    for (uint64_t number = first; number < first + count && number < first + KEPT_PAGES; number++)
        if ((pages->numbers[number % KEPT_PAGES] & ~UNREADABLE) == number) pages->numbers[number % KEPT_PAGES] = 0;
}

void pages_forget_all(struct pages *pages) {
    memset(pages->numbers, 0, sizeof pages->numbers);
}
