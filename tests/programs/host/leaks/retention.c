// Every buffer is freed, but a small block pins it in place, and the next one is too large for the hole.
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "../steps.h"

static char *volatile last, *volatile kept;

int main(void) {
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    for (int step = 0; pace(step, STEPS); step++) {
        size_t bytes = 400000 + 4096 * (size_t)step;
        char *buffers[2] = {malloc(bytes), malloc(bytes + 2048)};
        for (int i = 0; i < 2; i++) last = memset(buffers[i], 1, bytes);
        // Shrinking in place leaves the small block where the large one began.
        for (int i = 0; i < 2; i++) kept = realloc(buffers[i], 64);
    }
}
