// needs: gpu alone
// expect: healthy
// build: -arch=native
// Resetting the device frees all that each round made.
__global__ void step(float *values) {
    for (int i = 0; i < 2000000; i++) values[threadIdx.x] = values[threadIdx.x] * 0.5f + 1.f;
}

int main() {
    for (int round = 0; round < 7; round++) {
        for (int item = 0; item < 30; item++) {
            float *values;
            cudaStream_t stream;
            cudaMalloc(&values, 16 << 20);
            cudaStreamCreate(&stream);
            step<<<1, 64, 0, stream>>>(values);
            cudaStreamSynchronize(stream);
        }
        cudaDeviceReset();
    }
}
