#include "record/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

// Linux's values, which the headers of old systems lack.
enum { MEMFD_CLOSE_ON_EXEC = 1, MEMFD_ALLOW_SEALS = 2, ADD_SEALS = 1033, SEAL_SIZE_AND_SEALS = 7, MADVISE_REMOVE = 9 };

// The file is sparse, but `ulimit -f` counts its whole length.
static uint32_t slots_allowed(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= WIRE_SLOT_OFFSET(WIRE_SLOTS)) return WIRE_SLOTS;
    return limit.rlim_cur < WIRE_HEADER_BYTES ? 0 : (uint32_t)((limit.rlim_cur - WIRE_HEADER_BYTES) / WIRE_SLOT_BYTES);
}

static bool open_memfd(struct shared *shared, const char *token, struct error *error) {
    char name[40];
    snprintf(name, sizeof name, WIRE_MEMFD_PREFIX "%s", token);
    shared->file = (int)syscall(SYS_memfd_create, name, MEMFD_CLOSE_ON_EXEC | MEMFD_ALLOW_SEALS);
    if (shared->file < 0) return fail(error, "no shared memory could be made: %s", strerror(errno));
    if (!shared->slot_count) return fail(error, "the limit on file size (ulimit -f) leaves no room for shared memory");
    if (ftruncate(shared->file, (off_t)WIRE_SLOT_OFFSET(shared->slot_count)) != 0)
        return fail(error, "the shared memory could not be sized: %s", strerror(errno));
    fcntl(shared->file, ADD_SEALS, SEAL_SIZE_AND_SEALS); // so that nobody can truncate it under a mapping
    void *header = mmap(NULL, WIRE_HEADER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, shared->file, 0);
    if (header == MAP_FAILED) return fail(error, "the shared memory could not be mapped: %s", strerror(errno));
    shared->header = header;
    return true;
}

struct shared *shared_create(struct error *error) {
    struct shared *shared = xcalloc(1, sizeof *shared);
    char token[20]; // tells this run from a later one with the same pid; it is no secret
    snprintf(token, sizeof token, "%016llx", (unsigned long long)(clock_wall() * 1e6));
    shared->slot_count = slots_allowed();
    if (!open_memfd(shared, token, error)) {
        shared_destroy(shared);
        return NULL;
    }
    shared->header->magic = WIRE_MAGIC;
    shared->header->slot_bytes = WIRE_SLOT_BYTES;
    shared->header->slot_count = shared->slot_count;
    snprintf(shared->address, sizeof shared->address, "%d:%d:%s", getpid(), shared->file, token);
    return shared;
}

void shared_destroy(struct shared *shared) {
    if (!shared) return;
    if (shared->header) munmap(shared->header, WIRE_HEADER_BYTES);
    if (shared->file >= 0) close(shared->file);
    free(shared);
}

static struct wire_slot *map_slot(const struct shared *shared, uint32_t index) {
    void *slot = mmap(NULL, WIRE_SLOT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, shared->file,
                      (off_t)WIRE_SLOT_OFFSET(index));
    return slot == MAP_FAILED ? NULL : slot;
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
    return NULL;
}

void shared_unmap(struct wire_slot *slot) {
    munmap(slot, WIRE_SLOT_BYTES);
}

void shared_release(struct shared *shared, uint32_t index, struct wire_slot *slot) {
    enum { PUNCH_HOLE_KEEPING_SIZE = 3 };
    bool emptied =
        madvise(slot, WIRE_SLOT_BYTES, MADVISE_REMOVE) == 0 ||
        fallocate(shared->file, PUNCH_HOLE_KEEPING_SIZE, (off_t)WIRE_SLOT_OFFSET(index), WIRE_SLOT_BYTES) == 0;
    shared_unmap(slot);
    shared->taken[index] = !emptied;
    if (emptied) shared->header->states[index] = WIRE_SLOT_FREE;
}
