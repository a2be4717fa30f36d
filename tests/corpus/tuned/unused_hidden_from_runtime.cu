// needs: gpu alone
// expect: gpu-unused/devices-hidden
// env: CUDA_VISIBLE_DEVICES=
#include <cstdio>

__global__ void fill(int *value) {
    *value = 42;
}

int main() {
    int *on_device = nullptr, value = 0;
    cudaMalloc(&on_device, sizeof value); // CAUSE
    fill<<<1, 1>>>(on_device);
    cudaMemcpy(&value, on_device, sizeof value, cudaMemcpyDeviceToHost);
    printf("%d\n", value);
}
