// needs: gpu
// expect: crash/cuda-error
// build: -arch=native
// The first call to see the error is blamed, not the assertion that follows from it.
#include <cassert>

__global__ void scatter(float *values, long index) {
    values[index] = 1.f;
}

int main() {
    float *values;
    cudaMalloc(&values, 1024);
    scatter<<<1, 1>>>(values, 1L << 40);
    cudaDeviceSynchronize(); // CAUSE
    assert(cudaFree(values) == cudaSuccess);
}
