// Objects of extensions whose layout is not known: JAX's arrays, streams, graphs. A few of each type are searched for
// the shortest chain of pointers to something that the hooks saw being made, and that route is taken for them all.
#include <math.h>
#include <stdlib.h>

#include "probe/heap/walk.h"

enum { DEEPEST = 4, DEEPEST_FOR_UNKNOWN = 2, SEARCHED_WORDS = 32, MOST_SEARCHED = 2048, SAMPLES = 8 };

struct route {
    uint8_t length, words[DEEPEST];
};

struct learnt {
    size_t objects, searched;
    struct route route;
};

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
            if (block_at(walk, place.address))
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
    const struct live_block *block = block_at(walk, key);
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

void charge_native_objects(struct walk *walk) {
    struct map types = {0};
    struct arena arena = {0};
    for (int pass = 0; pass < 3; pass++) {
        for (size_t i = walk->claims.count; i-- && walk_may_go_on(walk);) {
            const struct claim *claim = &walk->claims.items[pass == 2 ? walk->claims.count - 1 - i : i];
            if (!is_native(claim)) continue;
            struct learnt *learnt = (struct learnt *)map_get(&types, claim->type->address);
            if (!learnt)
                map_set(&types, claim->type->address, (uint64_t)(learnt = arena_alloc(&arena, 1, sizeof *learnt)));
            bool is_array = claim->type->known.kind == CLASS_JAX_ARRAY;
            if (pass == 0) learnt->objects++;
            if (pass == 2) charge(walk, claim, learnt->route);
            if (pass != 1 || claim->type->known.kind == CLASS_INTEGER || !walk->request->blocks->list.count ||
                (!is_array && learnt->objects < SAMPLES) || learnt->searched++ % (learnt->objects / SAMPLES + 1))
                continue;
            size_t deepest = learnt->route.length ? learnt->route.length - 1U
                             : is_array           ? DEEPEST
                                                  : DEEPEST_FOR_UNKNOWN;
            struct route route = deepest ? search(walk, claim, deepest) : learnt->route;
            if (route.length) learnt->route = route;
        }
    }
    map_free(&types);
    arena_free(&arena);
}
