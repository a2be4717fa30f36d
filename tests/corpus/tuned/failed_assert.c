// expect: crash/assert
#include <assert.h>

static void check_gl(int error) {
    if (error) assert(0); // CAUSE
}

int main(int argc, char **argv) {
    check_gl(argc);
}
