// needs: gpu alone
// expect: stalled/gpu-wait
// build: -arch=native
// stop-after: 8
#include <cstdio>

__global__ void wait_for_peer(volatile int *flag, long long give_up) {
    for (long long start = clock64(); !*flag && clock64() - start < give_up;) {
    }
}

int main() {
    int *flag;
    cudaMalloc(&flag, sizeof *flag);
    cudaMemset(flag, 0, sizeof *flag);
    wait_for_peer<<<1, 1>>>(flag, 240'000'000'000);
    puts("ready");
    fflush(stdout);
    cudaDeviceSynchronize(); // CAUSE
}
