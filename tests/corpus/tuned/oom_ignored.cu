// needs: gpu alone
// expect: gpu-oom/working-set
// build: -arch=native
// The failed request is ignored, and the kernel then writes through a null pointer.
__global__ void step(float *values) {
    values[threadIdx.x] += 1.f;
}

int main() {
    size_t free, total;
    cudaMemGetInfo(&free, &total);
    float *volume = nullptr, *gradient = nullptr;
    cudaMalloc(&volume, free / 10 * 6);
    cudaMalloc(&gradient, free / 10 * 6); // CAUSE
    step<<<1, 64>>>(gradient);
    return cudaDeviceSynchronize() != cudaSuccess;
}
