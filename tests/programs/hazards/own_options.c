// Has its own defaults for AddressSanitizer, and overruns a block by one byte if it is given an argument.
#include <stdlib.h>

const char *own_defaults(void) __asm__("__asan_default_options");

const char *own_defaults(void) {
    return "detect_leaks=0";
}

int main(int count, char **arguments) {
    (void)arguments;
    volatile char *block = calloc(10, 1);
    // The guard byte depends on the address, and for one address in 256 a zero before it would pass for it.
    for (int i = 0; i < 10; i++) block[i] = -1;
    block[8 + count] ^= 1;
    free((void *)block);
}
