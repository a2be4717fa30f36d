// expect: host-leak/mapping
// why: The reader passes an element count to munmap instead of a byte count, so three quarters of each shard stays.
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STEPS = 600, VALUES = 256 * 1024 };

static float *decode_shard(int shard) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    float *values = mmap(NULL, VALUES * sizeof(float), PROT_READ | PROT_WRITE, flags, -1, 0); // CAUSE
    if (values == MAP_FAILED) {
        perror("mmap");
        exit(1);
    }
    for (int i = 0; i < VALUES; i++) values[i] = (float)((i + shard) % 251);
    return values;
}

int main(void) {
    double total = 0;
    for (int shard = 0; shard < STEPS; shard++) {
        float *values = decode_shard(shard);
        for (int i = 0; i < VALUES; i++) total += values[i];
        munmap(values, VALUES);
        usleep(30000);
    }
    printf("mean %.3f\ntruth steps=%d\n", total / STEPS / VALUES, STEPS);
    printf("truth bytes_per_step=%d\n", VALUES * 3);
    return 0;
}
