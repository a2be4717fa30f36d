// Charges the memory that objects stand for, each buffer once.
#include <math.h>
#include <stdlib.h>

#include "probe/heap/walk.h"

static const double LARGEST_BUFFER = 0x1p42;

const struct live_block *block_at(const struct walk *walk, uint64_t key) {
    uint64_t number = map_get(&walk->request->blocks->numbers, key);
    return number ? &walk->request->blocks->list.items[number - 1] : NULL;
}

bool claim_buffer(struct walk *walk, uint32_t node, uint64_t address) {
    uint32_t earlier = (uint32_t)map_get(&walk->claimed, address);
    struct node *owner = node_at(&walk->paths, earlier);
    if (earlier && owner->variable != node_at(&walk->paths, node)->variable) owner->is_aliased = true;
    if (!earlier && address) map_set(&walk->claimed, address, node);
    return !earlier && address;
}

void charge_host_buffer(struct walk *walk, uint32_t node, uint64_t address, double bytes, const char *contents) {
    enum page_use use = pages_use(walk->objects.pages, address);
    const struct live_block *block = block_at(walk, address);
    if (!(bytes < LARGEST_BUFFER) || use == PAGE_FILE) return;
    struct site_share share = {0, use == PAGE_PRIVATE ? RESOURCE_HOST : RESOURCE_SHARED, bytes};
    if (use == PAGE_OTHER || (block && block->resource == RESOURCE_PINNED)) share.resource = RESOURCE_PINNED;
    if (share.resource == RESOURCE_HOST && address)
        share.amount *= pages_written_share(walk->objects.pages, address, bytes);
    paths_charge(&walk->paths, node, share, contents);
    if (use == PAGE_SHARED_UNLINKED)
        paths_charge(&walk->paths, node, (struct site_share){0, RESOURCE_DESCRIPTORS, 1}, NULL);
}

static void add_weight(struct walk *walk, const struct claim *claim, enum weight weight, double bytes) {
    node_at(&walk->paths, claim->node)->weights[weight] += (float)fmin(bytes, LARGEST_BUFFER);
}

// The size of an element is in different places in NumPy 1 and 2. In 1, the second is a pointer or nothing.
double numpy_element_bytes(struct objects *objects, uint64_t element_type) {
    enum { SIZE_IN_1 = 2, SIZE_IN_2 = 3 };
    uint64_t newer = field_of(objects, element_type, SIZE_IN_2);
    return newer && !may_be_pointer(newer) ? (double)newer : (uint32_t)field_of(objects, element_type, SIZE_IN_1);
}

static void charge_numpy_array(struct walk *walk, const struct claim *claim) {
    enum { DATA = 0, DIMENSIONS = 1, SHAPE = 2, ELEMENT_TYPE = 5, FLAGS = 6, OWNS_DATA = 4, MOST_DIMENSIONS = 64 };
    struct objects *objects = &walk->objects;
    double bytes = numpy_element_bytes(objects, field_of(objects, claim->object, ELEMENT_TYPE));
    for (uint32_t i = 0; i < (uint32_t)field_of(objects, claim->object, DIMENSIONS) && i < MOST_DIMENSIONS; i++)
        bytes *= (double)word_at(objects, field_of(objects, claim->object, SHAPE) + i * WORD);
    if (!claim->is_base) add_weight(walk, claim, WEIGHT_SEEN, bytes);
    uint64_t data = field_of(objects, claim->object, DATA);
    if (!(field_of(objects, claim->object, FLAGS) & OWNS_DATA) || !claim_buffer(walk, claim->node, data)) return;
    add_weight(walk, claim, WEIGHT_STORED, bytes);
    charge_host_buffer(walk, claim->node, data, bytes, claim->type->known.plural);
}

static void charge_cupy_block(struct walk *walk, const struct claim *claim) {
    struct objects *objects = &walk->objects;
    uint64_t address = field_of(objects, claim->object, 0);
    double bytes = (double)field_of(objects, claim->object, 1);
    if (!(bytes < LARGEST_BUFFER) || !claim_buffer(walk, claim->node, address)) return;
    add_weight(walk, claim, WEIGHT_STORED, bytes);
    paths_charge(&walk->paths, claim->node, (struct site_share){0, RESOURCE_GPU, bytes}, claim->type->known.plural);
}

static void charge(struct walk *walk, struct tensor_reader *tensors, const struct claim *claim) {
    enum { CUPY_ELEMENTS = 2, WIDEST_ELEMENT = 16 };
    const char *contents = claim->type->known.plural;
    switch (claim->type->known.kind) {
    case CLASS_TENSOR:
    case CLASS_TENSOR_STORAGE:
        charge_tensor(tensors, claim);
        break;
    case CLASS_NUMPY_ARRAY:
        charge_numpy_array(walk, claim);
        break;
    case CLASS_CUPY_ARRAY:
        if (!claim->is_base)
            add_weight(walk, claim, WEIGHT_SEEN,
                       WIDEST_ELEMENT * (double)field_of(&walk->objects, claim->object, CUPY_ELEMENTS));
        break;
    case CLASS_CUPY_BLOCK:
        charge_cupy_block(walk, claim);
        break;
    case CLASS_DESCRIPTOR:
        if ((int32_t)field_of(&walk->objects, claim->object, 0) >= 0 && claim_buffer(walk, claim->node, claim->object))
            paths_charge(&walk->paths, claim->node, (struct site_share){0, RESOURCE_DESCRIPTORS, 1}, contents);
        break;
    case CLASS_UNSIZED:
        if (claim_buffer(walk, claim->node, claim->object))
            paths_charge(&walk->paths, claim->node, (struct site_share){0, RESOURCE_UNSIZED, 1}, contents);
        break;
    default:
        break;
    }
}

// The walk may have taken many steps of the job, each of which gave a variable a new array.
static void bring_up_to_date(struct walk *walk, struct claim *claim, size_t *looks) {
    enum { MOST_LOOKS = 2048 };
    const struct node *node = node_at(&walk->paths, claim->node);
    if (claim->is_base || claim->type->known.kind < CLASS_TENSOR || !node->label || node->objects > 1 ||
        node->type != claim->type || ++*looks > MOST_LOOKS)
        return;
    uint64_t object = object_now(walk, node);
    if (object) claim->object = object;
}

// A model's parameters are its own, whatever else refers to them. What a graph saved goes to any variable that has it.
void settle_claims(struct walk *walk) {
    struct tensor_reader *tensors = tensor_reader_new(walk);
    size_t looks[2] = {0};
    pages_forget_all(walk->objects.pages);
    for (int is_owned = 1; is_owned >= 0; is_owned--)
        for (size_t i = 0; i < walk->claims.count && walk_may_go_on(walk); i++) {
            if (walk->claims.items[i].is_owned != is_owned) continue;
            bring_up_to_date(walk, &walk->claims.items[i], &looks[is_owned]);
            charge(walk, tensors, &walk->claims.items[i]);
        }
    charge_graphs(tensors);
    tensor_reader_free(tensors);
    charge_native_objects(walk);
    walk->claims.count = 0;
}
