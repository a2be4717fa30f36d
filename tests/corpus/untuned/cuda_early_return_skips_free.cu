// expect: gpu-leak/allocation
// why: Every fourth frame is rejected by an early return that does not free its scratch buffer.
// needs: gpu
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { STEPS = 640, PIXELS = 2 * 1024 * 1024 };

static void check(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(status));
        exit(1);
    }
}

__global__ void expose(float *pixels, float level) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < PIXELS) pixels[i] = level;
}

static int process_frame(int frame, float *output) {
    float *scratch, level;
    check(cudaMalloc((void **)&scratch, PIXELS * sizeof(float))); // CAUSE
    expose<<<PIXELS / 256, 256>>>(scratch, (float)(frame % 4));
    check(cudaGetLastError());
    check(cudaMemcpy(&level, scratch, sizeof level, cudaMemcpyDeviceToHost));
    if (level < 0.5f) return 0;
    check(cudaMemcpy(output, scratch, PIXELS * sizeof(float), cudaMemcpyDeviceToDevice));
    check(cudaFree(scratch));
    return 1;
}

int main(void) {
    float *output;
    int accepted = 0;
    check(cudaMalloc((void **)&output, PIXELS * sizeof(float)));
    for (int frame = 0; frame < STEPS; frame++) {
        accepted += process_frame(frame, output);
        usleep(25000);
    }
    check(cudaFree(output));
    printf("accepted %d\ntruth steps=%d\n", accepted, (int)STEPS);
    printf("truth bytes_per_step=%zu\n", PIXELS * sizeof(float) / 4);
    return 0;
}
