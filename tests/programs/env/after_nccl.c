// Starts NCCL, and then does what its argument says.
#include <string.h>

#include "fake_cuda.h"
#include "fake_nccl.h"

int main(int argc, char **argv) {
    cuInit(0);
    fake_start(0);
    ncclComm_t communicator;
    ncclCommInitRank(&communicator, 1, (ncclUniqueId){{1}}, 0);
    CUhandle kernel;
    CUdeviceptr memory;
    if (argc > 1 && strcmp(argv[1], "kernel") == 0) cuLibraryGetKernel(&kernel, NULL, "_Z5scalePf"); // KERNEL
    if (argc > 1 && strcmp(argv[1], "allocate") == 0) cuMemAlloc_v2(&memory, 1ULL << 40);
    return 1;
}
