// needs: gpu alone
// expect: gpu-starved/host-code
// build: -arch=native
#include <chrono>
#include <cmath>

__global__ void scale(float *values, float factor) {
    values[threadIdx.x] *= factor;
}

int main() {
    float *values;
    cudaMalloc(&values, 256 * sizeof *values);
    auto start = std::chrono::steady_clock::now();
    for (int step = 0; std::chrono::steady_clock::now() - start < std::chrono::milliseconds(5500); step++) {
        double sum = 0;
        for (int i = 1; i < 3000000; i++) sum += std::sin(step + i); // CAUSE
        scale<<<1, 256>>>(values, (float)sum);
        cudaDeviceSynchronize();
    }
}
