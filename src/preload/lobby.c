#include "preload/lobby.h"

#include <string.h>
#include <sys/shm.h>

static struct wire_lobby *lobby;
static int segment;

// The supervisor may be gone and the id reused, so look at the segment before writing to it.
static struct wire_lobby *enter(int lobby_id, const char *token) {
    struct shmid_ds status;
    if (shmctl(lobby_id, IPC_STAT, &status) != 0 || status.shm_segsz != sizeof(struct wire_lobby)) return NULL;
    struct wire_lobby *found = shmat(lobby_id, NULL, 0);
    if ((intptr_t)found == -1) return NULL;
    if (strncmp(found->token, token, sizeof found->token) == 0) return found;
    shmdt(found);
    return NULL;
}

struct wire_slot *lobby_make_slot(int lobby_id, const char *token) {
    lobby = enter(lobby_id, token);
    if (!lobby) return NULL;
    segment = shmget(IPC_PRIVATE, WIRE_SLOT_BYTES, IPC_CREAT | SHM_NORESERVE | 0600);
    struct wire_slot *slot = shmat(segment, NULL, 0);
    shmctl(segment, IPC_RMID, NULL); // it goes with its last user; until then Linux lets others attach
    if ((intptr_t)slot != -1) return slot;
    shmdt(lobby);
    return NULL;
}

void lobby_announce(void) {
    for (size_t i = 0; i < WIRE_LOBBY_SEATS; i++) {
        int32_t empty = 0;
        if (atomic_compare_exchange_strong(&lobby->seats[i], &empty, segment + 1)) break;
    }
    shmdt(lobby);
}
