// needs: gpu
// expect: gpu-leak/allocation
// also: gpu-starved
// build: -arch=native -lcufft
// A cuFFT plan for each transform.
#include <cufft.h>
#include <unistd.h>

__global__ void step(float *values) {
    values[threadIdx.x] += 1.f;
}

int main() {
    float *state;
    cudaMalloc(&state, 64 << 20);
    cufftComplex *signal = reinterpret_cast<cufftComplex *>(state);
    for (int frame = 0; frame < 100; frame++) {
        cufftHandle plan;
        cufftPlan1d(&plan, 1 << 20, CUFFT_C2C, 1); // CAUSE
        cufftExecC2C(plan, signal, signal, CUFFT_FORWARD);
        cudaDeviceSynchronize();
        usleep(30000);
    }
    return cudaGetLastError();
}
