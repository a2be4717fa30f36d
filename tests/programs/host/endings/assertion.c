#include <assert.h>

static void check(int count) {
    assert(count > 0);
    assert(count > 5); // CAUSE
    assert(count > 9);
}

int main(int argc, char **argv) {
    (void)argv;
    check(argc);
}
