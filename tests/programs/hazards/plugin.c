// A library for the other programs to load. Its RUNPATH has the only folder with libbeside.so in it.
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

int own_value = 42;

__attribute__((constructor)) static void start(void) {
    void *volatile block = malloc(4 << 20);
    free(block);
}

int finds_library_by_runpath(void) {
    return dlopen("libbeside.so", RTLD_NOW) != NULL;
}

// Both depend on who calls dlsym: this library is in no global scope.
int finds_own_symbol(void) {
    return dlsym(RTLD_DEFAULT, "own_value") == &own_value;
}

int finds_nothing_after_itself(void) {
    return dlsym(RTLD_NEXT, "own_value") == NULL && dlsym(RTLD_NEXT, "getpid") != NULL;
}

void *swap_block(void *block) {
    free(block);
    return malloc(4 << 20);
}
