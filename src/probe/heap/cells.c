#include "probe/heap/cells.h"

#include <stdlib.h>
#include <string.h>

#include "probe/heap/objects.h"
#include "python/code.h"

enum { MOST_LINES = 4096, LONGEST_LINE = 4096, MOST_CELLS = 10000000 };

static uint64_t object_at(struct objects *objects, const char *const *path) {
    uint64_t object = module_named(objects, *path++);
    while (*path) object = attribute_named(objects, object, *path++);
    return object;
}

static uint64_t entry_at(struct objects *objects, const char *const *path, const char *key) {
    return dict_entry_named(objects, object_at(objects, path), key);
}

// Code that a front end runs silently borrows the number of the user's next cell, and is left out of the history.
static bool is_silent(struct objects *objects, double number) {
    uint64_t history = object_at(objects, CELL_HISTORY);
    const struct type *type = type_of(objects, history);
    return type && type->known.kind == CLASS_LIST && (double)field_of(objects, history, 0) <= number;
}

int cell_read(struct pages *pages, const struct python_layout *layout, const char *file, struct buffer *text) {
    enum { LINES = 2 }; // after a size and a time
    struct objects objects = objects_over(pages, layout);
    double number = integer_value(&objects, entry_at(&objects, CELL_NUMBERS, file));
    if (is_silent(&objects, number)) number = 0;
    uint64_t lines = word_at(&objects, entry_at(&objects, CACHED_LINES, file) + layout->at.tuple_items + LINES * WORD);
    const struct type *type = type_of(&objects, lines);
    struct edges edges = {.most_items = MOST_LINES};
    if (type && type->known.kind == CLASS_LIST)
        edges_of(&objects, (struct edge){lines, .kind = EDGE_ITEM}, type, &edges);
    for (size_t i = 0; i < edges.list.count; i++) {
        char line[LONGEST_LINE] = "";
        python_text(layout, objects.memory, edges.list.items[i].object, line, sizeof line);
        buffer_printf(text, "%.*s\n", (int)strcspn(line, "\n"), line);
    }
    free(edges.list.items);
    objects_free(&objects);
    return text->length && number < MOST_CELLS ? (int)number : 0;
}
