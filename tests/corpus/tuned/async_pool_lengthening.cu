// needs: gpu
// expect: healthy
// build: -arch=native
// why: Inputs lengthen, and each step frees its scratch space into a stream-ordered pool that is told to keep it.
#include <cstdint>
#include <cstdio>

__global__ void attend(char *scratch, long long cycles) {
    scratch[threadIdx.x] = 1;
    for (long long start = clock64(); clock64() - start < cycles;) {
    }
}

int main() {
    cudaMemPool_t pool;
    uint64_t keep = UINT64_MAX, reserved = 0, used = 0;
    cudaDeviceGetDefaultMemPool(&pool, 0);
    cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep);
    for (size_t length = 1; length <= 160; length++) {
        char *scratch;
        if (cudaMallocAsync(&scratch, length * (32 << 20), 0)) return 1;
        attend<<<1, 32>>>(scratch, 90'000'000);
        cudaFreeAsync(scratch, 0);
        if (cudaStreamSynchronize(0)) return 1;
    }
    cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &reserved);
    cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used);
    printf("the pool holds %llu MiB, of which %llu MiB is in use\n", (unsigned long long)reserved >> 20,
           (unsigned long long)used >> 20);
}
