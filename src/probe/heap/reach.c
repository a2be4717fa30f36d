#include <stdlib.h>

#include "base/strings.h"
#include "probe/heap/waits.h"

enum { MOST_ITEMS = 256, MOST_NAMES = 4096, MOST_NESTING = 3, IS_HEAP_TYPE = 1 << 9 };

bool object_is(struct objects *objects, uint64_t object, const char *const *classes) {
    const struct type *type = type_of(objects, object);
    for (; type && *classes; classes++)
        if (classes_include(type->classes, *classes)) return true;
    return false;
}

uint64_t variable_named(struct objects *objects, uint64_t frame, const char *name) {
    struct edges edges = {0};
    uint64_t object = 0;
    add_variables(objects, frame, EDGE_VARIABLE, &edges);
    for (size_t i = 0; i < edges.list.count && !object; i++) {
        const struct label *label = edge_label(objects, edges.list.items[i]);
        if (label && text_is(label->text, name)) object = edges.list.items[i].object;
    }
    free(edges.list.items);
    return type_through_cell(objects, &object) ? object : 0;
}

static void add(struct reach *reach, struct edge edge) {
    if (!may_be_pointer(edge.object) || map_get(&reach->seen, edge.object)) return;
    map_set(&reach->seen, edge.object, 1);
    *LIST_PUSH(&reach->found) = edge;
}

static void add_object(struct reach *reach, uint64_t object) {
    add(reach, (struct edge){object, .kind = EDGE_HIDDEN});
}

// Names are interned, so their addresses tell them apart.
static void add_named(struct objects *objects, struct reach *reach, uint64_t dict) {
    struct dict_cursor cursor = dict_cursor(objects, dict);
    struct dict_entry entry;
    for (size_t i = 0; i < MOST_NAMES && dict_next(objects, &cursor, &entry); i++)
        if (map_get(&reach->names, entry.key)) add_object(reach, entry.value);
}

static uint64_t item_of(struct objects *objects, uint64_t tuple, size_t index) {
    return word_at(objects, tuple + objects->layout->at.tuple_items + index * WORD);
}

// The code of its lambdas and inner functions is among its constants, and so is a name given to getattr.
static void learn_names(struct objects *objects, struct reach *reach, uint64_t code, int nesting) {
    const struct python_layout *layout = objects->layout;
    uint64_t place = code + (layout->minor <= 10 ? layout->at.code_variable_names - WORD : objects->header + 2 * WORD);
    uint64_t names = word_at(objects, place), constants = word_at(objects, place - WORD);
    for (size_t i = 0; i < field_of(objects, names, 0) && i < MOST_NAMES; i++)
        if (item_of(objects, names, i)) map_set(&reach->names, item_of(objects, names, i), 1);
    for (size_t i = 0; nesting < MOST_NESTING && i < field_of(objects, constants, 0) && i < MOST_ITEMS; i++) {
        uint64_t inner = item_of(objects, constants, i);
        if (inner) map_set(&reach->names, inner, 1);
        if (word_at(objects, inner + layout->at.object_type) == layout->code_type && reach->names.count < MOST_NAMES)
            learn_names(objects, reach, inner, nesting + 1);
    }
}

static void add_code(struct objects *objects, struct reach *reach, uint64_t code, uint64_t globals) {
    enum { FOREIGN = 1, OWN };
    if (!may_be_pointer(globals)) return;
    if (!map_get(&reach->own_globals, globals)) {
        map_set(&reach->own_globals, globals, reach->is_own(reach->context, code) ? OWN : FOREIGN);
        if (map_get(&reach->own_globals, globals) == OWN) *LIST_PUSH(&reach->modules) = globals;
    }
    if (map_get(&reach->own_globals, globals) == OWN) learn_names(objects, reach, code, 0);
}

void reach_add_frame(struct objects *objects, struct reach *reach, uint64_t frame, uint64_t code) {
    struct edges edges = {0};
    add_variables(objects, frame, EDGE_VARIABLE, &edges);
    for (size_t i = 0; i < edges.list.count; i++) add(reach, edges.list.items[i]);
    free(edges.list.items);
    add_code(objects, reach, code, word_at(objects, frame + objects->layout->at.frame_globals));
}

static bool is_namespace_of_module(struct objects *objects, uint64_t dict) {
    struct dict_cursor cursor = dict_cursor(objects, dict);
    struct dict_entry first;
    const struct label *key = dict_next(objects, &cursor, &first) ? label_of(objects, first.key) : NULL;
    return key && text_is(key->text, "__name__");
}

static bool has_instances(struct objects *objects, const struct edges *edges) {
    for (size_t i = 0; i < edges->list.count; i++) {
        const struct type *type = type_of(objects, edges->list.items[i].object);
        if (type && type->flags & IS_HEAP_TYPE && type->known.kind == CLASS_PLAIN && !type->known.role) return true;
    }
    return false;
}

static void follow(struct objects *objects, struct reach *reach, struct edge arrival, struct edges *edges) {
    enum { MODULE_DICT = 0, BASES_IN_ORDER = 41 };
    const struct type *type = type_of(objects, arrival.object);
    if (!type || type->known.role || type->known.kind >= CLASS_DESCRIPTOR) return; // models and arrays wake nobody
    // A notebook's shell keeps the user's globals, and so leads all its threads to them. They too are entered by name.
    if (type->known.kind == CLASS_DICT && arrival.kind != EDGE_NAMESPACE &&
        is_namespace_of_module(objects, arrival.object)) {
        *LIST_PUSH(&reach->modules) = arrival.object;
        return;
    }
    bool is_old = objects->layout->minor <= 9;
    if (type->known.kind == CLASS_CELL) add_object(reach, field_of(objects, arrival.object, 0));
    if (type->known.kind == CLASS_MODULE) *LIST_PUSH(&reach->modules) = field_of(objects, arrival.object, MODULE_DICT);
    if (type->known.kind == CLASS_FUNCTION)
        add_code(objects, reach, field_of(objects, arrival.object, is_old ? 0 : 4),
                 field_of(objects, arrival.object, is_old));
    if (type->flags & IS_HEAP_TYPE) add_object(reach, field_of(objects, type->address, BASES_IN_ORDER));
    edges->most_items = MOST_ITEMS;
    edges_of(objects, arrival, type, edges);
    // A long container of numbers or arrays is passed over, but any one of many instances may be the queue.
    if (edges->items > MOST_ITEMS && has_instances(objects, edges)) {
        edges->most_items = reach->most_objects;
        edges_of(objects, arrival, type, edges);
    }
    if (edges->items >= 0 && type->known.kind != CLASS_TUPLE)
        reach->sizes += hash_number(0, (uint64_t)edges->items) - hash_number(0, 0);
    for (size_t i = 0; i < edges->list.count; i++) add(reach, edges->list.items[i]);
}

bool reach_follow(struct objects *objects, struct reach *reach) {
    struct edges edges = {0};
    do {
        for (; reach->followed < reach->found.count && reach->followed < reach->most_objects; reach->followed++)
            follow(objects, reach, reach->found.items[reach->followed], &edges);
        for (size_t i = 0; i < reach->modules.count && reach->followed < reach->most_objects; i++)
            add_named(objects, reach, reach->modules.items[i]);
    } while (reach->followed < reach->found.count && reach->followed < reach->most_objects);
    free(edges.list.items);
    return reach->followed < reach->most_objects;
}

void reach_free(struct reach *reach) {
    map_free(&reach->seen);
    map_free(&reach->names);
    map_free(&reach->own_globals);
    free(reach->found.items);
    free(reach->modules.items);
}
