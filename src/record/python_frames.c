// A process's Python frames, with a notebook's cells in place of the files that it only names.
#include "knowledge/installed.h"
#include "probe/heap/cells.h"
#include "record/private.h"

enum { MOST_CELLS = 4096 };

// NULL if it cannot be read.
static const char *name_cell(struct recorder *recorder, const struct member *member, const char *file) {
    struct python_layout layout;
    struct pages *pages = member_python(member, &layout) ? pages_open(member->row.pid) : NULL;
    struct buffer text = {0};
    int number = pages ? cell_read(pages, &layout, file, &text) : 0;
    const char *name = number ? symbols_add_cell(recorder->symbols, number, member->row.pid, text.data) : NULL;
    buffer_free(&text);
    pages_close(pages);
    return name;
}

struct frame member_python_frame(struct recorder *recorder, const struct member *member, const char *file,
                                 const char *function, int line) {
    struct map *cells = &recorder->own->cells;
    if (is_listed(file, CELL_FILES)) {
        static const char UNREAD[] = "";
        uint64_t key = hash_text((uint64_t)member->row.id, file);
        const char *name = (const char *)map_get(cells, key);
        if (!name && cells->count < MOST_CELLS) {
            name = name_cell(recorder, member, file);
            map_set(cells, key, (uint64_t)(name ? name : UNREAD));
        }
        if (name && *name) file = name;
    }
    return symbols_python(recorder->symbols, member->directory, file, function, line);
}
