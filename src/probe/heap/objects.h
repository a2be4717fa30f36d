// Python objects as they lie in another process: their types, their sizes, and what they refer to.
#pragma once
#include "base/alloc.h"
#include "base/arena.h"
#include "base/map.h"
#include "knowledge/classes.h"
#include "probe/heap/pages.h"

enum { WORD = sizeof(uint64_t) };

// A name, read once. Labels of equal text have equal hashes.
struct label {
    const char *text;
    uint64_t hash;
};

struct slot {
    uint32_t offset;
    const struct label *label; // NULL for a word that may point to an object, and has no name
};

struct type {
    uint64_t address, hash;
    const char *name;     // with its module
    const char *classes;  // that and the names of its bases, parted by spaces
    struct label unnamed; // stands for an object of it that has no name
    struct known_class known;
    bool is_foreign; // an extension from outside the standard library frees its objects
    uint64_t flags, shared_keys;
    uint32_t size, item_size, dict_offset;
    uint32_t native_size; // of the part that an extension lays out
    uint32_t slot_count;
    const struct slot *slots;
};

struct objects {
    struct pages *pages;
    struct python_memory memory;
    const struct python_layout *layout;
    uint32_t header;
    struct map types, labels; // by address
    struct map running;       // the frames that threads are in, which no object owns
    struct arena arena;
};

struct objects objects_over(struct pages *pages, const struct python_layout *layout);
void objects_free(struct objects *objects);

static inline uint64_t word_at(struct objects *objects, uint64_t address) {
    return pages_word(objects->pages, address);
}

// The fields are counted in words after the header.
static inline uint64_t field_of(struct objects *objects, uint64_t object, size_t index) {
    return word_at(objects, object + objects->header + index * WORD);
}

// types.c
const struct type *type_of(struct objects *objects, uint64_t object);            // NULL for what is no live object
const struct type *type_through_cell(struct objects *objects, uint64_t *object); // moves to what a cell holds
uint64_t references_to(struct objects *objects, uint64_t object);
bool type_is_collected(const struct type *type);
const struct label *label_of(struct objects *objects, uint64_t text); // NULL for what is no str
double integer_value(struct objects *objects, uint64_t object);       // NAN for what is no int, or is out of range
double object_bytes(struct objects *objects, uint64_t object, const struct type *type);

// dicts.c
struct dict_entry {
    uint64_t key, value;
};

struct dict_cursor {
    uint64_t entries, values; // the second is 0 unless they are kept apart
    size_t stride, count, next;
    double bytes;
};

struct dict_cursor dict_cursor(struct objects *objects, uint64_t dict);
void dict_forget_keys(struct objects *objects, uint64_t dict); // so that its size is read anew
// An instance's attributes, if it keeps them without a dict. Otherwise it sets `dict`, to 0 if there is none.
struct dict_cursor attribute_cursor(struct objects *objects, uint64_t object, const struct type *type, uint64_t *dict);
bool dict_next(struct objects *objects, struct dict_cursor *cursor, struct dict_entry *entry);
uint64_t first_interpreter(struct objects *objects);
uint64_t module_table(struct objects *objects); // sys.modules
// Each gives 0 for none.
uint64_t module_named(struct objects *objects, const char *name);
uint64_t dict_entry_named(struct objects *objects, uint64_t dict, const char *name);
uint64_t attribute_named(struct objects *objects, uint64_t object, const char *name);

// edges.c
enum edge_kind {
    // These add a step to a path.
    EDGE_ATTRIBUTE,
    EDGE_VARIABLE, // of a frame or a closure
    EDGE_ENTRY,    // of a small dict
    EDGE_ITEM,
    EDGE_KEY,
    // These do not.
    EDGE_HIDDEN,
    EDGE_NAMESPACE, // to a dict of attributes
    EDGE_CLOSURE,   // to a tuple of cells; its name is the code that names them
    EDGE_FRAME,     // from nowhere to a running frame
};

struct edge {
    uint64_t object;
    uint64_t name;  // a str
    uint32_t index; // in a sequence
    uint8_t kind;
    bool is_labelled; // the name is a label of ours
    bool is_owned;    // it leads to a model's own parameters or buffers
};

struct edges {
    LIST(struct edge) list;
    size_t most_items;   // of a container's, to list
    double items, limit; // of the object last listed; NAN if it is no container, or has no limit
};

// Replaces the list. The edge by which an object was reached says how to read it.
void edges_of(struct objects *objects, struct edge arrival, const struct type *type, struct edges *edges);
// These add to it.
void add_namespace(struct objects *objects, uint64_t dict, struct edges *edges);
void add_variables(struct objects *objects, uint64_t frame, enum edge_kind kind, struct edges *edges);
uint64_t frame_in_object(struct objects *objects, uint64_t frame_object);
// What has this name in the source now, from fresh pages; 0 for nothing.
uint64_t edge_again(struct objects *objects, struct edge source, const struct label *label);
const struct label *edge_label(struct objects *objects, struct edge edge); // NULL if it has none

static inline bool edge_is_step(struct edge edge) {
    return edge.kind < EDGE_HIDDEN;
}
