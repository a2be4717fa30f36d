// needs: gpu
// expect: gpu-leak/allocation
// also: gpu-starved
// build: -arch=native --default-stream per-thread
// Of two stream-ordered buffers, only one is freed.
#include <cstdio>
#include <unistd.h>

__global__ void step(float *values) {
    values[threadIdx.x] += 1.f;
}

int main() {
    float *state;
    cudaMalloc(&state, 64 << 20);
    for (int frame = 0; frame < 400; frame++) {
        float *input, *output;
        cudaMallocAsync(&input, 8 << 20, 0);
        cudaMallocAsync(&output, 1 << 20, 0); // CAUSE
        step<<<1, 64>>>(output);
        cudaFreeAsync(input, 0);
        cudaDeviceSynchronize();
        usleep(8000);
    }
    printf("truth bytes_per_launch=%d\n", 1 << 20);
    return cudaGetLastError();
}
