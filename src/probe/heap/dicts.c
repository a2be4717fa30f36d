// Dicts, and the attributes that instances keep with or without one.
#include "base/strings.h"
#include "probe/heap/objects.h"

enum { DICT_KEYS = 2, DICT_VALUES = 3 }; // in words after the header
enum { INLINE_VALUES = 1 << 2, MANAGED_DICT = 1 << 4, MOST_ENTRIES = 1 << 27, MOST_SEARCHED = 1 << 14 };

static struct dict_cursor cursor_on(struct objects *objects, uint64_t keys, uint64_t values) {
    uint64_t first = word_at(objects, keys + WORD), count, entries;
    size_t stride = 3 * WORD; // a hash, a key and a value
    if (objects->layout->minor <= 10) {
        count = word_at(objects, keys + 4 * WORD);
        entries = keys + 5 * WORD + first * (first <= UINT8_MAX ? 1 : first <= UINT16_MAX ? 2 : 4);
    } else {
        uint8_t index_bits = first >> 8 & 63, has_text_keys = first >> 16 & 0xFF;
        count = word_at(objects, keys + 3 * WORD);
        entries = keys + 4 * WORD + (1ULL << index_bits);
        if (has_text_keys) stride = 2 * WORD;
    }
    if (!may_be_pointer(keys) || count > MOST_ENTRIES || entries - keys > 8ULL * MOST_ENTRIES)
        return (struct dict_cursor){0};
    double bytes = values ? (double)count * WORD : (double)(entries - keys) + (double)count * (double)stride;
    return (struct dict_cursor){entries + stride - 2 * WORD, values, stride, count, 0, bytes};
}

// From 3.13 the values start with how many fit. Shared keys may have more entries than that.
static struct dict_cursor cursor_on_values(struct objects *objects, uint64_t keys, uint64_t values) {
    if (!values || objects->layout->minor <= 12) return cursor_on(objects, keys, values);
    struct dict_cursor cursor = cursor_on(objects, keys, values + WORD);
    size_t capacity = word_at(objects, values) & 0xFF;
    if (cursor.count > capacity) cursor.count = capacity;
    return cursor;
}

struct dict_cursor dict_cursor(struct objects *objects, uint64_t dict) {
    return cursor_on_values(objects, field_of(objects, dict, DICT_KEYS), field_of(objects, dict, DICT_VALUES));
}

void dict_forget_keys(struct objects *objects, uint64_t dict) {
    pages_forget(objects->pages, field_of(objects, dict, DICT_KEYS), 5 * WORD);
}

struct dict_cursor attribute_cursor(struct objects *objects, uint64_t object, const struct type *type, uint64_t *dict) {
    enum { USUAL_HEADER = 2 * WORD, IS_VALID_SHIFT = 24 };
    int minor = objects->layout->minor;
    uint64_t values = 0;
    *dict = type->dict_offset ? word_at(objects, object + type->dict_offset) : 0;
    if (minor <= 10 || !(type->flags & MANAGED_DICT)) return (struct dict_cursor){0};
    *dict = word_at(objects, object - (objects->header > USUAL_HEADER ? WORD : 3 * WORD));
    if (minor == 11)
        values = word_at(objects, object - 4 * WORD);
    else if (minor == 12)
        values = *dict & 1 ? *dict + 1 : 0;
    else if ((type->flags & INLINE_VALUES) && word_at(objects, object + type->size) >> IS_VALID_SHIFT & 0xFF)
        values = object + type->size;
    if (!values) return (struct dict_cursor){0};
    *dict = 0;
    return cursor_on_values(objects, type->shared_keys, values);
}

bool dict_next(struct objects *objects, struct dict_cursor *cursor, struct dict_entry *entry) {
    enum { MOST_GAP = 1 << 20 };
    for (size_t gap = 0; cursor->next < cursor->count && gap < MOST_GAP; gap++) {
        size_t index = cursor->next++;
        uint64_t place = cursor->entries + index * cursor->stride;
        entry->value = word_at(objects, cursor->values ? cursor->values + index * WORD : place + WORD);
        entry->key = word_at(objects, place);
        if (entry->value && entry->key) return true;
    }
    return false;
}

static uint64_t search(struct objects *objects, struct dict_cursor cursor, const char *name) {
    if (cursor.count > MOST_SEARCHED) cursor.count = MOST_SEARCHED;
    for (struct dict_entry entry; dict_next(objects, &cursor, &entry);) {
        if (word_at(objects, entry.key + objects->layout->at.text_length) != strlen(name)) continue;
        const struct label *label = label_of(objects, entry.key);
        if (label && text_is(label->text, name)) return entry.value;
    }
    return 0;
}

uint64_t dict_entry_named(struct objects *objects, uint64_t dict, const char *name) {
    return search(objects, dict_cursor(objects, dict), name);
}

uint64_t attribute_named(struct objects *objects, uint64_t object, const char *name) {
    const struct type *type = type_of(objects, object);
    if (!type) return 0;
    for (size_t i = 0; i < type->slot_count; i++)
        if (type->slots[i].label && text_is(type->slots[i].label->text, name))
            return word_at(objects, object + type->slots[i].offset);
    uint64_t dict;
    struct dict_cursor cursor = attribute_cursor(objects, object, type, &dict);
    return search(objects, dict ? dict_cursor(objects, dict) : cursor, name);
}

uint64_t first_interpreter(struct objects *objects) {
    return word_at(objects, objects->layout->runtime + objects->layout->at.runtime_interpreters);
}

uint64_t module_table(struct objects *objects) {
    return word_at(objects, first_interpreter(objects) + objects->layout->at.interpreter_modules);
}

uint64_t module_named(struct objects *objects, const char *name) {
    return dict_entry_named(objects, module_table(objects), name);
}
