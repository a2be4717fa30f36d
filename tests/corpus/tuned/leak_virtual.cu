// needs: gpu
// expect: gpu-leak/allocation
// also: gpu-starved
// build: -arch=native -lcuda
// The mapping is undone, but its handle is never released.
#include <cstdio>
#include <cuda.h>
#include <unistd.h>

__global__ void step(float *values) {
    values[threadIdx.x] += 1.f;
}

int main() {
    float *state;
    cudaMalloc(&state, 64 << 20);
    CUmemAllocationProp kind = {};
    kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    const size_t size = 2 << 20;
    CUdeviceptr window;
    cuMemAddressReserve(&window, size, 0, 0, 0);
    for (int frame = 0; frame < 400; frame++) {
        CUmemGenericAllocationHandle handle;
        cuMemCreate(&handle, size, &kind, 0); // CAUSE
        cuMemMap(window, size, 0, handle, 0);
        cuMemUnmap(window, size);
        step<<<1, 64>>>(state);
        cudaDeviceSynchronize();
        usleep(8000);
    }
    printf("truth bytes_per_object=%d\n", 2 << 20);
    return cudaGetLastError();
}
