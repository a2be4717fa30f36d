// Loads the libpython in the first argument late, runs a script, and unloads it.
#include <dlfcn.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!library) return 2;
    int status = ((int (*)(int, char **))dlsym(library, "Py_BytesMain"))(argc - 1, argv + 1);
    dlclose(library);
    for (int i = 0; i < 100; i++) {
        void *volatile block = malloc(1 << 20);
        free(block);
    }
    return status;
}
