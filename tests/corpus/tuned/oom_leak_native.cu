// needs: gpu alone
// expect: gpu-oom/leak
// also: gpu-starved
// build: -arch=native
// A leak fills the GPU, beside a larger buffer that is freed each time.
#include <unistd.h>

__global__ void step(float *values) {
    values[threadIdx.x] += 1.f;
}

int main() {
    size_t free, total;
    cudaMemGetInfo(&free, &total);
    for (;;) {
        float *scratch, *result;
        if (cudaMalloc(&scratch, total / 10)) return 1;
        if (cudaMalloc(&result, total / 100)) return 1; // CAUSE
        step<<<1, 64>>>(scratch);
        cudaFree(scratch);
        usleep(20000);
    }
}
