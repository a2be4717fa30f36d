// What the parts of the heap reader share. The walk gives each object to the cheapest path that leads to it, and the
// costs are set so that this is the path that a user would write.
#pragma once
#include "probe/heap/paths.h"

enum {
    COST_MAIN_MODULE = 0,
    COST_USER_MODULE = 1,
    COST_OUTERMOST_USER_FRAME = 1,
    COST_PER_USER_FRAME = 4,
    COST_LIBRARY_MODULE = 14,
    COST_LIBRARY_FRAME = 16,
    COST_UNDERSCORE = 2,
    COST_KEY = 16,
    COST_BORROWED = 32,
    COST_BOUNDED = 96, // so that a container with a limit cannot take what one without a limit keeps
    COST_COUNT = 256,
};

struct pending {
    struct edge edge;
    const struct type *type;
    const struct label *label;
    uint64_t source; // in which the edge was found
    uint32_t from;
    uint8_t cost, source_kind;
    bool is_owned;
};

// An object that stands for memory outside Python's heap. Several may stand for the same, and the first is charged.
struct claim {
    uint64_t object;
    const struct type *type;
    uint32_t node;
    bool is_owned, is_base; // a base is what a view was cut from
};

struct walk {
    const struct heap_request *request;
    struct objects objects;
    struct paths paths;
    struct map visited, claimed; // from an object, and from the address of a buffer, to its node
    struct map coroutines;       // from their code to the node of its scope, plus one
    LIST(struct pending) queues[COST_COUNT], sole;
    LIST(struct claim) claims;
    struct edges edges;
    uint64_t count, queued, work, second_looks;
    double deadline, most_objects;
    bool is_cut_short;
};

// walk.c
// Queues what `walk->edges` lists, which was found in `source`.
void walk_follow(struct walk *walk, struct edge source, uint32_t node, unsigned cost);
void walk_run(struct walk *walk);
// The object that a named node has now, if that is of the same type; else 0.
uint64_t object_now(struct walk *walk, const struct node *node);
bool walk_may_go_on(struct walk *walk); // counts a unit of work against the limits

// roots.c
void walk_from_roots(struct walk *walk);
// A task of the user's is found through a library's tables or among others, and its own function is the better start
// for a name. Gives that function's node, or 0 if it is not the user's.
uint32_t scope_of_coroutine(struct walk *walk, uint64_t coroutine);

// garbage.c
void walk_garbage(struct walk *walk);

// buffers.c
void settle_claims(struct walk *walk);
double numpy_element_bytes(struct objects *objects, uint64_t element_type);
// False if it is another's already.
bool claim_buffer(struct walk *walk, uint32_t node, uint64_t address);
const struct live_block *block_at(const struct walk *walk, uint64_t key); // NULL for none
void charge_host_buffer(struct walk *walk, uint32_t node, uint64_t address, double bytes, const char *contents);

// tensors.c
struct tensor_reader *tensor_reader_new(struct walk *walk);
void charge_tensor(struct tensor_reader *reader, const struct claim *claim);
void charge_graphs(struct tensor_reader *reader); // of the tensors so far
void tensor_reader_free(struct tensor_reader *reader);

// routes.c
void charge_native_objects(struct walk *walk);

// holders.c
void choose_holders(struct walk *walk, struct heap_reading *reading);
