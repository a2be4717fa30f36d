// Small nodes leak, 20 MB a second, beside gigabytes of large blocks that are freed.
#include "../steps.h"

struct Node {
    char payload[4000] = {1};
};

static void *volatile last;

int main() {
    for (int step = 0; pace(step, STEPS); step++) {
        for (int i = 0; i < 100; i++) {
            char *scratch = new char[(1 << 20) + i * 4096];
            last = scratch;
            delete[] scratch;
            last = new Node; // CAUSE
        }
    }
}
