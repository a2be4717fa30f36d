// needs: gpu
// expect: host-leak/pinned
// also: gpu-starved
// build: -arch=native
// A staging buffer for each batch.
#include <chrono>
#include <cstdio>
#include <unistd.h>

__global__ void step(float *values) {
    values[threadIdx.x] += 1.f;
}

int main() {
    const size_t bytes = 2 << 20;
    float *batch, *staging;
    cudaMalloc(&batch, bytes);
    auto start = std::chrono::steady_clock::now();
    double seconds = 0;
    int batches = 0;
    for (; seconds < 4.5; batches++) {
        cudaMallocHost(&staging, bytes); // CAUSE
        cudaMemcpy(batch, staging, bytes, cudaMemcpyHostToDevice);
        step<<<1, 64>>>(batch);
        usleep(20000);
        seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    printf("truth bytes_per_second=%.0f\n", batches * bytes / seconds);
}
