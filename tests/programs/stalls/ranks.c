// ranks HOW [RANK [SIZE]]: one rank of a job that hangs in NCCL, or all four. No launcher numbers them.
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fake_nccl.h"

enum { RANKS = 4, STEPS = 300, ODD_RANK = 2 };

static void run_rank(const char *how, int rank, int size) {
    ncclComm_t all, half;
    int is_odd = rank == ODD_RANK;
    ncclCommInitRank(&all, size, (ncclUniqueId){"job"}, rank);
    ncclCommSplit(all, rank / (size / 2), rank % (size / 2), &half, NULL);
    for (int step = 0; step < STEPS; step++) {
        ncclAllReduce(NULL, NULL, 1000, ncclFloat32, ncclSum, all, NULL);
        ncclAllReduce(NULL, NULL, 10 + rank / (size / 2), ncclFloat32, ncclSum, half, NULL);
    }
    if (is_odd && !strcmp(how, "mismatch")) ncclAllReduce(NULL, NULL, 1, ncclFloat32, ncclSum, all, NULL); // mismatch
    if (is_odd && !strcmp(how, "absent")) _exit((int)read(STDIN_FILENO, &rank, 1));                        // absent
    if (is_odd && !strcmp(how, "receive")) ncclRecv(NULL, 5, ncclFloat32, 0, all, NULL);                   // receive
    if (!strcmp(how, "split")) ncclAllReduce(NULL, NULL, 7 + is_odd, ncclFloat32, ncclSum, half, NULL);    // split
    ncclAllReduce(NULL, NULL, 1000, ncclFloat32, ncclSum, all, NULL);                                      // the rest
    ncclGroupEnd();                                                                                        // waits
    _exit(0);
}

int main(int count, char **arguments) {
    if (count > 2) run_rank(arguments[1], atoi(arguments[2]), count > 3 ? atoi(arguments[3]) : RANKS);
    for (int rank = 0; rank < RANKS; rank++)
        if (!fork()) run_rank(arguments[1], rank, RANKS);
    while (wait(NULL) > 0) continue;
}
