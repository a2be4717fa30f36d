// needs: gpu
// expect: gpu-leak/allocation
// also: gpu-starved
// build: -arch=native -lcublas
// A cuBLAS handle for each call.
#include <cublas_v2.h>
#include <unistd.h>

__global__ void step(float *values) {
    values[threadIdx.x] += 1.f;
}

int main() {
    float *state;
    cudaMalloc(&state, 64 << 20);
    const float two = 2;
    for (int frame = 0; frame < 60; frame++) {
        cublasHandle_t handle;
        cublasCreate(&handle); // CAUSE
        cublasSscal(handle, 1024, &two, state, 1);
        cudaDeviceSynchronize();
        usleep(50000);
    }
    return cudaGetLastError();
}
