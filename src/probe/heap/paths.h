// The paths from variables to objects, as a tree. The items of a container share one path for each of their types.
#pragma once
#include "base/buffer.h"
#include "probe/heap/heap.h"
#include "probe/heap/objects.h"

// Where variables live: a module, a running function, or garbage.
struct scope {
    const char *prefix; // of its variables' names
    const char *file, *function;
    int line;
    bool is_user, is_garbage;
};

// The weights are bytes.
enum weight { WEIGHT_GRAPHS, WEIGHT_EXCEPTIONS, WEIGHT_STORED, WEIGHT_SEEN, WEIGHT_ALIASED, WEIGHT_COUNT };

struct node {
    uint64_t key;
    uint32_t parent, variable, scope; // a scope's own node has no parent; `variable` is the node just below it
    uint32_t objects, index;          // the index is that of the only one, in its sequence
    uint8_t depth, step, source_kind; // the last two are kinds of edge
    bool is_aliased;                  // another variable leads to one of its objects
    const struct label *label;
    const struct type *type;
    uint64_t source; // an object in which its step was seen
    struct holder_figures figures;
    float weights[WEIGHT_COUNT], contents_lead;
    const char *contents; // what most of its bytes are
};

struct node_share {
    uint32_t node;
    struct site_share share;
};

struct paths {
    LIST(struct node) nodes; // each after its parent; the first is above all the scopes
    LIST(struct scope) scopes;
    LIST(struct node_share) shares;
    struct map by_key, shares_by_key; // places in the lists, counting from 1 for shares
};

static inline struct node *node_at(const struct paths *paths, uint32_t number) {
    return &paths->nodes.items[number];
}

uint32_t paths_add_scope(struct paths *paths, struct scope scope); // like scopes share a node
// The node for an object at the end of an edge. A label of NULL makes an entry an item.
uint32_t paths_step(struct paths *paths, uint32_t from, struct edge edge, const struct label *label,
                    const struct type *type);
void paths_charge(struct paths *paths, uint32_t node, struct site_share share, const char *contents);
// Adds each node's figures to those that lead to it. Afterwards nothing more can be charged.
void paths_add_up(struct paths *paths);
void path_text(const struct paths *paths, uint32_t node, struct buffer *text);
void paths_free(struct paths *paths);

double figures_bytes(const struct holder_figures *figures);
