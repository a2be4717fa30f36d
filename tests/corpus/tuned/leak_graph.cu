// needs: gpu
// expect: gpu-leak/graph
// also: gpu-starved
// build: -arch=native
// The graph is destroyed, but not its executable form.
#include <unistd.h>

__global__ void step(float *values) {
    values[threadIdx.x] += 1.f;
}

int main() {
    float *state;
    cudaMalloc(&state, 64 << 20);
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    for (int frame = 0; frame < 400; frame++) {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        for (int node = 0; node < 20; node++) step<<<1, 64, 0, stream>>>(state);
        cudaStreamEndCapture(stream, &graph);
        cudaGraphInstantiate(&executable, graph, 0); // CAUSE
        cudaGraphLaunch(executable, stream);
        cudaGraphDestroy(graph);
        cudaDeviceSynchronize();
        usleep(8000);
    }
    return cudaGetLastError();
}
