// needs: gpu
// expect: gpu-leak/allocation
// also: gpu-starved
// build: -arch=native
// An early exit skips the free in every other frame.
#include <cstdio>
#include <unistd.h>

__global__ void step(float *values) {
    values[threadIdx.x] += 1.f;
}

int main() {
    float *state;
    cudaMalloc(&state, 64 << 20);
    for (int frame = 0; frame < 400; frame++) {
        float *scratch;
        cudaMalloc(&scratch, 4 << 20); // CAUSE
        step<<<1, 64>>>(scratch);
        if (frame % 2) cudaFree(scratch);
        cudaDeviceSynchronize();
        usleep(8000);
    }
    printf("truth bytes_per_launch=%d\n", 2 << 20);
    return cudaGetLastError();
}
