// Each mapping is trimmed at both ends, as for alignment. One line's are unmapped, and the other's are not.
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>

#include "../steps.h"

enum { PAD = 1 << 20, KEPT = 6 << 16 };

static void trim(char *start) {
    munmap(start, PAD);
    munmap(start + PAD + KEPT, PAD);
    memset(start + PAD, 1, KEPT);
}

int main(void) {
    const int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    for (int step = 0; pace(step, STEPS); step++) {
        char *scratch = mmap(NULL, KEPT + 2 * PAD, access, flags, -1, 0);
        trim(scratch);
        munmap(mremap(scratch + PAD, KEPT, 8 * KEPT, MREMAP_MAYMOVE), 8 * KEPT);
        trim(mmap(NULL, KEPT + 2 * PAD, access, flags, -1, 0)); // CAUSE
    }
}
