// needs: gpu
// expect: gpu-leak/allocation
// also: gpu-starved
// build: -arch=native --default-stream per-thread
// Pitched images, with per-thread streams.
#include <cstdio>
#include <unistd.h>

__global__ void step(float *values) {
    values[threadIdx.x] += 1.f;
}

int main() {
    float *state;
    cudaMalloc(&state, 64 << 20);
    for (int frame = 0; frame < 400; frame++) {
        float *image;
        size_t pitch;
        cudaMallocPitch(&image, &pitch, 4000, 512); // CAUSE
        step<<<1, 64>>>(image);
        cudaDeviceSynchronize();
        usleep(8000);
    }
    printf("truth bytes_per_launch=%d\n", 4096 * 512);
    return cudaGetLastError();
}
