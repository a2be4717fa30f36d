// needs: gpu alone
// expect: stalled/gpu-wait
// build: -arch=native
// stop-after: 8
// why: The next step's upload is the first call that has to wait for a kernel that never ends.
#include <cstdio>
#include <vector>

__global__ void wait_for_peer(volatile int *flag, long long give_up) {
    for (long long start = clock64(); !*flag && clock64() - start < give_up;) {
    }
}

int main() {
    std::vector<float> batch(4 << 20);
    size_t bytes = batch.size() * sizeof(float);
    int *flag;
    float *input;
    cudaMalloc(&flag, sizeof *flag);
    cudaMalloc(&input, bytes);
    cudaMemset(flag, 0, sizeof *flag);
    wait_for_peer<<<1, 1>>>(flag, 240'000'000'000);
    puts("ready");
    fflush(stdout);
    cudaMemcpy(input, batch.data(), bytes, cudaMemcpyHostToDevice); // CAUSE
}
