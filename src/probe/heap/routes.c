// Objects of extensions whose layout is not known: JAX's arrays, streams, graphs. A few of each type are searched for
// the shortest chain of pointers to something that the hooks saw being made. Stale words make such chains too, so the
// route that is taken for them all is the one that leads the most of them to blocks of their own.
#include <math.h>
#include <stdlib.h>

#include "probe/heap/walk.h"

enum { DEEPEST = 4, DEEPEST_FOR_UNKNOWN = 2, SEARCHED_WORDS = 32, MOST_SEARCHED = 2048, SAMPLES = 8, TRIALS = 64 };

struct route {
    uint8_t length, words[DEEPEST];
};

struct objects_of_type {
    LIST(const struct claim *) claims;
    struct route route;
};

static const struct live_block *block_for(const struct walk *walk, const struct claim *claim, uint64_t key) {
    const struct live_block *block = block_at(walk, key);
    return block && (block->is_in_pool || claim->type->known.kind != CLASS_JAX_ARRAY) ? block : NULL;
}

static uint64_t follow(struct objects *objects, uint64_t object, struct route route) {
    for (size_t i = 0; i < route.length; i++) object = word_at(objects, object + route.words[i] * (uint64_t)WORD);
    return object;
}

static struct route search(struct walk *walk, const struct claim *claim, size_t deepest) {
    struct objects *objects = &walk->objects;
    struct place {
        uint64_t address;
        struct route route;
    } *places = xcalloc(MOST_SEARCHED, sizeof *places);
    places[0].address = claim->object;
    struct route found = {0};
    for (size_t next = 0, count = 1; next < count && !found.length && walk_may_go_on(walk); next++) {
        size_t first = next ? 0 : objects->header / WORD, end = next ? SEARCHED_WORDS : claim->type->native_size / WORD;
        for (size_t i = first; i < end && i <= UINT8_MAX && !found.length; i++) {
            struct place place = {word_at(objects, places[next].address + i * WORD), places[next].route};
            place.route.words[place.route.length++] = (uint8_t)i;
            if (block_for(walk, claim, place.address))
                found = place.route;
            else if (may_be_pointer(place.address) && place.route.length < deepest && count < MOST_SEARCHED &&
                     !map_get(&walk->visited, place.address))
                places[count++] = place;
        }
    }
    free(places);
    return found;
}

static double jax_array_bytes(struct objects *objects, const struct claim *claim) {
    for (size_t offset = objects->header; offset < claim->type->native_size; offset += WORD) {
        uint64_t abstract = word_at(objects, claim->object + offset),
                 shape = attribute_named(objects, abstract, "shape");
        uint64_t element_type = attribute_named(objects, abstract, "dtype");
        if (!shape || !element_type) continue;
        double bytes = numpy_element_bytes(objects, element_type);
        for (size_t i = 0; i < field_of(objects, shape, 0) && i < SEARCHED_WORDS; i++)
            bytes *= integer_value(objects, word_at(objects, shape + objects->layout->at.tuple_items + i * WORD));
        return bytes;
    }
    return NAN;
}

static void charge(struct walk *walk, const struct claim *claim, struct route route) {
    enum class_kind kind = claim->type->known.kind;
    uint64_t key = kind == CLASS_INTEGER ? (uint64_t)fmax(0, integer_value(&walk->objects, claim->object))
                   : route.length        ? follow(&walk->objects, claim->object, route)
                                         : 0;
    const struct live_block *block = block_for(walk, claim, key);
    if (block && claim_buffer(walk, claim->node, key))
        paths_charge(&walk->paths, claim->node, (struct site_share){block->site, block->resource, block->amount},
                     claim->type->known.plural);
    if (!block && kind == CLASS_PLAIN && claim->type->is_foreign)
        paths_charge(&walk->paths, claim->node, (struct site_share){0, RESOURCE_UNSIZED, 1}, claim->type->known.plural);
    // The hooks see no arrays of a process that keeps them all on the CPU.
    if (kind == CLASS_JAX_ARRAY && !route.length && claim_buffer(walk, claim->node, claim->object))
        charge_host_buffer(walk, claim->node, 0, jax_array_bytes(&walk->objects, claim), claim->type->known.plural);
}

static bool is_native(const struct claim *claim) {
    enum class_kind kind = claim->type->known.kind;
    return kind == CLASS_PLAIN || kind == CLASS_JAX_ARRAY || kind == CLASS_INTEGER;
}

static size_t blocks_reached(struct walk *walk, const struct objects_of_type *group, struct route route) {
    struct map reached = {0};
    for (size_t i = 0; i < group->claims.count && route.length; i += group->claims.count / TRIALS + 1) {
        uint64_t key = follow(&walk->objects, group->claims.items[i]->object, route);
        if (block_for(walk, group->claims.items[i], key)) map_set(&reached, key, 1);
    }
    size_t count = reached.count;
    map_free(&reached);
    return count;
}

// An object of an unknown type may only refer to a stream that it uses, so most of its type must have one each.
static void learn_route(struct walk *walk, struct objects_of_type *group) {
    size_t count = group->claims.count;
    enum class_kind kind = group->claims.items[0]->type->known.kind;
    if (kind == CLASS_INTEGER || !walk->request->blocks->list.count || (kind == CLASS_PLAIN && count < SAMPLES)) return;
    size_t most = kind == CLASS_PLAIN ? count / (count / TRIALS + 1) / 2 : 0;
    for (size_t i = 0; i < count; i += count / SAMPLES + 1) {
        struct route route = search(walk, group->claims.items[i], kind == CLASS_PLAIN ? DEEPEST_FOR_UNKNOWN : DEEPEST);
        size_t reached = blocks_reached(walk, group, route);
        if (reached > most || (reached && reached == most && route.length < group->route.length))
            most = reached, group->route = route;
    }
}

void charge_native_objects(struct walk *walk) {
    struct map places = {0}; // from a type, counting from 1
    LIST(struct objects_of_type) groups = {0};
    for (size_t i = 0; i < walk->claims.count; i++) {
        const struct claim *claim = &walk->claims.items[i];
        if (!is_native(claim)) continue;
        if (!groups.count || !map_get(&places, claim->type->address)) {
            LIST_PUSH(&groups)->route.length = 0;
            map_set(&places, claim->type->address, groups.count);
        }
        struct objects_of_type *group = &groups.items[map_get(&places, claim->type->address) - 1];
        *LIST_PUSH(&group->claims) = claim;
    }
    for (size_t i = 0; i < groups.count; i++) {
        struct objects_of_type *group = &groups.items[i];
        learn_route(walk, group);
        for (size_t j = 0; j < group->claims.count && walk_may_go_on(walk); j++)
            charge(walk, group->claims.items[j], group->route);
        free((void *)group->claims.items);
    }
    free(groups.items);
    map_free(&places);
}
