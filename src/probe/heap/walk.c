// Visits each object once, in the order of its path's cost.
#include "probe/heap/walk.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/strings.h"

enum {
    MANY_EDGES = 4096,
    IMMORTAL = 1 << 29,
    MOST_SECOND_LOOKS = 32,
    WORK_BETWEEN_CHECKS = 2048,
    LONGEST_KEY = 40,
    SMALL_BYTES = 16 << 10
};

bool walk_may_go_on(struct walk *walk) {
    const atomic_bool *is_cancelled = walk->request->is_cancelled;
    if (++walk->work % WORK_BETWEEN_CHECKS == 0)
        walk->is_cut_short |= (double)(walk->count + walk->queued + walk->claims.count) > walk->most_objects ||
                              clock_thread_cpu() > walk->deadline || (is_cancelled && atomic_load(is_cancelled));
    return !walk->is_cut_short;
}

uint64_t object_now(struct walk *walk, const struct node *node) {
    enum { TRIES = 3 };
    for (int i = 0; i < TRIES; i++) {
        uint64_t object =
            edge_again(&walk->objects, (struct edge){node->source, .kind = node->source_kind}, node->label);
        const struct type *type = type_through_cell(&walk->objects, &object);
        if (type && type->hash == node->type->hash) return object;
    }
    return 0;
}

// Any other key is data, and so is an attribute that could not be written as one.
static bool is_like_name(const char *text, bool is_key) {
    size_t length = 0, digits = 0;
    for (; text[length]; length++) {
        if (!isalnum((unsigned char)text[length]) && !strchr(is_key ? "_-./" : "_", text[length]) &&
            (is_key || (unsigned char)text[length] < 128))
            return false;
        digits += isdigit((unsigned char)text[length]) != 0;
    }
    return length && length <= (is_key ? LONGEST_KEY : 2 * LONGEST_KEY) && !isdigit((unsigned char)*text) &&
           digits <= (is_key ? 3 : 6);
}

static bool is_namespace(const struct known_class *known, const struct label *label) {
    for (size_t i = 0; i < COUNT_OF(known->namespaces) && known->namespaces[i]; i++)
        if (text_is(label->text, known->namespaces[i])) return true;
    return false;
}

static bool stands_for_memory(struct walk *walk, const struct type *type) {
    if (type->known.kind >= CLASS_DESCRIPTOR) return true;
    bool is_extension = type->native_size > walk->objects.header && strchr(type->classes, '.');
    return type->known.kind == CLASS_PLAIN && (type->is_foreign || (is_extension && walk->request->blocks->list.count));
}

static void charge_object(struct walk *walk, uint32_t node, double bytes, const struct type *type) {
    paths_charge(&walk->paths, node, (struct site_share){0, RESOURCE_HOST, bytes}, type->known.plural);
    walk->count++;
}

// False if another path came first.
static bool is_first_visit(struct walk *walk, uint64_t object, uint32_t from) {
    uint32_t earlier = (uint32_t)map_get(&walk->visited, object);
    if (!earlier) return true;
    struct node *node = node_at(&walk->paths, earlier);
    if (node->variable != node_at(&walk->paths, from)->variable) node->is_aliased = true;
    return false;
}

// Small things that lead nowhere are charged to what refers to them. False for anything else.
static bool charge_leaf(struct walk *walk, struct edge edge, const struct type *type, uint32_t from) {
    if (type->known.kind < CLASS_LEAF || type->known.kind > CLASS_BYTES) return false;
    if (references_to(&walk->objects, edge.object) >= IMMORTAL) return true;
    double bytes = object_bytes(&walk->objects, edge.object, type);
    bool is_handle = type->known.kind == CLASS_INTEGER && walk->request->blocks->list.count &&
                     block_at(walk, (uint64_t)fmax(0, integer_value(&walk->objects, edge.object)));
    if (bytes > SMALL_BYTES || is_handle) return false;
    if (references_to(&walk->objects, edge.object) > 1) {
        if (map_get(&walk->visited, edge.object)) return true;
        map_set(&walk->visited, edge.object, from);
    }
    charge_object(walk, from, bytes, type);
    return true;
}

static void queue_edge(struct walk *walk, struct edge edge, struct edge source, uint32_t from, unsigned cost) {
    struct objects *objects = &walk->objects;
    const struct type *type = type_of(objects, edge.object), *owner = node_at(&walk->paths, from)->type;
    // A variable that each step sets anew may have let go of its object since its own page was read.
    if (!type && edge.kind <= EDGE_ENTRY && edge_label(objects, edge) && walk->second_looks++ < MOST_SECOND_LOOKS) {
        edge.object = edge_again(objects, source, edge_label(objects, edge));
    }
    if (!type || type->known.kind == CLASS_CELL) type = type_through_cell(objects, &edge.object);
    if (!type || type->known.kind == CLASS_MODULE || charge_leaf(walk, edge, type, from)) return;
    // No other path can want what has one reference, so it is read at once, while its pages are at hand.
    bool is_sole = type->known.kind < CLASS_DESCRIPTOR && references_to(objects, edge.object) == 1;
    if (!is_sole && type->known.kind < CLASS_DESCRIPTOR && !is_first_visit(walk, edge.object, from)) return;

    const struct label *label = edge_label(objects, edge);
    if (edge.kind <= EDGE_VARIABLE && !label) return;
    if (label && !is_like_name(label->text, edge.kind == EDGE_ENTRY)) label = NULL, edge.index = UINT32_MAX;
    if (label && edge.kind == EDGE_ATTRIBUTE && owner && type->known.kind == CLASS_DICT &&
        is_namespace(&owner->known, label))
        edge.kind = EDGE_NAMESPACE, edge.is_owned = true;
    else if (edge.kind != EDGE_NAMESPACE)
        cost += 1 + (edge.kind == EDGE_KEY ? COST_KEY : 0) + (label && *label->text == '_' ? COST_UNDERSCORE : 0);
    if (label && owner && owner->known.borrowed && text_is(label->text, owner->known.borrowed)) cost += COST_BORROWED;

    cost = cost < COST_COUNT ? cost : COST_COUNT - 1;
    walk->queued++;
    *(is_sole ? LIST_PUSH(&walk->sole) : LIST_PUSH(&walk->queues[cost])) =
        (struct pending){edge, type, label, source.object, from, (uint8_t)cost, source.kind, source.is_owned};
}

static int by_address(const void *left, const void *right) {
    const struct edge *a = left, *b = right;
    return (a->object > b->object) - (a->object < b->object);
}

void walk_follow(struct walk *walk, struct edge source, uint32_t node, unsigned cost) {
    // In any other order, each item of a large container would cost a page.
    if (walk->edges.list.count > MANY_EDGES)
        qsort(walk->edges.list.items, walk->edges.list.count, sizeof source, by_address);
    for (size_t i = 0; i < walk->edges.list.count && walk_may_go_on(walk); i++)
        if (!i || walk->edges.list.items[i].kind != EDGE_ITEM ||
            walk->edges.list.items[i].object != walk->edges.list.items[i - 1].object)
            queue_edge(walk, walk->edges.list.items[i], source, node, cost);
}

static double owner_number(struct walk *walk, const struct pending *pending, const char *name) {
    return integer_value(&walk->objects, pending->source_kind == EDGE_NAMESPACE
                                             ? dict_entry_named(&walk->objects, pending->source, name)
                                             : attribute_named(&walk->objects, pending->source, name));
}

// A class may keep its limit beside the container that it bounds, and may count in something other than items.
static double limit_from_owner(struct walk *walk, const struct pending *pending, double items) {
    const struct type *owner = node_at(&walk->paths, pending->from)->type;
    if (!owner || !owner->known.limit || !pending->label || !text_is(pending->label->text, owner->known.stored))
        return NAN;
    double most = owner_number(walk, pending, owner->known.limit),
           level = owner->known.level ? owner_number(walk, pending, owner->known.level) : NAN;
    if (fabs(level - items) > 1 + items / 10) most = ceil(most * items / level);
    return most > 0 && isfinite(most) ? most : NAN;
}

static void visit(struct walk *walk, struct pending pending) {
    struct edge edge = pending.edge;
    walk->queued--;
    const struct type *type = pending.type;
    bool is_first = is_first_visit(walk, edge.object, pending.from);
    bool is_claim = type->known.kind == CLASS_INTEGER || stands_for_memory(walk, type);
    if (!is_first && (type->known.kind < CLASS_DESCRIPTOR || !is_claim)) return;
    uint32_t number = paths_step(&walk->paths, pending.from, edge, pending.label, type);
    struct node *node = node_at(&walk->paths, number);
    if (node->parent == pending.from) node->source = pending.source, node->source_kind = pending.source_kind;
    if (is_claim)
        *LIST_PUSH(&walk->claims) = (struct claim){edge.object, type, number, pending.is_owned,
                                                   .is_base = edge.kind == EDGE_HIDDEN && number == pending.from};
    if (!is_first) return;
    map_set(&walk->visited, edge.object, number);
    charge_object(walk, number, object_bytes(&walk->objects, edge.object, type), type);
    edges_of(&walk->objects, edge, type, &walk->edges);

    double items = walk->edges.items,
           limit = isnan(walk->edges.limit) ? limit_from_owner(walk, &pending, items) : walk->edges.limit;
    if (!isnan(items) && node->type == type) {
        node->figures.limit = isnan(node->figures.items) ? limit : node->figures.limit + limit;
        node->figures.items = fmax(node->figures.items, 0) + items;
    }
    const struct scope *scope = &walk->paths.scopes.items[node->scope];
    bool is_task = type->known.kind == CLASS_GENERATOR && !scope->is_garbage && (!scope->is_user || !pending.label);
    uint32_t own_scope = is_task ? scope_of_coroutine(walk, edge.object) : 0;
    walk_follow(walk, edge, own_scope ? own_scope : number, pending.cost + (isnan(limit) ? 0 : COST_BOUNDED));
}

void walk_run(struct walk *walk) {
    for (size_t cost = 0, next = 0; cost < COST_COUNT && walk_may_go_on(walk);) {
        if (walk->sole.count) {
            visit(walk, walk->sole.items[--walk->sole.count]);
        } else if (next < walk->queues[cost].count) {
            visit(walk, walk->queues[cost].items[next++]);
        } else {
            free(walk->queues[cost].items);
            memset(&walk->queues[cost++], 0, sizeof *walk->queues);
            next = 0;
        }
    }
}
