// needs: gpu
// expect: gpu-leak/stream
// also: gpu-starved
// build: -arch=native
#include <cstdio>
#include <unistd.h>

__global__ void propagate(float *photons) {
    photons[threadIdx.x] += 1.f;
}

static long used_bytes() {
    size_t free, total;
    cudaMemGetInfo(&free, &total);
    return total - free;
}

static void simulate_event() {
    float *photons;
    cudaMalloc(&photons, 1 << 20);
    cudaStream_t stream;
    cudaStreamCreate(&stream); // CAUSE
    propagate<<<1, 256, 0, stream>>>(photons);
    cudaDeviceSynchronize();
    cudaFree(photons);
}

int main() {
    void *geometry;
    cudaMalloc(&geometry, 700 << 20);
    simulate_event();
    long before = used_bytes();
    for (int event = 0; event < 1000; event++) {
        simulate_event();
        usleep(8000);
    }
    printf("truth bytes_per_launch=%ld\n", (used_bytes() - before) / 1000);
}
