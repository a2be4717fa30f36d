// What each kind of object refers to. Fields are counted in words after the header.
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "probe/heap/objects.h"
#include "probe/thread/frame_slots.h"

// The keys of a larger dict are data, and no part of a path.
enum { MOST_NAMED_ENTRIES = 16, MOST_CELLS = 256, FRESH_ITEMS = 64, MOST_ITEMS = 1 << 27, MOST_ATTRIBUTES = 1 << 16 };

static void add(struct edges *edges, enum edge_kind kind, uint64_t object, uint64_t name, size_t index) {
    if (may_be_pointer(object)) *LIST_PUSH(&edges->list) = (struct edge){object, name, (uint32_t)index, .kind = kind};
}

static void add_labelled(struct edges *edges, uint64_t object, const struct label *label) {
    if (may_be_pointer(object))
        *LIST_PUSH(&edges->list) = (struct edge){object, (uint64_t)label, 0, EDGE_ATTRIBUTE, .is_labelled = true};
}

static void add_hidden(struct edges *edges, uint64_t object) {
    add(edges, EDGE_HIDDEN, object, 0, 0);
}

// A large container may have moved its items since its page was read for a neighbour.
static size_t count_items(struct objects *objects, uint64_t object, size_t field, struct edges *edges) {
    if (field_of(objects, object, field) > FRESH_ITEMS) pages_forget(objects->pages, object, 16 * WORD);
    uint64_t count = field_of(objects, object, field);
    edges->items = count <= MOST_ITEMS ? (double)count : 0;
    return (size_t)fmin(edges->items, (double)edges->most_items);
}

static void add_array(struct objects *objects, uint64_t items, size_t count, struct edges *edges) {
    if (count > FRESH_ITEMS) pages_forget(objects->pages, items, count * WORD);
    for (size_t i = 0; i < count; i++) add(edges, EDGE_ITEM, word_at(objects, items + i * WORD), 0, i);
}

static void add_attributes(struct objects *objects, struct dict_cursor cursor, struct edges *edges) {
    if (cursor.count > MOST_ATTRIBUTES) cursor.count = MOST_ATTRIBUTES;
    for (struct dict_entry entry; dict_next(objects, &cursor, &entry);)
        add(edges, EDGE_ATTRIBUTE, entry.value, entry.key, 0);
}

void add_namespace(struct objects *objects, uint64_t dict, struct edges *edges) {
    add_attributes(objects, dict_cursor(objects, dict), edges);
}

static void add_entries(struct objects *objects, uint64_t dict, struct edges *edges) {
    size_t count = count_items(objects, dict, 0, edges);
    struct dict_cursor cursor = dict_cursor(objects, dict);
    struct dict_entry entry;
    for (size_t i = 0; i < count && dict_next(objects, &cursor, &entry); i++) {
        add(edges, edges->items <= MOST_NAMED_ENTRIES ? EDGE_ENTRY : EDGE_ITEM, entry.value, entry.key, UINT32_MAX);
        add(edges, EDGE_KEY, entry.key, 0, UINT32_MAX);
    }
}

static void add_members(struct objects *objects, uint64_t set, struct edges *edges) {
    enum { USED = 1, MASK = 2, TABLE = 3, SPARSEST = 16 };
    size_t count = count_items(objects, set, USED, edges);
    uint64_t table = field_of(objects, set, TABLE), mask = field_of(objects, set, MASK);
    for (uint64_t i = 0; i <= mask && i < SPARSEST * count; i++)
        add(edges, EDGE_ITEM, word_at(objects, table + 2 * i * WORD), 0, UINT32_MAX);
}

static void add_deque(struct objects *objects, uint64_t deque, struct edges *edges) {
    enum { LEFT_BLOCK = 1, LEFT_INDEX = 3, MOST = 6, BLOCK_ITEMS = 64 };
    size_t count = count_items(objects, deque, 0, edges);
    uint64_t block = field_of(objects, deque, LEFT_BLOCK), at = field_of(objects, deque, LEFT_INDEX) % BLOCK_ITEMS;
    int64_t most = (int64_t)field_of(objects, deque, MOST);
    if (most >= 0) edges->limit = (double)most;
    for (size_t i = 0; i < count && block; i++) {
        add(edges, EDGE_ITEM, word_at(objects, block + (1 + at) * WORD), 0, i);
        if (++at == BLOCK_ITEMS) at = 0, block = word_at(objects, block + (1 + BLOCK_ITEMS) * WORD);
    }
}

// A cache with a limit wraps each result in a link of its list.
static void add_cached(struct objects *objects, uint64_t wrapper, struct edges *edges) {
    enum { CACHE = 7, FUNCTION = 9, MOST = 10, LINK_RESULT = 4 };
    size_t first = edges->list.count;
    int64_t most = (int64_t)field_of(objects, wrapper, MOST);
    add_entries(objects, field_of(objects, wrapper, CACHE), edges);
    for (struct edge *edge = edges->list.items + first; first < edges->list.count; first++, edge++) {
        if (edge->kind == EDGE_KEY) continue;
        edge->kind = EDGE_ITEM;
        if (most >= 0) edge->object = field_of(objects, edge->object, LINK_RESULT);
    }
    if (most >= 0) edges->limit = (double)most;
    add_hidden(edges, field_of(objects, wrapper, FUNCTION));
}

// Its globals are a module's, and so a root already.
static void add_function(struct objects *objects, uint64_t function, struct edges *edges) {
    bool is_old = objects->layout->minor <= 9;
    size_t code = is_old ? 0 : 4, defaults = is_old ? 2 : 5;
    add(edges, EDGE_CLOSURE, field_of(objects, function, defaults + 2), field_of(objects, function, code), 0);
    static const struct label DEFAULTS = {"__defaults__", 1}, KEYWORD_DEFAULTS = {"__kwdefaults__", 2};
    add_labelled(edges, field_of(objects, function, defaults), &DEFAULTS);
    add_labelled(edges, field_of(objects, function, defaults + 1), &KEYWORD_DEFAULTS);
}

static void add_cells(struct objects *objects, struct edge closure, struct edges *edges) {
    size_t count = (size_t)fmin((double)field_of(objects, closure.object, 0), MOST_CELLS);
    for (size_t i = 0; i < count; i++)
        add(edges, EDGE_VARIABLE, word_at(objects, closure.object + objects->layout->at.tuple_items + i * WORD),
            free_variable_name(objects->layout, objects->memory, closure.name, i, count), 0);
}

static uint64_t code_of(struct objects *objects, uint64_t frame) {
    uint64_t code = object_in_slot(word_at(objects, frame + objects->layout->at.frame_code));
    return word_at(objects, code + objects->layout->at.object_type) == objects->layout->code_type ? code : 0;
}

void add_variables(struct objects *objects, uint64_t frame, enum edge_kind kind, struct edges *edges) {
    uint64_t code = code_of(objects, frame);
    struct frame_slots slots = frame_slots_of(objects->layout, objects->memory, frame, code);
    for (size_t i = 0; code && i < slots.variable_count; i++)
        add(edges, kind, object_in_slot(word_at(objects, slots.variables + i * WORD)),
            variable_name(objects->layout, objects->memory, code, i), 0);
}

uint64_t frame_in_object(struct objects *objects, uint64_t frame_object) {
    return objects->layout->minor <= 10 ? frame_object : field_of(objects, frame_object, 1);
}

static void add_frame(struct objects *objects, uint64_t frame_object, struct edges *edges) {
    uint64_t frame = frame_in_object(objects, frame_object);
    if (map_get(&objects->running, frame)) return;
    add_variables(objects, frame, EDGE_VARIABLE, edges);
    add_hidden(edges, field_of(objects, frame_object, objects->layout->minor <= 10 ? 1 : 0)); // its caller's
}

// Its stack has the coroutine that it awaits, and what its loops go through.
static void add_generator(struct objects *objects, uint64_t generator, struct edges *edges) {
    uint64_t frame = suspended_frame(objects->layout, objects->memory, generator);
    if (!frame || map_get(&objects->running, frame)) return;
    add_variables(objects, frame, EDGE_VARIABLE, edges);
    struct frame_slots slots = frame_slots_of(objects->layout, objects->memory, frame, code_of(objects, frame));
    size_t depth = suspended_stack_depth(objects->layout, objects->memory, frame, slots);
    for (size_t i = 0; i < depth; i++) add_hidden(edges, object_in_slot(word_at(objects, slots.stack + i * WORD)));
}

static void add_numpy_references(struct objects *objects, uint64_t array, struct edges *edges) {
    enum { DATA = 0, DIMENSIONS = 1, SHAPE = 2, BASE = 4, ELEMENT_TYPE = 5, MOST_DIMENSIONS = 64 };
    uint64_t base = field_of(objects, array, BASE);
    add_hidden(edges, base);
    if (base || (char)field_of(objects, field_of(objects, array, ELEMENT_TYPE), 1) != 'O') return;
    double count = 1;
    for (uint32_t i = 0; i < (uint32_t)field_of(objects, array, DIMENSIONS) && i < MOST_DIMENSIONS; i++)
        count *= (double)word_at(objects, field_of(objects, array, SHAPE) + i * WORD);
    add_array(objects, field_of(objects, array, DATA), (size_t)fmin(count, (double)edges->most_items), edges);
}

static void add_instance(struct objects *objects, uint64_t object, const struct type *type, struct edges *edges) {
    uint64_t dict;
    add_attributes(objects, attribute_cursor(objects, object, type, &dict), edges);
    add(edges, EDGE_NAMESPACE, dict, 0, 0);
    for (size_t i = 0; i < type->slot_count && type->known.kind != CLASS_FUNCTION; i++) {
        const struct slot *slot = &type->slots[i];
        if (slot->label)
            add_labelled(edges, word_at(objects, object + slot->offset), slot->label);
        else
            add_hidden(edges, word_at(objects, object + slot->offset));
    }
}

// False if that is all.
static bool add_by_kind(struct objects *objects, struct edge arrival, const struct type *type, struct edges *edges) {
    enum { LIST_ITEMS = 1, CLASS_DICTIONARY = 31, TRACEBACK_NEXT = 0, TRACEBACK_FRAME = 1 };
    uint64_t object = arrival.object;
    switch (type->known.kind) {
    case CLASS_LIST: {
        size_t count = count_items(objects, object, 0, edges);
        add_array(objects, field_of(objects, object, LIST_ITEMS), count, edges);
        return true;
    }
    case CLASS_TUPLE:
        if (arrival.kind == EDGE_CLOSURE)
            add_cells(objects, arrival, edges);
        else
            add_array(objects, object + objects->layout->at.tuple_items, count_items(objects, object, 0, edges), edges);
        return true;
    case CLASS_DICT:
        (arrival.kind == EDGE_NAMESPACE ? add_namespace : add_entries)(objects, object, edges);
        return true;
    case CLASS_SET:
        add_members(objects, object, edges);
        return true;
    case CLASS_DEQUE:
        add_deque(objects, object, edges);
        return true;
    case CLASS_LRU_CACHE:
        add_cached(objects, object, edges);
        return true;
    case CLASS_FUNCTION:
        add_function(objects, object, edges);
        return true;
    case CLASS_NUMPY_ARRAY:
        add_numpy_references(objects, object, edges);
        return true;
    case CLASS_TYPE:
        add(edges, EDGE_NAMESPACE, field_of(objects, object, CLASS_DICTIONARY), 0, 0);
        return false;
    case CLASS_FRAME:
        add_frame(objects, object, edges);
        return false;
    case CLASS_GENERATOR:
        add_generator(objects, object, edges);
        return false;
    case CLASS_TRACEBACK:
        add_hidden(edges, field_of(objects, object, TRACEBACK_NEXT));
        add_hidden(edges, field_of(objects, object, TRACEBACK_FRAME));
        return false;
    case CLASS_LEAF:
    case CLASS_INTEGER:
    case CLASS_TEXT:
    case CLASS_BYTES:
    case CLASS_MODULE:
    case CLASS_CUPY_BLOCK:
        return false;
    default:
        return true;
    }
}

void edges_of(struct objects *objects, struct edge arrival, const struct type *type, struct edges *edges) {
    edges->list.count = 0;
    edges->items = edges->limit = NAN;
    if (add_by_kind(objects, arrival, type, edges)) add_instance(objects, arrival.object, type, edges);
}

const struct label *edge_label(struct objects *objects, struct edge edge) {
    if (edge.kind > EDGE_ENTRY) return NULL;
    return edge.is_labelled ? (const struct label *)edge.name : label_of(objects, edge.name);
}

uint64_t edge_again(struct objects *objects, struct edge source, const struct label *label) {
    struct edges edges = {.most_items = MOST_NAMED_ENTRIES};
    pages_forget_all(objects->pages);
    const struct type *type = source.kind == EDGE_FRAME ? NULL : type_of(objects, source.object);
    if (source.kind == EDGE_FRAME) add_variables(objects, source.object, EDGE_VARIABLE, &edges);
    if (type) edges_of(objects, source, type, &edges);
    uint64_t object = 0;
    for (size_t i = 0; i < edges.list.count && !object; i++) {
        const struct label *found = edge_label(objects, edges.list.items[i]);
        if (found && found->hash == label->hash) object = edges.list.items[i].object;
    }
    free(edges.list.items);
    return object;
}
