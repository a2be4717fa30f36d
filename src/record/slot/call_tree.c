#include "record/slot/call_tree.h"

#include <stdlib.h>

enum { MOST_NODES = 100000 };

static uint32_t child_of(struct call_tree *tree, uint32_t parent, uint64_t identity, struct call_node child) {
    uint64_t key = hash_number(hash_number(0, parent), identity);
    if (!map_get(&tree->children, key)) {
        child.parent = parent;
        child.depth = tree->nodes.items[parent].depth + 1;
        map_set(&tree->children, key, tree->nodes.count);
        *LIST_PUSH(&tree->nodes) = child;
    }
    return (uint32_t)map_get(&tree->children, key);
}

static uint32_t descend(struct call_tree *tree, uint32_t parent, struct frame frame, uint64_t code, uint64_t position) {
    uint64_t key = hash_number(code, position);
    if (!map_get(&tree->place_numbers, key)) {
        tag_set tags = frame_tags(&frame, TAG(FORWARD) | TAG(BACKWARD) | TAG(OPTIMIZER));
        *LIST_PUSH(&tree->places) = (struct call_place){frame, code, position, .tags = tags};
        map_set(&tree->place_numbers, key, tree->places.count);
    }
    return child_of(tree, parent, key, (struct call_node){.place = (uint32_t)map_get(&tree->place_numbers, key)});
}

static uint32_t add_python_stack(struct call_tree *tree, const struct slot_reader *reader, size_t first, size_t depth) {
    uint32_t node = 0;
    if (depth >= WIRE_PYTHON_DEPTH || first + depth > at_most(reader->slot->frame_count, WIRE_FRAMES)) return 0;
    for (size_t i = depth; i-- > 0;) {
        wire_frame index = reader->slot->frames[first + i];
        struct frame frame;
        if (!slot_python_frame(reader, index, &frame)) return 0;
        const struct wire_python_line *line = &reader->slot->python_lines[index];
        node = descend(tree, node, frame, hash_number(0, line->code), line->instruction);
    }
    return node;
}

// Compilers reorder and unroll code, so lines say more than addresses where there are any.
static uint32_t add_native_stack(struct call_tree *tree, const struct slot_reader *reader, uint32_t site) {
    struct frame frames[MAX_STACK_FRAMES];
    uint32_t node = 0;
    if (reader->slot->sites[site].native_depth >= WIRE_NATIVE_DEPTH) return 0;
    for (size_t i = slot_stack(reader, site, frames); i-- > 0;) {
        const struct frame *frame = &frames[i];
        uint64_t code = hash_text(hash_text(hash_text(0, frame->module), frame->file), frame->function);
        node = descend(tree, node, *frame, code, frame->line ? (uint64_t)frame->line : frame->offset);
    }
    return node;
}

// Python frames stand for the whole stack where there are any. A stack that was cut short has lost the outer frames by
// which it would be placed.
uint32_t call_tree_leaf(struct call_tree *tree, const struct slot_reader *reader, uint32_t site) {
    uint32_t leaf = (uint32_t)map_get(&tree->leaves, site);
    if (!tree->nodes.count) *LIST_PUSH(&tree->nodes) = (struct call_node){0};
    if (leaf || !site || site >= at_most(reader->slot->site_count, WIRE_SITES) || tree->nodes.count >= MOST_NODES)
        return leaf;
    const struct wire_site *shared = &reader->slot->sites[site];
    size_t python_depth = shared->python_depth;
    unsigned kind = shared->kind;
    uint32_t caller =
        python_depth ? add_python_stack(tree, reader, (size_t)shared->first_frame + shared->native_depth, python_depth)
                     : add_native_stack(tree, reader, site);
    if (!caller) return 0;
    leaf = child_of(tree, caller, python_depth ? site : kind,
                    (struct call_node){.is_launch = kind == SITE_LAUNCH || kind == SITE_JAX_BUFFER});
    map_set(&tree->leaves, site, leaf);
    return leaf;
}

struct call_place *call_place(const struct call_tree *tree, uint32_t node) {
    uint32_t place = tree->nodes.items[node].place;
    return place ? &tree->places.items[place - 1] : NULL;
}

uint32_t call_ancestor(const struct call_tree *tree, uint32_t node, uint32_t depth) {
    while (tree->nodes.items[node].depth > depth) node = tree->nodes.items[node].parent;
    return node;
}

bool call_is_before(const struct call_tree *tree, uint32_t one, uint32_t other) {
    const struct call_place *a = call_place(tree, one), *b = call_place(tree, other);
    return a && b && a->code == b->code ? a->position < b->position : one < other;
}

void call_tree_free(struct call_tree *tree) {
    free(tree->places.items);
    free(tree->nodes.items);
    map_free(&tree->place_numbers);
    map_free(&tree->children);
    map_free(&tree->leaves);
}
