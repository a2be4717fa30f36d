// needs: gpu
// expect: gpu-leak/allocation
// also: gpu-starved
// build: -arch=native
// A CUDA array for each frame.
#include <cstdio>
#include <unistd.h>

__global__ void step(float *values) {
    values[threadIdx.x] += 1.f;
}

int main() {
    float *state;
    cudaMalloc(&state, 64 << 20);
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float4>();
    for (int frame = 0; frame < 400; frame++) {
        cudaArray_t texture;
        cudaMallocArray(&texture, &format, 512, 512); // CAUSE
        step<<<1, 64>>>(state);
        cudaDeviceSynchronize();
        usleep(8000);
    }
    printf("truth bytes_per_object=%d\n", 512 * 512 * 16);
    return cudaGetLastError();
}
