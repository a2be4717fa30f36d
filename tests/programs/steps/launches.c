// A native loop of 400 steps, each with an upload and three kernels.
#include "fake_cuda.h"

int main(void) {
    static char batch[4096];
    CUdeviceptr input;
    if (fake_start(0) || cuMemAlloc_v2(&input, sizeof batch)) return 1;
    for (int step = 0; step < 400; step++) {
        cuMemcpyHtoD_v2(input, batch, sizeof batch);
        fake_launch(0, 1000, 0);
        fake_launch(0, 2000, 0);
        fake_launch(0, 1000, 0);
        cuCtxSynchronize();
    }
    return 0;
}
