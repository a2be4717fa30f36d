// needs: gpu
// expect: gpu-unused/no-kernel-image
// build: -gencode arch=compute_75,code=sm_75
#include <cstdio>

__global__ void count_points(int *count) {
    *count = 42;
}

int main() {
    int *on_device, count = 0;
    cudaMalloc(&on_device, sizeof count);
    count_points<<<1, 1>>>(on_device); // CAUSE
    cudaMemcpy(&count, on_device, sizeof count, cudaMemcpyDeviceToHost);
    printf("%d points\n", count);
}
