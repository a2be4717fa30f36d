// expect: healthy
// why: One workspace is replaced whenever a larger request arrives, and each request's stream and event are destroyed.
// needs: gpu
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { STEPS = 600 };

static void check(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(status));
        exit(1);
    }
}

__global__ void fill(float *values, size_t count) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] = 0.5f * (float)(i % 97);
}

int main(void) {
    float *workspace = NULL;
    size_t capacity = 0;
    srand(7);
    for (int step = 0; step < STEPS; step++) {
        // Most requests are small, and a few are very large.
        double u = rand() / (double)RAND_MAX;
        size_t count = 65536 + (size_t)(100e6 / (1.0 + 200.0 * u));
        if (count > capacity) {
            check(cudaFree(workspace));
            check(cudaMalloc((void **)&workspace, count * sizeof(float)));
            capacity = count;
        }
        cudaStream_t stream;
        cudaEvent_t done;
        check(cudaStreamCreate(&stream));
        check(cudaEventCreate(&done));
        fill<<<(unsigned)((count + 255) / 256), 256, 0, stream>>>(workspace, count);
        check(cudaGetLastError());
        check(cudaEventRecord(done, stream));
        check(cudaEventSynchronize(done));
        check(cudaEventDestroy(done));
        check(cudaStreamDestroy(stream));
        usleep(25000);
    }
    check(cudaFree(workspace));
    printf("truth steps=%d\n", (int)STEPS);
    return 0;
}
