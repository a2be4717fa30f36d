// Objects that only a cycle refers to. As in Python's own collector, an object is alive if it has more references than
// the other candidates account for. A reference that this reader misses therefore keeps it alive.
#include <stdlib.h>
#include <string.h>

#include "probe/heap/walk.h"

// Each collected object has two links in front of it. The lists' heads lie among the collector's first words.
enum { LINK_BYTES = 2 * WORD, LINK_FLAGS = 3, SEARCHED_WORDS = 24, MOST_CANDIDATES = 1 << 21 };
enum { MOST_REFERENCES = 8 * MOST_CANDIDATES };

struct candidate {
    uint64_t object;
    const struct type *type;
    int64_t unexplained;
    uint32_t first_target, target_count;
    bool is_alive;
};

struct candidates {
    LIST(struct candidate) list;
    struct map numbers;     // counting from 1
    LIST(uint32_t) targets; // of the references among them, as places in the list
};

static uint64_t link_at(struct objects *objects, uint64_t address) {
    return word_at(objects, address) & ~(uint64_t)LINK_FLAGS;
}

static void add_list(struct walk *walk, uint64_t head, struct candidates *candidates) {
    struct objects *objects = &walk->objects;
    pages_forget(objects->pages, head, LINK_BYTES);
    uint64_t link = link_at(objects, head);
    pages_forget(objects->pages, link, LINK_BYTES);
    if (link_at(objects, link + WORD) != head) return;
    for (uint64_t left = 2 * walk->count + MOST_CANDIDATES; left && link != head && walk_may_go_on(walk); left--) {
        uint64_t object = link + LINK_BYTES;
        const struct type *type = type_of(objects, object);
        if (!type || map_get(&candidates->numbers, object) || candidates->list.count == MOST_CANDIDATES) return;
        if (!map_get(&walk->visited, object) && type->known.kind != CLASS_MODULE) {
            *LIST_PUSH(&candidates->list) =
                (struct candidate){object, type, (int64_t)references_to(objects, object), .is_alive = false};
            map_set(&candidates->numbers, object, candidates->list.count);
        }
        link = link_at(objects, link);
    }
}

// The references are kept, as following them in the job's memory would cost a page each.
static void find_references(struct walk *walk, struct candidates *candidates) {
    for (size_t i = 0; i < candidates->list.count && walk_may_go_on(walk); i++) {
        struct candidate *candidate = &candidates->list.items[i];
        edges_of(&walk->objects, (struct edge){candidate->object, .kind = EDGE_ITEM}, candidate->type, &walk->edges);
        candidate->first_target = (uint32_t)candidates->targets.count;
        for (size_t e = 0; e < walk->edges.list.count; e++) {
            uint64_t number = map_get(&candidates->numbers, walk->edges.list.items[e].object);
            if (!number || candidates->targets.count == MOST_REFERENCES) continue;
            candidates->list.items[number - 1].unexplained--;
            *LIST_PUSH(&candidates->targets) = (uint32_t)(number - 1);
            candidate->target_count++;
        }
    }
}

static void mark_alive(struct candidates *candidates) {
    LIST(struct candidate *) stack = {0};
    for (size_t i = 0; i < candidates->list.count; i++) {
        struct candidate *candidate = &candidates->list.items[i];
        if ((candidate->is_alive = candidate->unexplained != 0)) *LIST_PUSH(&stack) = candidate;
    }
    while (stack.count) {
        const struct candidate *alive = stack.items[--stack.count];
        for (size_t i = 0; i < alive->target_count; i++) {
            struct candidate *target = &candidates->list.items[candidates->targets.items[alive->first_target + i]];
            if (!target->is_alive) (*LIST_PUSH(&stack) = target)->is_alive = true;
        }
    }
    free((void *)stack.items);
}

// A cycle is named after the class in it, or failing that after an exception or a function.
static unsigned cost_of_name(const struct type *type) {
    enum class_kind kind = type->known.kind;
    if (kind == CLASS_PLAIN && strchr(type->name, '.')) return 0;
    return kind == CLASS_EXCEPTION || kind == CLASS_FUNCTION ? COST_KEY : COST_BOUNDED;
}

void walk_garbage(struct walk *walk) {
    struct objects *objects = &walk->objects;
    uint32_t collector = objects->layout->at.interpreter_collector;
    if (!collector || objects->header > LINK_BYTES) return; // free-threaded builds keep no lists
    struct candidates candidates = {0};
    for (size_t i = 0; i < SEARCHED_WORDS; i++)
        add_list(walk, first_interpreter(&walk->objects) + collector + i * WORD, &candidates);
    find_references(walk, &candidates);
    mark_alive(&candidates);
    uint32_t scope = paths_add_scope(&walk->paths, (struct scope){.prefix = "", .is_garbage = true});
    for (size_t i = 0; i < candidates.list.count && walk_may_go_on(walk); i++) {
        const struct candidate *candidate = &candidates.list.items[i];
        if (candidate->is_alive) continue;
        walk->queued++;
        *LIST_PUSH(&walk->queues[cost_of_name(candidate->type)]) =
            (struct pending){.edge = {candidate->object, .kind = EDGE_ATTRIBUTE},
                             .type = candidate->type,
                             .label = &candidate->type->unnamed,
                             .from = scope,
                             .cost = (uint8_t)cost_of_name(candidate->type)};
    }
    walk_run(walk);
    free(candidates.list.items);
    free(candidates.targets.items);
    map_free(&candidates.numbers);
}
