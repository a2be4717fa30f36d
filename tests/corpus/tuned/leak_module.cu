// needs: gpu
// expect: gpu-leak/module
// also: gpu-starved
// build: -arch=native -lcuda
// A module is loaded for each frame.
#include <cuda.h>
#include <unistd.h>

__global__ void step(float *values) {
    values[threadIdx.x] += 1.f;
}

int main() {
    float *state;
    cudaMalloc(&state, 64 << 20);
    const char *source = ".version 7.0\n.target sm_75\n.address_size 64\n.global .b8 table[262144];\n"
                         ".visible .entry shade() { ret; }";
    for (int frame = 0; frame < 300; frame++) {
        CUmodule module;
        CUfunction shade;
        if (cuModuleLoadData(&module, source)) return 1; // CAUSE
        cuModuleGetFunction(&shade, module, "shade");
        cuLaunchKernel(shade, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
        cudaDeviceSynchronize();
        usleep(10000);
    }
    return cudaGetLastError();
}
