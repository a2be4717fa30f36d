// needs: gpu
// expect: gpu-leak/event
// also: gpu-starved
// build: -arch=native -cudart shared
// A timing event for each launch.
#include <unistd.h>

__global__ void step(float *values) {
    values[threadIdx.x] += 1.f;
}

int main() {
    float *state;
    cudaMalloc(&state, 64 << 20);
    for (int frame = 0; frame < 1500; frame++) {
        cudaEvent_t done;
        cudaEventCreate(&done); // CAUSE
        step<<<1, 64>>>(state);
        cudaEventRecord(done);
        cudaDeviceSynchronize();
        usleep(2000);
    }
    return cudaGetLastError();
}
