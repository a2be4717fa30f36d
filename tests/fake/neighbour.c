// neighbour MIB [busy]: holds that much of device 0, its context included, until its input ends.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "fake_cuda.h"

int main(int argc, char **argv) {
    CUdeviceptr memory;
    setenv("FAKE_CUDA_CONTEXT_MIB", "0", 1);
    if (argc < 2 || fake_start(0) || cuMemAlloc_v2(&memory, strtoull(argv[1], NULL, 10) << 20)) return 1;
    if (argc > 2) fake_launch(NULL, UINT32_MAX, NULL);
    puts("ready");
    fflush(stdout);
    poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, -1);
    return 0;
}
