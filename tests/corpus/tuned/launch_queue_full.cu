// needs: gpu alone
// expect: stalled/gpu-wait
// build: -arch=native
// stop-after: 8
// why: A loop that never synchronises fills the launch queue behind a kernel that never ends, and spins in a launch.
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
    for (int step = 0; step < 100'000; step++) wait_for_peer<<<1, 1>>>(flag, 0); // CAUSE
    return cudaDeviceSynchronize();
}
