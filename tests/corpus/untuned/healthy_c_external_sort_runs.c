// expect: healthy
// why: Records pile up to a fixed budget, then are sorted, summarised and freed, once for each run of the sort.
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STEPS = 1900, PER_STEP = 128, BUDGET = 51200, PAYLOAD = 4000 };

struct record {
    int key;
    unsigned char payload[PAYLOAD];
};

static struct record *pending[BUDGET];

static int by_key(const void *a, const void *b) {
    int x = (*(struct record *const *)a)->key, y = (*(struct record *const *)b)->key;
    return (x > y) - (x < y);
}

static void flush(size_t count) {
    unsigned long checksum = 0;
    qsort(pending, count, sizeof *pending, by_key);
    for (size_t i = 0; i < count; i++) {
        checksum = checksum * 31 + pending[i]->payload[i % PAYLOAD];
        free(pending[i]);
    }
    printf("run of %zu records, checksum %lx\n", count, checksum);
}

int main(void) {
    size_t count = 0;
    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < PER_STEP; i++) {
            struct record *record = malloc(sizeof *record);
            if (!record) return 1;
            record->key = rand();
            memset(record->payload, record->key & 255, PAYLOAD);
            pending[count++] = record;
            if (count == BUDGET) {
                flush(count);
                count = 0;
            }
        }
        usleep(10000);
    }
    flush(count);
    printf("truth steps=%d\n", STEPS);
    return 0;
}
