#include "record/job/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "probe/process.h"

// Linux's values, which the headers of old systems lack.
enum { MEMFD_CLOSE_ON_EXEC = 1, MEMFD_ALLOW_SEALS = 2, ADD_SEALS = 1033, SEAL_SIZE_AND_SEALS = 7, MADVISE_REMOVE = 9 };

// The file is sparse, but `ulimit -f` counts its whole length, and `ulimit -v` the whole of each slot that is mapped.
static void count_slots(struct shared *shared) {
    struct rlimit size, space;
    uint64_t by_size = getrlimit(RLIMIT_FSIZE, &size) ? UINT64_MAX : size.rlim_cur;
    uint64_t by_space = getrlimit(RLIMIT_AS, &space) ? UINT64_MAX : space.rlim_cur / 2;
    uint64_t bytes = by_size < by_space ? by_size : by_space;
    uint64_t slots = bytes < WIRE_HEADER_BYTES ? 0 : (bytes - WIRE_HEADER_BYTES) / WIRE_SLOT_BYTES;
    shared->slot_count = slots < WIRE_SLOTS ? (uint32_t)slots : WIRE_SLOTS;
    shared->limit = slots >= WIRE_SLOTS  ? NULL
                    : by_size < by_space ? "the limit on file size (ulimit -f)"
                                         : "the limit on address space (ulimit -v)";
}

static bool open_memfd(struct shared *shared, const char *token, struct error *error) {
    char name[40];
    snprintf(name, sizeof name, WIRE_MEMFD_PREFIX "%s", token);
    shared->file = (int)syscall(SYS_memfd_create, name, MEMFD_CLOSE_ON_EXEC | MEMFD_ALLOW_SEALS);
    if (shared->file < 0) return fail(error, "no shared memory could be made: %s", strerror(errno));
    if (!shared->slot_count) return fail(error, "%s leaves no room for shared memory", shared->limit);
    if (ftruncate(shared->file, (off_t)WIRE_SLOT_OFFSET(shared->slot_count)) != 0)
        return fail(error, "the shared memory could not be sized: %s", strerror(errno));
    fcntl(shared->file, ADD_SEALS, SEAL_SIZE_AND_SEALS); // so that nobody can truncate it under a mapping
    void *header = mmap(NULL, WIRE_HEADER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, shared->file, 0);
    if (header == MAP_FAILED) return fail(error, "the shared memory could not be mapped: %s", strerror(errno));
    shared->header = header;
    return true;
}

static int open_registry(struct shared *shared, const char *token) {
    int id = shmget(IPC_PRIVATE, sizeof *shared->registry, IPC_CREAT | 0600);
    struct wire_registry *registry = shmat(id, NULL, 0);
    shmctl(id, IPC_RMID, NULL);
    if ((intptr_t)registry == -1) return -1;
    snprintf(registry->token, sizeof registry->token, "%s", token);
    shared->registry = registry;
    return id;
}

struct shared *shared_create(struct error *error) {
    struct shared *shared = xcalloc(1, sizeof *shared);
    char token[20]; // tells this run from a later one with the same pid; it is no secret
    snprintf(token, sizeof token, "%016llx", (unsigned long long)(clock_wall() * 1e6));
    count_slots(shared);
    if (!open_memfd(shared, token, error)) {
        shared_destroy(shared);
        return NULL;
    }
    shared->header->magic = WIRE_MAGIC;
    shared->header->slot_bytes = WIRE_SLOT_BYTES;
    shared->header->slot_count = shared->slot_count;
    int registry = open_registry(shared, token);
    snprintf(shared->address, sizeof shared->address, "%d:%d:%d:%.16s", getpid(), shared->file, registry, token);
    return shared;
}

void shared_destroy(struct shared *shared) {
    if (!shared) return;
    if (shared->header) munmap(shared->header, WIRE_HEADER_BYTES);
    if (shared->registry) shmdt(shared->registry);
    if (shared->file >= 0) close(shared->file);
    free(shared);
}

static struct wire_slot *map_slot(const struct shared *shared, uint32_t index) {
    void *slot = mmap(NULL, WIRE_SLOT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, shared->file,
                      (off_t)WIRE_SLOT_OFFSET(index));
    return slot == MAP_FAILED ? NULL : slot;
}

// Slots from the registry are numbered after the memfd's.
static bool is_from_registry(uint32_t index) {
    return index >= WIRE_SLOTS;
}

static struct wire_slot *take_from_registry(struct shared *shared, uint32_t *index) {
    if (!is_from_registry(*index)) *index = WIRE_SLOTS;
    for (; shared->registry && *index - WIRE_SLOTS < WIRE_REGISTRY_ENTRIES; ++*index) {
        _Atomic int32_t *entry = &shared->registry->entries[*index - WIRE_SLOTS];
        int32_t taken = *entry ? atomic_exchange(entry, 0) : 0;
        struct shmid_ds segment;
        struct process_stat process;
        if (taken <= 0 || shmctl(taken - 1, IPC_STAT, &segment) != 0 || segment.shm_segsz != WIRE_SLOT_BYTES) continue;
        struct wire_slot *slot = shmat(taken - 1, NULL, 0);
        if ((intptr_t)slot == -1) continue;
        slot->pid = segment.shm_cpid;
        slot->parent_pid = process_stat_read(slot->pid, &process) ? process.parent : 0;
        return slot;
    }
    return NULL;
}

struct wire_slot *shared_take(struct shared *shared, uint32_t *index) {
    for (; *index < shared->slot_count; ++*index) {
        int32_t state = shared->header->states[*index];
        if (state == WIRE_SLOT_FREE || shared->taken[*index]) continue;
        bool abandoned = state < 0 && state != INT32_MIN && kill(-state, 0) != 0 && errno == ESRCH;
        struct wire_slot *slot = state == WIRE_SLOT_READY || abandoned ? map_slot(shared, *index) : NULL;
        if (!slot) continue;
        if (abandoned) {
            shared_release(shared, *index, slot);
            continue;
        }
        shared->taken[*index] = true;
        return slot;
    }
    return take_from_registry(shared, index);
}

bool shared_is_mapped(const struct shared *shared, uint32_t index, const char *maps) {
    return strstr(maps, is_from_registry(index) ? "/SYSV" : strrchr(shared->address, ':') + 1) != NULL;
}

void shared_unmap(struct wire_slot *slot) {
    munmap(slot, WIRE_SLOT_BYTES);
}

void shared_release(struct shared *shared, uint32_t index, struct wire_slot *slot) {
    enum { PUNCH_HOLE_KEEPING_SIZE = 3 };
    if (is_from_registry(index)) {
        shared_unmap(slot);
        return;
    }
    bool emptied =
        madvise(slot, WIRE_SLOT_BYTES, MADVISE_REMOVE) == 0 ||
        fallocate(shared->file, PUNCH_HOLE_KEEPING_SIZE, (off_t)WIRE_SLOT_OFFSET(index), WIRE_SLOT_BYTES) == 0;
    shared_unmap(slot);
    shared->taken[index] = !emptied;
    if (emptied) shared->header->states[index] = WIRE_SLOT_FREE;
}
