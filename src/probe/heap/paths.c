#include "probe/heap/paths.h"

#include <math.h>
#include <stdlib.h>

#include "base/strings.h"

enum { DEEPEST = 24, MOST_NODES = 1 << 19, MOST_REPEATS = 2 };

static uint32_t add_node(struct paths *paths, struct node node) {
    node.figures.items = node.figures.limit = NAN;
    *LIST_PUSH(&paths->nodes) = node;
    map_set(&paths->by_key, node.key, paths->nodes.count - 1);
    return (uint32_t)paths->nodes.count - 1;
}

uint32_t paths_add_scope(struct paths *paths, struct scope scope) {
    uint64_t key = hash_text(hash_text(hash_text(scope.is_garbage, scope.prefix), scope.file), scope.function);
    uint32_t known = (uint32_t)map_get(&paths->by_key, key);
    if (known) return known;
    *LIST_PUSH(&paths->scopes) = scope;
    return add_node(paths, (struct node){.key = key, .scope = (uint32_t)paths->scopes.count - 1});
}

// A linked list or a tree would have a path for each of its links.
static uint32_t repeated_step(const struct paths *paths, uint32_t from, const struct node *wanted) {
    uint32_t nearest = 0;
    int repeats = 0;
    for (const struct node *node; (node = node_at(paths, from))->parent; from = node->parent) {
        bool is_alike = node->step == wanted->step && node->type->hash == wanted->type->hash &&
                        (node->label ? node->label->hash : 0) == (wanted->label ? wanted->label->hash : 0);
        if (is_alike && !repeats++) nearest = from;
    }
    return repeats >= MOST_REPEATS ? nearest : 0;
}

uint32_t paths_step(struct paths *paths, uint32_t from, struct edge edge, const struct label *label,
                    const struct type *type) {
    const struct node *parent = node_at(paths, from);
    uint8_t step = !edge_is_step(edge) ? EDGE_HIDDEN : label || edge.kind == EDGE_KEY ? edge.kind : EDGE_ITEM;
    if (edge.kind == EDGE_NAMESPACE || edge.kind == EDGE_CLOSURE || (step == EDGE_HIDDEN && parent->type == type))
        return from;
    uint64_t key = hash_number(parent->key + step, type->hash + (label ? label->hash : 0));
    uint32_t number = (uint32_t)map_get(&paths->by_key, key);
    if (!number) {
        struct node node = {.key = key,
                            .parent = from,
                            .variable = parent->parent ? parent->variable : (uint32_t)paths->nodes.count,
                            .scope = parent->scope,
                            .index = edge.index,
                            .depth = (uint8_t)(parent->depth + 1),
                            .step = step,
                            .label = label,
                            .type = type};
        if (parent->depth == DEEPEST || paths->nodes.count >= MOST_NODES) return from;
        number = repeated_step(paths, from, &node);
        if (number) map_set(&paths->by_key, key, number);
        if (!number) number = add_node(paths, node);
    }
    node_at(paths, number)->objects++;
    return number;
}

// A vote in one pass: whatever has most of the bytes keeps the lead.
static void vote(struct node *node, const char *contents, double bytes) {
    if (!contents) return;
    node->contents_lead += (float)(contents == node->contents || text_is(contents, node->contents) ? bytes : -bytes);
    if (node->contents_lead >= 0 && node->contents) return;
    node->contents = contents;
    node->contents_lead = fabsf(node->contents_lead);
}

void paths_charge(struct paths *paths, uint32_t node, struct site_share share, const char *contents) {
    enum { BYTES_LIKE_AN_OBJECT = 4096 };
    node_at(paths, node)->figures.amounts[share.resource] += share.amount;
    vote(node_at(paths, node), contents, share.amount * (resource_is_bytes(share.resource) ? 1 : BYTES_LIKE_AN_OBJECT));
    if (!share.site) return;
    uint64_t key = (uint64_t)node << 32 | share.site;
    if (!map_get(&paths->shares_by_key, key)) {
        *LIST_PUSH(&paths->shares) = (struct node_share){node, {share.site, share.resource, 0}};
        map_set(&paths->shares_by_key, key, paths->shares.count);
    }
    paths->shares.items[map_get(&paths->shares_by_key, key) - 1].share.amount += share.amount;
}

double figures_bytes(const struct holder_figures *figures) {
    double bytes = 0;
    for (enum resource resource = 0; resource_is_bytes(resource); resource++) bytes += figures->amounts[resource];
    return bytes;
}

void paths_add_up(struct paths *paths) {
    for (size_t i = 1; i < paths->nodes.count; i++)
        paths->nodes.items[i].is_aliased |= node_at(paths, paths->nodes.items[i].parent)->is_aliased;
    for (size_t i = paths->nodes.count; i-- > 1;) {
        struct node *node = &paths->nodes.items[i], *parent = node_at(paths, node->parent);
        float bytes = (float)figures_bytes(&node->figures);
        if (node->is_aliased) node->weights[WEIGHT_ALIASED] = bytes;
        if (node->type && node->type->known.kind == CLASS_EXCEPTION) node->weights[WEIGHT_EXCEPTIONS] = bytes;
        for (size_t r = 0; r < RESOURCE_COUNT; r++) parent->figures.amounts[r] += node->figures.amounts[r];
        for (size_t w = 0; w < WEIGHT_COUNT; w++) parent->weights[w] += node->weights[w];
        vote(parent, node->contents, node->contents_lead);
    }
}

static void add_step(const struct paths *paths, const struct node *node, struct buffer *text) {
    const struct node *parent = node_at(paths, node->parent);
    if (!parent->parent)
        buffer_printf(text, "%s%s", paths->scopes.items[node->scope].prefix,
                      (node->label ? node->label : &node->type->unnamed)->text);
    else if (node->step == EDGE_ATTRIBUTE)
        buffer_printf(text, ".%s", node->label->text);
    else if (node->step == EDGE_VARIABLE)
        buffer_printf(text, ".<locals>.%s", node->label->text);
    else if (node->step == EDGE_ENTRY)
        buffer_printf(text, "['%s']", node->label->text);
    else if (node->step == EDGE_KEY)
        buffer_add_text(text, ".keys()");
    else if (node->step == EDGE_ITEM && node->objects == parent->objects && node->objects == 1 &&
             node->index != UINT32_MAX)
        buffer_printf(text, "[%u]", node->index);
    else if (node->step == EDGE_ITEM)
        buffer_add_text(text, "[*]");
}

void path_text(const struct paths *paths, uint32_t number, struct buffer *text) {
    const struct node *steps[DEEPEST], *node;
    size_t count = 0;
    for (; (node = node_at(paths, number))->parent && count < DEEPEST; number = node->parent) steps[count++] = node;
    while (count) add_step(paths, steps[--count], text);
}

void paths_free(struct paths *paths) {
    free(paths->nodes.items);
    free(paths->scopes.items);
    free(paths->shares.items);
    map_free(&paths->by_key);
    map_free(&paths->shares_by_key);
}
