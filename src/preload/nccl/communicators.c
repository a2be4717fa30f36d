// Gives each communicator an id that is the same on all its ranks: that of its unique id, or for a split one, of its
// parent, its colour and how many splits came before.
#include <string.h>

#include "preload/core/index.h"
#include "preload/nccl/nccl.h"

const struct hook_family nccl_library = {.libraries = {"libnccl.so.2", "libnccl.so"}};

static struct entry {
    void *_Atomic handle; // NULL until NCCL has given it out
    bool is_used;
    uint64_t splits;
} entries[WIRE_COMMUNICATORS];
static _Atomic uint32_t entry_count;

static uint64_t hash_id(const struct nccl_id *id) {
    uint64_t hash = 1, words[sizeof *id / sizeof hash];
    memcpy(words, id, sizeof words);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) hash = mix(hash, words[i]);
    return hash;
}

// Before the call, so that a rank that waits in it for the others is seen to have come.
static struct entry *open_entry(uint64_t id, int rank, int size) {
    if (!hook_enter()) return NULL;
    tables_lock();
    uint32_t at = entry_count < WIRE_COMMUNICATORS ? entry_count : 0;
    while (at < entry_count && entries[at].is_used) at++;
    if (at < WIRE_COMMUNICATORS) {
        struct wire_communicator *shared = &session_memory->communicators[at];
        if (at < entry_count) memset(shared, 0, sizeof *shared);
        entries[at] = (struct entry){.is_used = true};
        shared->rank = rank;
        shared->size = size;
        shared->id = id | 1;
        if (at == entry_count) session_memory->communicator_count = ++entry_count;
    }
    tables_unlock();
    hook_leave();
    return at < WIRE_COMMUNICATORS ? &entries[at] : NULL;
}

static void close_entry(struct entry *entry) {
    if (!entry) return;
    entry->handle = NULL;
    entry->is_used = false;
}

static void made(struct entry *entry, int result, void **handle) {
    if (!nccl_accepted(result) || !handle)
        close_entry(entry);
    else if (entry)
        entry->handle = *handle;
}

static struct entry *find_entry(void *handle) {
    for (uint32_t i = 0, count = entry_count; handle && i < count; i++)
        if (entries[i].handle == handle) return &entries[i];
    return NULL;
}

// A split that does not block gives its handle out later. It can be told only while it is the one such.
static struct entry *adopt(void *handle) {
    struct entry *found = NULL;
    for (uint32_t i = 0; i < entry_count; i++) {
        if (!entries[i].is_used || entries[i].handle) continue;
        if (found) return NULL;
        found = &entries[i];
    }
    if (found) found->handle = handle;
    return found;
}

static void ask(const char *name, void *handle, int32_t *answer) {
    int (*function)(void *handle, int *answer) = (int (*)(void *, int *))family_symbol(&nccl_library, name);
    if (function) function(handle, answer);
}

struct wire_communicator *communicator_of(void *handle) {
    struct wire_slot *slot = session_slot();
    struct entry *entry = slot ? find_entry(handle) : NULL;
    if (slot && handle && !entry) entry = adopt(handle);
    return entry ? &slot->communicators[entry - entries] : NULL;
}

// NCCL prints a warning if it is asked too early, so this waits for a call on the communicator to succeed.
void communicator_was_used(struct wire_communicator *shared, void *handle) {
    if (shared->size) return;
    ask("ncclCommUserRank", handle, &shared->rank);
    ask("ncclCommCount", handle, &shared->size);
}

static struct entry *open_child(void *parent, int colour) {
    struct wire_communicator *shared = communicator_of(parent);
    struct entry *entry = shared ? find_entry(parent) : NULL;
    if (!entry) return NULL;
    uint64_t id = mix(mix(shared->id, ++entry->splits), (uint64_t)colour);
    return colour < 0 ? NULL : open_entry(id, 0, 0); // a rank without a colour is in none of the parts
}

static void made_all(int result, void **handles, int count) {
    uint64_t id = mix(now_nanoseconds(), (uint64_t)handles);
    for (int i = 0; result == NCCL_OK && handles && i < count; i++) made(open_entry(id, i, count), result, &handles[i]);
}

NCCL_HOOK(ncclCommInitRank, (void **out, int size, struct nccl_id id, int rank), (out, size, id, rank),
          struct entry *entry = open_entry(hash_id(&id), rank, size), made(entry, result, out))
NCCL_HOOK(ncclCommInitRankConfig, (void **out, int size, struct nccl_id id, int rank, void *config),
          (out, size, id, rank, config), struct entry *entry = open_entry(hash_id(&id), rank, size),
          made(entry, result, out))
NCCL_HOOK(ncclCommInitRankScalable, (void **out, int size, int rank, int count, struct nccl_id *ids, void *config),
          (out, size, rank, count, ids, config),
          struct entry *entry = ids && count > 0 ? open_entry(hash_id(ids), rank, size) : NULL,
          made(entry, result, out))
NCCL_HOOK(ncclCommInitAll, (void **out, int count, const int *devices), (out, count, devices), ,
          made_all(result, out, count))
NCCL_HOOK(ncclCommSplit, (void *parent, int colour, int key, void **out, void *config),
          (parent, colour, key, out, config), struct entry *entry = open_child(parent, colour),
          made(entry, result, out))
NCCL_HOOK(ncclCommDestroy, (void *handle), (handle), struct entry *entry = find_entry(handle), close_entry(entry))
NCCL_HOOK(ncclCommAbort, (void *handle), (handle), struct entry *entry = find_entry(handle), close_entry(entry))

static void reset(void) {
    entry_count = 0;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(reset);
}
