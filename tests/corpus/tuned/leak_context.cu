// needs: gpu
// expect: gpu-leak/context
// also: gpu-starved gpu-unused
// build: -arch=native -lcuda
// Each request makes a context of its own and only pops it.
#include <cuda.h>
#include <unistd.h>

int main() {
    cuInit(0);
    for (int request = 0; request < 9; request++) {
        CUcontext context;
#if CUDA_VERSION >= 13000
        if (cuCtxCreate(&context, nullptr, 0, 0)) return 1; // CAUSE
#else
        if (cuCtxCreate(&context, 0, 0)) return 1; // CAUSE
#endif
        CUdeviceptr buffer;
        cuMemAlloc(&buffer, 1 << 20);
        cuMemsetD8(buffer, 0, 1 << 20);
        cuMemFree(buffer);
        cuCtxPopCurrent(&context);
        usleep(250000);
    }
}
