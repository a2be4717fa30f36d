// Ranks exchange nothing here. Each call returns at once, but for ncclGroupEnd, which stands for the wait that hangs.
#include <stdlib.h>
#include <unistd.h>

#include "fake_nccl.h"

enum { INVALID_ARGUMENT = 4 };

struct communicator {
    int rank, size;
};

static int make(ncclComm_t *out, int rank, int size) {
    if (!out || rank < 0 || rank >= size || !(*out = malloc(sizeof **out))) return INVALID_ARGUMENT;
    **out = (struct communicator){rank, size};
    return 0;
}

__attribute__((weak, visibility("default"))) int cuLibraryGetKernel(void **kernel, void *library, const char *name);

int ncclCommInitRank(ncclComm_t *out, int size, ncclUniqueId id, int rank) {
    if (getenv("FAKE_NCCL_TRIES_KERNEL")) cuLibraryGetKernel(&(void *){NULL}, NULL, "ncclDevKernel_Optional");
    return id.bytes[0] ? make(out, rank, size) : INVALID_ARGUMENT;
}

// It splits into halves, and the key is the new rank.
int ncclCommSplit(ncclComm_t parent, int colour, int key, ncclComm_t *out, void *config) {
    return parent ? make(out, key, parent->size / 2) : INVALID_ARGUMENT;
}

int ncclCommUserRank(ncclComm_t communicator, int *rank) {
    *rank = communicator->rank;
    return 0;
}

int ncclCommCount(ncclComm_t communicator, int *size) {
    *size = communicator->size;
    return 0;
}

int ncclCommDestroy(ncclComm_t communicator) {
    free(communicator);
    return 0;
}

int ncclAllReduce(const void *from, void *to, size_t items, int type, int how, ncclComm_t communicator, void *stream) {
    return communicator ? 0 : INVALID_ARGUMENT;
}

int ncclSend(const void *from, size_t items, int type, int peer, ncclComm_t communicator, void *stream) {
    return communicator && peer < communicator->size ? 0 : INVALID_ARGUMENT;
}

int ncclRecv(void *to, size_t items, int type, int peer, ncclComm_t communicator, void *stream) {
    return ncclSend(to, items, type, peer, communicator, stream);
}

int ncclGroupEnd(void) {
    for (;;) pause();
}
