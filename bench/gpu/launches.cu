// A loop of empty launches. For each line of input it runs a burst, and prints the seconds per launch.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

__global__ void nothing() {}

static double seconds_per_launch(double seconds) {
    using clock = std::chrono::steady_clock;
    long launches = 0;
    auto start = clock::now();
    std::chrono::duration<double> spent{};
    for (; spent.count() < seconds; spent = clock::now() - start, launches += 500)
        for (int i = 0; i < 500; i++) nothing<<<1, 1>>>();
    if (cudaDeviceSynchronize() != cudaSuccess) exit(1);
    spent = clock::now() - start;
    return spent.count() / launches;
}

int main() {
    for (char line[64]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        seconds_per_launch(std::min(0.02, atof(line) / 2));
        printf("burst %g\n", seconds_per_launch(atof(line)));
    }
}
