// PyTorch's tensors and autograd graphs. Their layout differs between versions, so C++ objects are told by their type
// information, and fields are found beside those that can be checked.
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "probe/heap/walk.h"

enum native_class { NATIVE_OTHER = 1, NATIVE_TENSOR, NATIVE_STORAGE, NATIVE_NODE, NATIVE_LEAF_NODE };
enum { NODE_DEPTH = 4 }; // its longest path to a leaf, in words
enum { MOST_NODES_A_PATH = 20000, MOST_NODES = 100000, LARGEST_NODE = 2048, LARGEST_VECTOR = 1 << 16 };

struct head {
    uint64_t node, depth;
    uint32_t path;
};

struct tensor_reader {
    struct walk *walk;
    struct objects *objects;
    struct map classes; // by table of virtual functions
    struct map nodes;   // those that were visited
    LIST(struct head) heads, stack;
};

struct buffer_of_tensor {
    uint64_t address;
    double bytes;
    bool is_on_gpu;
};

struct tensor_reader *tensor_reader_new(struct walk *walk) {
    struct tensor_reader *reader = xcalloc(1, sizeof *reader);
    reader->walk = walk;
    reader->objects = &walk->objects;
    return reader;
}

void tensor_reader_free(struct tensor_reader *reader) {
    map_free(&reader->classes);
    map_free(&reader->nodes);
    free(reader->heads.items);
    free(reader->stack.items);
    free(reader);
}

// Type information has a name, and then a base or a count of bases before the first.
static enum native_class read_class(struct objects *objects, uint64_t information) {
    enum { MOST_BASES = 6 };
    static const struct {
        const char *name;
        enum native_class class;
    } KNOWN[] = {{"N3c1010TensorImplE", NATIVE_TENSOR},
                 {"N3c1011StorageImplE", NATIVE_STORAGE},
                 {"N5torch8autograd14AccumulateGradE", NATIVE_LEAF_NODE},
                 {"N5torch8autograd4NodeE", NATIVE_NODE}};
    for (int i = 0; i < MOST_BASES && may_be_pointer(information); i++) {
        char name[40];
        pages_text(objects->pages, word_at(objects, information + WORD), name, sizeof name);
        for (size_t k = 0; k < COUNT_OF(KNOWN); k++)
            if (text_is(name, KNOWN[k].name)) return KNOWN[k].class;
        uint64_t base = word_at(objects, information + 2 * WORD);
        information = may_be_pointer(base) && base >> 36 ? base : word_at(objects, information + 3 * WORD);
    }
    return NATIVE_OTHER;
}

static enum native_class class_at(struct tensor_reader *reader, uint64_t address) {
    uint64_t table = may_be_pointer(address) ? word_at(reader->objects, address) : 0;
    if (!may_be_pointer(table)) return NATIVE_OTHER;
    if (!map_get(&reader->classes, table))
        map_set(&reader->classes, table, read_class(reader->objects, word_at(reader->objects, table - WORD)));
    return (enum native_class)map_get(&reader->classes, table);
}

// The index of the first of these words that points to an object of the class; 0 for none.
static size_t find_word(struct tensor_reader *reader, uint64_t address, size_t first, size_t last,
                        enum native_class class) {
    for (size_t i = first; i <= last; i++)
        if (class_at(reader, word_at(reader->objects, address + i * WORD)) == class) return i;
    return 0;
}

// A storage starts like a tensor, so its data is as far in as the tensor's pointer to it.
static struct buffer_of_tensor read_storage(struct objects *objects, uint64_t storage, size_t data) {
    enum { DEVICE = 3, BYTES = 4, ON_CPU = 0, ON_GPU = 1 };
    uint8_t device = (uint8_t)word_at(objects, storage + (data + DEVICE) * WORD);
    uint64_t bytes = word_at(objects, storage + (data + BYTES) * WORD);
    if (device > ON_GPU || bytes >> 42) return (struct buffer_of_tensor){0};
    return (struct buffer_of_tensor){word_at(objects, storage + data * WORD), (double)bytes, device == ON_GPU};
}

static struct buffer_of_tensor buffer_of(struct tensor_reader *reader, uint64_t tensor) {
    size_t at = find_word(reader, tensor, 2, 3, NATIVE_STORAGE);
    return at ? read_storage(reader->objects, word_at(reader->objects, tensor + at * WORD), at)
              : (struct buffer_of_tensor){0};
}

// Gives the bytes that were charged.
static double charge_buffer(struct walk *walk, uint32_t node, struct buffer_of_tensor buffer, double scale) {
    const struct live_block *block = block_at(walk, buffer.address);
    bool is_hooked = block && block->is_in_pool;
    double bytes = scale * (is_hooked ? block->amount : buffer.bytes);
    if (buffer.is_on_gpu)
        paths_charge(&walk->paths, node, (struct site_share){is_hooked ? block->site : 0, RESOURCE_GPU, bytes},
                     "tensors");
    else
        charge_host_buffer(walk, node, buffer.address, bytes, "tensors");
    return bytes;
}

// The count and type of the elements lie at a fixed distance from the tensor's pointer back to its Python object.
static double bytes_seen(struct objects *objects, uint64_t tensor, uint64_t object) {
    enum { FIRST = 5, LAST = 10, ELEMENTS = 13, ELEMENT_TYPE = 14, WIDEST = 16 };
    static const uint8_t WIDTHS[] = {1, 1, 2, 4, 8, 2, 4, 8, 4, 8, 16, 1, 1, 1, 4, 2};
    for (uint64_t place = tensor + FIRST * WORD; place <= tensor + LAST * WORD; place += WORD) {
        if ((word_at(objects, place) | 1) != (object | 1)) continue;
        uint16_t type = (uint16_t)word_at(objects, place + ELEMENT_TYPE * WORD);
        return (double)word_at(objects, place + ELEMENTS * WORD) * (type < COUNT_OF(WIDTHS) ? WIDTHS[type] : WIDEST);
    }
    return INFINITY;
}

static void add_gradient_and_graph(struct tensor_reader *reader, uint64_t tensor, uint32_t node) {
    enum { NAME = 1, SHORT_NAME = 3, AFTER_SHORT_NAME = 5, LAST_AUTOGRAD_WORD = 6 };
    struct objects *objects = reader->objects;
    size_t storage = find_word(reader, tensor, 2, 3, NATIVE_STORAGE);
    uint64_t autograd = storage ? word_at(objects, tensor + (storage + 1) * WORD) : 0;
    if (!autograd) return;
    // C++11's strings keep a short text inside. What an empty name leaves unused may point to any tensor or node.
    bool has_name_inside = word_at(objects, autograd + NAME * WORD) == autograd + SHORT_NAME * WORD;
    size_t first = has_name_inside ? AFTER_SHORT_NAME : NAME + 1;
    size_t at = find_word(reader, autograd, first, LAST_AUTOGRAD_WORD - 1, NATIVE_TENSOR);
    struct buffer_of_tensor gradient =
        at ? buffer_of(reader, word_at(objects, autograd + at * WORD)) : (struct buffer_of_tensor){0};
    if (claim_buffer(reader->walk, node, gradient.address)) charge_buffer(reader->walk, node, gradient, 1);
    if (!(at = find_word(reader, autograd, first + 1, LAST_AUTOGRAD_WORD, NATIVE_NODE))) return;
    uint64_t head = word_at(objects, autograd + at * WORD);
    *LIST_PUSH(&reader->heads) = (struct head){head, word_at(objects, head + NODE_DEPTH * WORD), node};
}

void charge_tensor(struct tensor_reader *reader, const struct claim *claim) {
    enum { NATIVE_BYTES = 400 }; // a tensor's and a storage's own, with the allocator's padding
    struct walk *walk = reader->walk;
    bool is_storage = claim->type->known.kind == CLASS_TENSOR_STORAGE;
    size_t first = reader->objects->header / WORD;
    size_t at = find_word(reader, claim->object, first, first + 1, is_storage ? NATIVE_STORAGE : NATIVE_TENSOR);
    if (!at) return;
    uint64_t native = word_at(reader->objects, claim->object + at * WORD);
    size_t data = word_at(reader->objects, native + 2 * WORD) >> 16 ? 2 : 3; // a small number is a count of references
    struct buffer_of_tensor buffer =
        is_storage ? read_storage(reader->objects, native, data) : buffer_of(reader, native);
    float *weights = node_at(&walk->paths, claim->node)->weights;
    weights[WEIGHT_SEEN] +=
        (float)fmin(buffer.bytes, is_storage ? INFINITY : bytes_seen(reader->objects, native, claim->object));
    if (claim_buffer(walk, claim->node, buffer.address)) {
        charge_buffer(walk, claim->node, buffer, 1);
        weights[WEIGHT_STORED] += (float)buffer.bytes;
    }
    if (is_storage || !claim_buffer(walk, claim->node, native)) return;
    paths_charge(&walk->paths, claim->node, (struct site_share){0, RESOURCE_HOST, NATIVE_BYTES}, "tensors");
    add_gradient_and_graph(reader, native, claim->node);
}

struct graph {
    uint32_t path;
    LIST(struct buffer_of_tensor) saved;
    double bytes; // of the nodes themselves
    size_t nodes;
};

static void read_word_of_node(struct tensor_reader *reader, struct graph *graph, uint64_t word, bool is_edge) {
    enum native_class class = class_at(reader, word);
    if (is_edge && class == NATIVE_NODE && !map_get(&reader->nodes, word))
        *LIST_PUSH(&reader->stack) = (struct head){word, word_at(reader->objects, word + NODE_DEPTH * WORD), 0};
    if (class != NATIVE_TENSOR) return;
    struct buffer_of_tensor buffer = buffer_of(reader, word);
    if (!buffer.address || map_get(&reader->walk->claimed, buffer.address)) return;
    map_set(&reader->walk->claimed, buffer.address, graph->path);
    *LIST_PUSH(&graph->saved) = buffer;
}

// What it saved is in its own words, or in vectors: a start, an end and a capacity. A node's first vector has its
// edges. Its unused words may point to any node that was there before it.
static void read_words(struct tensor_reader *reader, struct graph *graph, uint64_t address, size_t bytes,
                       bool has_edges) {
    struct objects *objects = reader->objects;
    for (uint64_t place = address + WORD; place < address + bytes; place += WORD) {
        uint64_t word = word_at(objects, place), end = word_at(objects, place + WORD);
        if (!may_be_pointer(word)) continue;
        if (end <= word || end - word > LARGEST_VECTOR || word_at(objects, place + 2 * WORD) - end > LARGEST_VECTOR ||
            class_at(reader, word) != NATIVE_OTHER) {
            read_word_of_node(reader, graph, word, false);
            continue;
        }
        graph->bytes += (double)(end - word) + 2 * WORD;
        for (; word < end && walk_may_go_on(reader->walk); word += WORD)
            read_word_of_node(reader, graph, word_at(objects, word), has_edges);
        has_edges = false;
        place += 2 * WORD;
    }
}

static void read_node(struct tensor_reader *reader, struct graph *graph, uint64_t node) {
    enum { USUAL_BYTES = 512, SIZE_FLAGS = 7, FIRST_OWN_WORD = 16 };
    struct objects *objects = reader->objects;
    size_t bytes = word_at(objects, node - WORD) & ~(uint64_t)SIZE_FLAGS; // as glibc's malloc keeps it
    if (bytes < FIRST_OWN_WORD * WORD || bytes > LARGEST_NODE) bytes = USUAL_BYTES;
    graph->bytes += (double)bytes;
    graph->nodes++;
    read_words(reader, graph, node, bytes - WORD, true);
    // A function that was written in Python keeps what it saved in its context, to which its node points.
    for (uint64_t place = node + FIRST_OWN_WORD * WORD; place < node + bytes - WORD; place += WORD) {
        uint64_t context = word_at(objects, place);
        const struct type *type = may_be_pointer(context) ? type_of(objects, context) : NULL;
        if (type && type->known.kind == CLASS_AUTOGRAD_CONTEXT)
            read_words(reader, graph, context, type->native_size, false);
    }
}

static int deepest_first(const void *left, const void *right) {
    const struct head *a = left, *b = right;
    return (a->depth < b->depth) - (a->depth > b->depth);
}

// Side branches are read before the chain goes on, so the depth that is left says what share of it was read.
static double read_graph(struct tensor_reader *reader, struct graph *graph, struct head head) {
    reader->stack.count = 0;
    *LIST_PUSH(&reader->stack) = head;
    while (reader->stack.count && graph->nodes < MOST_NODES_A_PATH && reader->nodes.count < MOST_NODES &&
           walk_may_go_on(reader->walk)) {
        uint64_t node = reader->stack.items[--reader->stack.count].node;
        if (map_get(&reader->nodes, node)) continue;
        map_set(&reader->nodes, node, 1);
        size_t before = reader->stack.count;
        read_node(reader, graph, node);
        qsort(reader->stack.items + before, reader->stack.count - before, sizeof head, deepest_first);
    }
    double left = 0;
    for (size_t i = 0; i < reader->stack.count; i++) left = fmax(left, (double)reader->stack.items[i].depth + 1);
    return fmax(0, 1 - left / ((double)head.depth + 1));
}

static int by_path(const void *left, const void *right) {
    const struct head *a = left, *b = right;
    return a->path != b->path ? (a->path > b->path) - (a->path < b->path) : -deepest_first(left, right);
}

struct group {
    const struct head *heads;
    size_t count;
};

// Many graphs come before one, and a long one before a short one: the last step's loss is in a list's or a total's too.
static int largest_first(const void *left, const void *right) {
    const struct group *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count) : deepest_first(a->heads, b->heads);
}

static void charge_group(struct tensor_reader *reader, struct group group) {
    struct graph graph = {.path = group.heads->path};
    double read = 0, share = 1;
    for (size_t i = 0; i < group.count && share == 1; i++) read += share = read_graph(reader, &graph, group.heads[i]);
    double scale = read > 0 ? (double)group.count / read : 1, bytes = scale * graph.bytes;
    paths_charge(&reader->walk->paths, graph.path, (struct site_share){0, RESOURCE_HOST, bytes}, "tensors");
    for (size_t i = 0; i < graph.saved.count; i++)
        bytes += charge_buffer(reader->walk, graph.path, graph.saved.items[i], scale);
    node_at(&reader->walk->paths, graph.path)->weights[WEIGHT_GRAPHS] += (float)bytes;
    free(graph.saved.items);
}

void charge_graphs(struct tensor_reader *reader) {
    LIST(struct group) groups = {0};
    if (!reader->heads.count) return;
    qsort(reader->heads.items, reader->heads.count, sizeof *reader->heads.items, by_path);
    for (size_t i = 0; i < reader->heads.count; i++) {
        const struct head *head = &reader->heads.items[i];
        if (!i || head->path != head[-1].path) LIST_PUSH(&groups)->heads = head;
        groups.items[groups.count - 1].count++;
    }
    qsort(groups.items, groups.count, sizeof *groups.items, largest_first);
    for (size_t i = 0; i < groups.count; i++) charge_group(reader, groups.items[i]);
    free(groups.items);
}
