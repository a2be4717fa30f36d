#include "probe/thread/interpreter.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "base/strings.h"
#include "probe/symbols/elf.h"
#include "python/code.h"
#include "python/threads.h"

enum { LARGEST_MAPS = 4 << 20, KEPT_FILES = 16 };

// A file's symbols, as distances from the start of its first mapping; 0 for those that it lacks.
struct exports {
    uint64_t file; // a hash of its device, inode and path
    uint64_t offsets[PYTHON_SYMBOL_COUNT];
};

static uint64_t first_address(Elf *elf) {
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++)
        if (header.p_type == PT_LOAD) return header.p_vaddr - header.p_offset;
    return 0;
}

static void read_exports(const char *path, struct exports *exports) {
    struct elf_file *file = elf_file_open(path);
    if (!file) return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM) continue;
        Elf_Data *table = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 0; table && gelf_getsym(table, i, &symbol); i++) {
            const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
            if (symbol.st_shndx == SHN_UNDEF || !text_has(name, "Py")) continue;
            for (int wanted = 0; wanted < PYTHON_SYMBOL_COUNT; wanted++)
                if (text_is(name, PYTHON_SYMBOL_NAMES[wanted]))
                    exports->offsets[wanted] = symbol.st_value - first_address(file->elf);
        }
    }
    elf_file_close(file);
}

// A job's processes nearly all run the same few files.
static const struct exports *exports_of(uint64_t file, const char *path) {
    static struct exports kept[KEPT_FILES];
    static size_t next;
    for (size_t i = 0; i < KEPT_FILES; i++)
        if (kept[i].file == file) return &kept[i];
    struct exports *exports = &kept[next++ % KEPT_FILES];
    *exports = (struct exports){.file = file};
    read_exports(path, exports);
    return exports;
}

// A line of the maps: "start-end permissions offset device inode path".
static void add_mapping(int pid, const char *line, const char *executable, uint64_t *symbols) {
    const char *path = strchr(line, '/'), *offset = strchr(line, ' ');
    if (!path || !offset || !(offset = strchr(offset + 1, ' ')) || strtoull(offset, NULL, 16) != 0) return;
    bool is_executable = text_is(path, executable);
    if (!is_executable && !text_starts(path_name(path), "libpython")) return;
    // Through /proc, so that it is found inside a container, and an executable even after it was deleted.
    char *reachable = is_executable ? xprintf("/proc/%d/exe", pid) : xprintf("/proc/%d/root%s", pid, path);
    const struct exports *exports = exports_of(hash_text(0, offset), reachable);
    free(reachable);
    // An executable's copy of a library's variable is the one in use.
    for (int i = 0; i < PYTHON_SYMBOL_COUNT; i++)
        if (exports->offsets[i] && (is_executable || !symbols[i]))
            symbols[i] = strtoull(line, NULL, 16) + exports->offsets[i];
}

enum interpreter_state interpreter_find(struct remote *remote, struct python_layout *layout) {
    char link[64], executable[PATH_MAX] = {0};
    snprintf(link, sizeof link, "/proc/%d/exe", remote->pid);
    struct buffer maps = {0};
    uint64_t symbols[PYTHON_SYMBOL_COUNT] = {0};
    if (readlink(link, executable, sizeof executable - 1) > 0 &&
        file_read(&maps, LARGEST_MAPS, "/proc/%d/maps", remote->pid) && maps.length) {
        char *rest;
        for (char *line = strtok_r(maps.data, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
            add_mapping(remote->pid, line, executable, symbols);
    }
    buffer_free(&maps);
    if (!symbols[PYTHON_SYMBOL_PyGILState_GetThisThreadState]) return INTERPRETER_ABSENT;
    return python_layout_find(remote_as_python(remote), symbols, layout) ? INTERPRETER_KNOWN : INTERPRETER_UNKNOWN;
}

static int thread_id_of(const struct python_layout *layout, struct remote *remote, uint64_t state) {
    struct python_memory memory = remote_as_python(remote);
    int kept = layout->at.thread_native_id ? python_int(memory, state + layout->at.thread_native_id) : 0;
    int actual = python_thread_id(layout, memory, state);
    return actual == kept || thread_exists((struct thread_id){remote->pid, actual}) ? actual : kept;
}

size_t interpreter_threads(const struct python_layout *layout, struct remote *remote, struct python_thread *threads,
                           size_t capacity) {
    size_t count = 0;
    struct python_thread_cursor cursor = {0};
    for (uint64_t state; (state = python_next_thread(layout, remote_as_python(remote), &cursor));) {
        int tid = thread_id_of(layout, remote, state);
        // Where not all fit, the last, which is the main one, must.
        if (tid > 0) threads[count < capacity ? count++ : capacity - 1] = (struct python_thread){tid, state};
    }
    return count;
}

bool interpreter_is_collecting(const struct python_layout *layout, struct python_memory memory) {
    const struct python_offsets *at = &layout->at;
    uint64_t interpreter =
        at->interpreter_collector ? python_word(memory, layout->runtime + at->runtime_interpreters) : 0;
    return interpreter && python_int(memory, interpreter + at->interpreter_collector + at->collector_is_running) == 1;
}

size_t interpreter_frames(const struct python_layout *layout, struct python_memory memory, uint64_t thread_state,
                          struct running_frame *frames, size_t capacity) {
    size_t count = 0;
    uint64_t address = python_first_frame(layout, memory, thread_state);
    for (size_t seen = 0; address && count < capacity && seen < 2 * capacity + PYTHON_MOST_SKIPPED_FRAMES; seen++) {
        if (python_read_frame(layout, memory, address, &frames[count].frame)) frames[count++].address = address;
        address = python_word(memory, address + layout->at.frame_previous);
    }
    return count;
}

bool interpreter_describe(const struct python_layout *layout, struct python_memory memory, struct python_frame frame,
                          struct python_place *place) {
    uint64_t file = python_word(memory, frame.code + layout->at.code_file);
    uint64_t name = python_word(memory, frame.code + layout->at.code_name);
    place->line = python_frame_line(layout, memory, frame);
    return python_text(layout, memory, file, place->file, sizeof place->file) &&
           python_text(layout, memory, name, place->function, sizeof place->function);
}
