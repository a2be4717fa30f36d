#include "preload/core/registry.h"

#include <string.h>
#include <sys/shm.h>

static struct wire_registry *registry;
static int segment;

// The supervisor may be gone and the id reused, so look at the segment before writing to it.
static struct wire_registry *enter(int registry_id, const char *token) {
    struct shmid_ds status;
    if (shmctl(registry_id, IPC_STAT, &status) != 0 || status.shm_segsz != sizeof(struct wire_registry)) return NULL;
    struct wire_registry *found = shmat(registry_id, NULL, 0);
    if ((intptr_t)found == -1) return NULL;
    if (strncmp(found->token, token, sizeof found->token) == 0) return found;
    shmdt(found);
    return NULL;
}

struct wire_slot *registry_make_slot(int registry_id, const char *token) {
    registry = enter(registry_id, token);
    if (!registry) return NULL;
    segment = shmget(IPC_PRIVATE, WIRE_SLOT_BYTES, IPC_CREAT | SHM_NORESERVE | 0600);
    struct wire_slot *slot = shmat(segment, NULL, 0);
    shmctl(segment, IPC_RMID, NULL); // it goes with its last user; until then Linux lets others attach
    if ((intptr_t)slot != -1) return slot;
    shmdt(registry);
    return NULL;
}

void registry_announce(void) {
    for (size_t i = 0; i < WIRE_REGISTRY_ENTRIES; i++) {
        int32_t empty = 0;
        if (atomic_compare_exchange_strong(&registry->entries[i], &empty, segment + 1)) break;
    }
    shmdt(registry);
}
