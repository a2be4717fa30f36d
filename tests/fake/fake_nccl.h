// The NCCL functions that the fake has.
#pragma once
#include <stddef.h>

typedef struct {
    char bytes[128];
} ncclUniqueId;

typedef struct communicator *ncclComm_t;

enum { ncclFloat32 = 7, ncclSum = 0 };

#pragma GCC visibility push(default)
int ncclCommInitRank(ncclComm_t *out, int size, ncclUniqueId id, int rank);
int ncclCommSplit(ncclComm_t parent, int colour, int key, ncclComm_t *out, void *config);
int ncclCommUserRank(ncclComm_t communicator, int *rank);
int ncclCommCount(ncclComm_t communicator, int *size);
int ncclCommDestroy(ncclComm_t communicator);
int ncclAllReduce(const void *from, void *to, size_t items, int type, int how, ncclComm_t communicator, void *stream);
int ncclSend(const void *from, size_t items, int type, int peer, ncclComm_t communicator, void *stream);
int ncclRecv(void *to, size_t items, int type, int peer, ncclComm_t communicator, void *stream);
int ncclGroupEnd(void);
#pragma GCC visibility pop
