#include <stdlib.h>
#include <sys/resource.h>

int main(void) {
    setrlimit(RLIMIT_AS, &(struct rlimit){100 << 20, 100 << 20});
    for (;;) {
        volatile char *block = malloc(2000); // CAUSE
        *block = 1;
    }
}
