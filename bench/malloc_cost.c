// Prints the nanoseconds of CPU that one malloc and free take: the best of many bursts, averaged over the threads.
// usage: malloc_cost THREADS LEAST_BYTES MOST_BYTES
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LIVE_BLOCKS = 256, PAIRS_IN_BURST = 1 << 18, BURSTS = 24, MOST_THREADS = 64 };

static size_t sizes[LIVE_BLOCKS];

static double cpu_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void *churn(void *result) {
    void *volatile blocks[LIVE_BLOCKS] = {0};
    double best = 1e18;
    for (int burst = 0; burst < BURSTS; burst++) {
        double start = cpu_nanoseconds();
        for (size_t i = 0; i < PAIRS_IN_BURST; i++) {
            free(blocks[i % LIVE_BLOCKS]);
            blocks[i % LIVE_BLOCKS] = malloc(sizes[i % LIVE_BLOCKS]);
        }
        double each = (cpu_nanoseconds() - start) / PAIRS_IN_BURST;
        if (each < best) best = each;
    }
    *(double *)result = best;
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    size_t count = strtoul(argv[1], NULL, 10), least = strtoul(argv[2], NULL, 10), most = strtoul(argv[3], NULL, 10);
    if (!count || count > MOST_THREADS || most < least) return 2;
    for (size_t i = 0; i < LIVE_BLOCKS; i++) sizes[i] = least + (most - least) * (i * 97 % LIVE_BLOCKS) / LIVE_BLOCKS;
    pthread_t threads[MOST_THREADS];
    double results[MOST_THREADS], sum = 0;
    for (size_t i = 0; i < count; i++) pthread_create(&threads[i], NULL, churn, &results[i]);
    for (size_t i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        sum += results[i];
    }
    printf("%.3f\n", sum / (double)count);
}
