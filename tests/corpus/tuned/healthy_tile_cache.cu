// needs: gpu
// expect: healthy
// build: -arch=native
// A cache of tiles fills for two thirds of the run, and then evicts.
#include <deque>

__global__ void shade(float *values) {
    for (int i = 0; i < 2000000; i++) values[threadIdx.x] = values[threadIdx.x] * 0.5f + 1.f;
}

int main() {
    std::deque<float *> tiles;
    for (int frame = 0; frame < 600; frame++) {
        tiles.emplace_back();
        cudaMalloc(&tiles.back(), 2 << 20);
        shade<<<1, 64>>>(tiles.back());
        cudaDeviceSynchronize();
        if (tiles.size() <= 400) continue;
        cudaFree(tiles.front());
        tiles.pop_front();
    }
}
