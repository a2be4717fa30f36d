#include "probe/symbols/dwarf.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <stdlib.h>

#include "base/demangle.h"
#include "base/strings.h"

enum { DEEPEST_NESTING = 128, LARGEST_FILE_TO_COPY = 64 << 20 };

struct extent {
    uint64_t low, high;
    Dwarf_Die die;
    size_t unit;
};
typedef LIST(struct extent) extent_list;

struct unit {
    Dwarf_Die contents; // with -gsplit-dwarf, in another file than the unit's lines
    bool indexed;
    extent_list functions;
};

// libdw's own look-ups need .debug_aranges, which clang omits, and miss lambdas and walk a whole unit each time.
struct debug_info {
    struct elf_file *separate;
    Elf *elf;
    Dwarf *dwarf;
    LIST(struct unit) units;
    extent_list unit_extents;
};

static void add_extents(extent_list *list, Dwarf_Die *die, size_t unit) {
    Dwarf_Addr base = 0, low = 0, high = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &low, &high)) > 0;)
        if (low > 1) *LIST_PUSH(list) = (struct extent){low, high, *die, unit}; // discarded code is left at 0 or 1
}

static struct extent *find_extent(const extent_list *list, uint64_t address) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].low <= address && address < list->items[i].high) return &list->items[i];
    return NULL;
}

static bool has_debug_info(const struct elf_file *file) {
    GElf_Shdr header;
    return elf_file_section(file, ".debug_info", &header) || elf_file_section(file, ".zdebug_info", &header);
}

static struct elf_file *open_separate(const struct elf_file *file, const char *path, const char *build_id) {
    GElf_Word checksum = 0;
    const char *name = dwelf_elf_gnu_debuglink(file->elf, &checksum);
    static const char *const FOLDERS[] = {"", ".debug/"};
    for (size_t i = 0; name && i < COUNT_OF(FOLDERS); i++) {
        char *candidate = xprintf("%.*s%s%s", (int)(path_name(path) - path), path, FOLDERS[i], name);
        struct elf_file *separate = elf_file_open(candidate);
        free(candidate);
        if (separate && has_debug_info(separate) && elf_file_is_build(separate, build_id)) return separate;
        elf_file_close(separate);
    }
    return NULL;
}

struct debug_info *debug_info_open(const struct elf_file *file, const char *path, const char *build_id) {
    struct elf_file *separate = NULL;
    if (!has_debug_info(file)) file = separate = open_separate(file, path, build_id);
    if (!file) return NULL;
    struct debug_info *info = xcalloc(1, sizeof *info);
    info->separate = separate;
    // A copy is safe from the file being overwritten. A huge file is mapped instead, so as not to take the job's
    // memory.
    info->elf = elf_begin(file->descriptor, file->bytes > LARGEST_FILE_TO_COPY ? ELF_C_READ_MMAP : ELF_C_READ, NULL);
    info->dwarf = info->elf ? dwarf_begin_elf(info->elf, DWARF_C_READ, NULL) : NULL;
    Dwarf_CU *cursor = NULL;
    Dwarf_Die die, split;
    uint8_t type = 0;
    while (info->dwarf && dwarf_get_units(info->dwarf, cursor, &cursor, NULL, &type, &die, &split) == 0) {
        if (type != DW_UT_compile && type != DW_UT_skeleton) continue;
        add_extents(&info->unit_extents, &die, info->units.count);
        LIST_PUSH(&info->units)->contents = type == DW_UT_skeleton && split.addr ? split : die;
    }
    return info;
}

void debug_info_close(struct debug_info *info) {
    if (!info) return;
    for (size_t i = 0; i < info->units.count; i++) free(info->units.items[i].functions.items);
    free(info->units.items);
    free(info->unit_extents.items);
    dwarf_end(info->dwarf);
    elf_end(info->elf);
    elf_file_close(info->separate);
    free(info);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST_NESTING
static void index_functions(extent_list *functions, Dwarf_Die *parent, int depth) {
    Dwarf_Die die;
    if (depth > DEEPEST_NESTING || dwarf_child(parent, &die) != 0) return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram) add_extents(functions, &die, 0);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
            tag == DW_TAG_structure_type || tag == DW_TAG_lexical_block)
            index_functions(functions, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

// Moves `scope` to the block or inlined call within it that holds the address.
static bool descend(Dwarf_Die *scope, uint64_t address) {
    Dwarf_Die die;
    if (dwarf_child(scope, &die) != 0) return false;
    do {
        int tag = dwarf_tag(&die);
        bool is_scope = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                        tag == DW_TAG_catch_block;
        if (is_scope && dwarf_haspc(&die, address) > 0) {
            *scope = die;
            return true;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

// The function that holds the address, then the calls inlined in it, outermost first.
static size_t find_calls(struct unit *unit, uint64_t address, Dwarf_Die calls[DEEPEST_NESTING]) {
    if (!unit->indexed) index_functions(&unit->functions, &unit->contents, 0);
    unit->indexed = true;
    const struct extent *function = find_extent(&unit->functions, address);
    if (!function) return 0;
    Dwarf_Die scope = function->die;
    size_t count = 0;
    calls[count++] = scope;
    while (count < DEEPEST_NESTING && descend(&scope, address))
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) calls[count++] = scope;
    return count;
}

static const char *text_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *function_name(struct arena *arena, Dwarf_Die *die) {
    const char *name = text_of(die, DW_AT_linkage_name);
    if (!name) name = text_of(die, DW_AT_MIPS_linkage_name);
    return demangle(arena, name ? name : text_of(die, DW_AT_name));
}

static const char *full_path(struct arena *arena, Dwarf_Die *unit, const char *file) {
    const char *directory = text_of(unit, DW_AT_comp_dir);
    if (!file || *file == '/' || !text_starts(directory, "/")) return arena_strdup(arena, file);
    while (text_starts(file, "./")) file += 2;
    return arena_printf(arena, "%s/%s", directory, file);
}

static struct frame call_site(struct arena *arena, Dwarf_Die *call) {
    struct frame frame = {0};
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0, line = 0;
    Dwarf_Files *files = NULL;
    Dwarf_Die unit;
    size_t count = 0;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) == 0) frame.line = (int)line;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_diecu(call, &unit, NULL, NULL) && dwarf_getsrcfiles(&unit, &files, &count) == 0 && file < count)
        frame.file = full_path(arena, &unit, dwarf_filesrc(files, file, NULL, NULL));
    return frame;
}

size_t debug_info_frames(struct debug_info *info, uint64_t address, struct arena *arena, struct frame *frames,
                         size_t capacity) {
    struct extent *extent = info && capacity ? find_extent(&info->unit_extents, address) : NULL;
    Dwarf_Line *line = extent ? dwarf_getsrc_die(&extent->die, address) : NULL;
    if (!line) return 0;
    frames[0] = (struct frame){.file = full_path(arena, &extent->die, dwarf_linesrc(line, NULL, NULL))};
    dwarf_lineno(line, &frames[0].line);

    Dwarf_Die calls[DEEPEST_NESTING];
    size_t depth = find_calls(&info->units.items[extent->unit], address, calls);
    if (!depth) return 1;
    size_t count = depth < capacity ? depth : capacity; // the innermost go first, as they are a library's
    for (size_t i = 0; i < count; i++) {
        size_t level = count - 1 - i;
        if (level + 1 < depth) frames[i] = call_site(arena, &calls[level + 1]);
        frames[i].function = function_name(arena, &calls[level]);
    }
    return count;
}
