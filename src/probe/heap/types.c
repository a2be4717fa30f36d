// Tells objects from other memory, and learns how each type lays them out.
#include <math.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/strings.h"
#include "probe/heap/objects.h"
#include "python/code.h"

// In words after the header; the same from 3.8 to 3.15.
enum {
    TYPE_NAME = 1,
    TYPE_SIZE = 2,
    TYPE_ITEM_SIZE = 3,
    TYPE_RELEASE = 4,
    TYPE_FLAGS = 19,
    TYPE_WEAK_LIST = 24,
    TYPE_MEMBERS = 28,
    TYPE_DICT = 31,
    TYPE_DICT_OFFSET = 34,
    TYPE_ORDER = 41,
};
enum { MANAGED_DICT = 1 << 4, IS_HEAP_TYPE = 1 << 9, IS_READY = 1 << 12, IS_COLLECTED = 1 << 14, IS_TEXT = 1 << 28 };
static const uint64_t IS_METATYPE = 1U << 31;
enum { MEMBER_BYTES = 40, MEMBER_OBJECT = 6, MEMBER_REQUIRED_OBJECT = 16 };
enum { LARGEST_OBJECT = 1 << 16, MOST_BASES = 32, MOST_SLOTS = 256, MOST_NATIVE_WORDS = 64, LONGEST_NAME = 128 };
enum { MOST_TYPES = 100000, MOST_LABELS = 1000000 };

struct objects objects_over(struct pages *pages, const struct python_layout *layout) {
    return (struct objects){pages, pages_as_python(pages), layout, .header = python_header(layout)};
}

void objects_free(struct objects *objects) {
    map_free(&objects->types);
    map_free(&objects->labels);
    map_free(&objects->running);
    arena_free(&objects->arena);
}

static const struct label *new_label(struct objects *objects, const char *text) {
    struct label *label = arena_alloc(&objects->arena, 1, sizeof *label);
    *label = (struct label){arena_strdup(&objects->arena, text), hash_text(0, text)};
    return label;
}

static uint64_t type_address(struct objects *objects, uint64_t object) {
    return may_be_pointer(object) ? word_at(objects, object + objects->layout->at.object_type) : 0;
}

const struct label *label_of(struct objects *objects, uint64_t text) {
    const struct label *label = (const struct label *)map_get(&objects->labels, text);
    char characters[LONGEST_NAME];
    if (label || objects->labels.count >= MOST_LABELS ||
        !(field_of(objects, type_address(objects, text), TYPE_FLAGS) & IS_TEXT) ||
        !python_text(objects->layout, objects->memory, text, characters, sizeof characters))
        return label;
    label = new_label(objects, characters);
    map_set(&objects->labels, text, (uint64_t)label);
    return label;
}

// A class statement leaves the module out of the name, and an extension does not.
static bool read_name(struct objects *objects, uint64_t type, struct buffer *name) {
    char own[LONGEST_NAME];
    pages_text(objects->pages, field_of(objects, type, TYPE_NAME), own, sizeof own);
    bool is_class = (field_of(objects, type, TYPE_FLAGS) & IS_HEAP_TYPE) && !strchr(own, '.');
    const struct label *module =
        is_class ? label_of(objects, dict_entry_named(objects, field_of(objects, type, TYPE_DICT), "__module__"))
                 : NULL;
    buffer_printf(name, "%s%s%s", module ? module->text : "", module ? "." : "", own);
    for (char *space = name->data; (space = strchr(space, ' '));) *space = '_';
    return is_class;
}

typedef LIST(struct slot) slot_list;

static void add_members(struct objects *objects, uint64_t base, const struct type *type, slot_list *slots) {
    uint64_t member = field_of(objects, base, TYPE_MEMBERS);
    for (int i = 0; i < MOST_SLOTS && slots->count < MOST_SLOTS && word_at(objects, member); i++) {
        uint32_t kind = (uint32_t)word_at(objects, member + WORD);
        uint64_t offset = word_at(objects, member + 2 * WORD);
        char name[LONGEST_NAME];
        pages_text(objects->pages, word_at(objects, member), name, sizeof name);
        if ((kind == MEMBER_OBJECT || kind == MEMBER_REQUIRED_OBJECT) && offset < type->size &&
            offset != type->dict_offset)
            *LIST_PUSH(slots) = (struct slot){(uint32_t)offset, new_label(objects, name)};
        member += MEMBER_BYTES;
    }
}

static void add_native_words(struct objects *objects, const struct type *type, slot_list *slots) {
    size_t named = slots->count;
    uint64_t weak_list = field_of(objects, type->address, TYPE_WEAK_LIST);
    for (uint32_t i = 0, offset = objects->header; i < MOST_NATIVE_WORDS && offset < type->native_size; i++) {
        bool is_taken = offset == type->dict_offset || offset == weak_list;
        for (size_t j = 0; j < named; j++) is_taken |= slots->items[j].offset == offset;
        if (!is_taken) LIST_PUSH(slots)->offset = offset;
        offset += WORD;
    }
}

static void read_bases(struct objects *objects, struct type *type) {
    struct buffer classes = {0}, name = {0};
    slot_list slots = {0};
    uint64_t order = field_of(objects, type->address, TYPE_ORDER), count = field_of(objects, order, 0);
    for (uint64_t i = 0; i < MOST_BASES && (!i || i + 1 < count); i++) { // the last is `object`
        uint64_t base = i ? word_at(objects, order + objects->layout->at.tuple_items + i * WORD) : type->address;
        buffer_clear(&name);
        bool is_class = read_name(objects, base, &name);
        if (!i) type->name = arena_strdup(&objects->arena, name.data);
        buffer_printf(&classes, "%s%s", i ? " " : "", name.data);
        type->is_foreign |= !is_class && pages_is_extension(objects->pages, field_of(objects, base, TYPE_RELEASE));
        uint32_t size = (uint32_t)field_of(objects, base, TYPE_SIZE);
        if (!is_class && size > type->native_size && size <= type->size) type->native_size = size;
        add_members(objects, base, type, &slots);
    }
    type->known = known_of_classes(classes.data);
    if (type->is_foreign && !type->known.plural && !type->known.kind)
        type->known.plural = arena_printf(&objects->arena, "%s objects", class_short_name(type->name));
    enum class_kind kind = type->known.kind;
    if (kind == CLASS_PLAIN || kind == CLASS_EXCEPTION || kind == CLASS_CUPY_ARRAY)
        add_native_words(objects, type, &slots);
    struct slot *kept = arena_alloc(&objects->arena, slots.count, sizeof *kept);
    if (slots.count) memcpy(kept, slots.items, slots.count * sizeof *kept);
    type->slots = kept;
    type->slot_count = (uint32_t)slots.count;
    type->classes = arena_strdup(&objects->arena, classes.data);
    type->hash = hash_text(0, type->name);
    type->unnamed = (struct label){arena_printf(&objects->arena, "<%s>", class_short_name(type->name)), type->hash};
    free(slots.items);
    buffer_free(&classes);
    buffer_free(&name);
}

static const struct type *read_type(struct objects *objects, uint64_t address) {
    uint64_t flags = field_of(objects, address, TYPE_FLAGS), size = field_of(objects, address, TYPE_SIZE);
    uint64_t item_size = field_of(objects, address, TYPE_ITEM_SIZE), meta = type_address(objects, address);
    if (!(flags & IS_READY) || size < objects->header || size > LARGEST_OBJECT || item_size > LARGEST_OBJECT ||
        !(field_of(objects, meta, TYPE_FLAGS) & IS_METATYPE) ||
        !(field_of(objects, type_address(objects, meta), TYPE_FLAGS) & IS_METATYPE))
        return NULL;
    struct type *type = arena_alloc(&objects->arena, 1, sizeof *type);
    uint64_t dict_offset = field_of(objects, address, TYPE_DICT_OFFSET);
    *type = (struct type){.address = address,
                          .flags = flags,
                          .size = (uint32_t)size,
                          .item_size = (uint32_t)item_size,
                          .dict_offset = dict_offset < size ? (uint32_t)dict_offset : 0};
    if (flags & IS_HEAP_TYPE) type->shared_keys = word_at(objects, address + objects->layout->at.type_shared_keys);
    read_bases(objects, type);
    return type;
}

uint64_t references_to(struct objects *objects, uint64_t object) {
    enum { USUAL_HEADER = 2 * WORD, SHARED_FLAG_BITS = 2 };
    if (objects->header > USUAL_HEADER) // its own thread's references are counted apart from the others'
        return (word_at(objects, object + WORD) >> 32) +
               (uint64_t)((int64_t)word_at(objects, object + 2 * WORD) >> SHARED_FLAG_BITS);
    // A freed block starts with a pointer to the next. From 3.14 the highest bits are flags.
    uint64_t word = word_at(objects, object);
    return (uint16_t)(word >> 32) ? 0 : (uint32_t)word;
}

const struct type *type_of(struct objects *objects, uint64_t object) {
    uint64_t address = type_address(objects, object);
    if (!may_be_pointer(address) || !references_to(objects, object)) return NULL;
    uint64_t known = map_get(&objects->types, address);
    if (!known && objects->types.count < MOST_TYPES) {
        known = (uint64_t)read_type(objects, address);
        if (known) map_set(&objects->types, address, known);
    }
    return (const struct type *)known;
}

const struct type *type_through_cell(struct objects *objects, uint64_t *object) {
    const struct type *type = type_of(objects, *object);
    return type && type->known.kind == CLASS_CELL ? type_of(objects, *object = field_of(objects, *object, 0)) : type;
}

bool type_is_collected(const struct type *type) {
    return type->flags & IS_COLLECTED;
}

double integer_value(struct objects *objects, uint64_t object) {
    enum { DIGIT_BITS = 30, TAG_BITS = 3, NEGATIVE = 2 };
    const struct type *type = type_of(objects, object);
    if (!type || type->known.kind != CLASS_INTEGER) return NAN;
    uint64_t digits = field_of(objects, object, 0), word = field_of(objects, object, 1);
    if (objects->layout->minor >= 12) digits = digits & NEGATIVE ? UINT64_MAX : digits >> TAG_BITS;
    if (digits > 2) return NAN;
    return (double)((digits ? (uint32_t)word : 0) + (digits == 2 ? word >> 32 << DIGIT_BITS : 0));
}

static double bytes_beyond_type(struct objects *objects, uint64_t object, const struct type *type) {
    enum { SET_MASK = 2, SET_ENTRY_BYTES = 16, LIST_CAPACITY = 2, BYTE_ARRAY_CAPACITY = 1, WIDTH_MASK = 7 };
    const struct python_offsets *at = &objects->layout->at;
    double length = (double)field_of(objects, object, 0);
    switch (type->known.kind) {
    case CLASS_TEXT:
        return length *
                   ((uint32_t)python_int(objects->memory, object + at->text_state) >> at->text_kind_bit & WIDTH_MASK) +
               at->text_ascii_data + 1 - type->size;
    case CLASS_BYTES:
    case CLASS_TUPLE:
        return length * type->item_size;
    case CLASS_BYTE_ARRAY:
        return (double)field_of(objects, object, BYTE_ARRAY_CAPACITY);
    case CLASS_LIST:
        return (double)field_of(objects, object, LIST_CAPACITY) * WORD;
    case CLASS_DEQUE:
        return length * WORD;
    case CLASS_SET:
        return (double)field_of(objects, object, SET_MASK) * SET_ENTRY_BYTES;
    case CLASS_DICT:
        return dict_cursor(objects, object).bytes;
    default:
        return 0;
    }
}

// An object may have been freed since its type was read, and then any word passes for its length.
static double confirmed_bytes(struct objects *objects, uint64_t object, const struct type *type) {
    const double least_doubted = 1 << 20;
    double bytes = bytes_beyond_type(objects, object, type);
    if (bytes < least_doubted) return bytes;
    pages_forget(objects->pages, object, type->size);
    if (type->known.kind == CLASS_DICT) dict_forget_keys(objects, object);
    return type_of(objects, object) == type ? fmin(bytes, bytes_beyond_type(objects, object, type)) : 0;
}

double object_bytes(struct objects *objects, uint64_t object, const struct type *type) {
    enum { GRAIN = 16 };
    const double most = 0x1p40;
    double bytes = type->size + confirmed_bytes(objects, object, type);
    bytes += (type_is_collected(type) ? 2 * WORD : 0) + (type->flags & MANAGED_DICT ? 2 * WORD : 0);
    return bytes > 0 && bytes < most ? ceil(bytes / GRAIN) * GRAIN : 0;
}
