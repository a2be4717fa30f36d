// needs: gpu
// expect: gpu-leak/allocation
// also: gpu-starved
// build: -arch=native -cudart shared
// Managed memory, through the shared runtime.
#include <cstdio>
#include <unistd.h>

__global__ void step(float *values) {
    values[threadIdx.x] += 1.f;
}

int main() {
    float *state;
    cudaMalloc(&state, 64 << 20);
    for (int frame = 0; frame < 300; frame++) {
        float *particles;
        cudaMallocManaged(&particles, 1 << 20); // CAUSE
        step<<<1, 64>>>(particles);
        cudaDeviceSynchronize();
        usleep(10000);
    }
    printf("truth bytes_per_object=%d\n", 1 << 20);
    return cudaGetLastError();
}
