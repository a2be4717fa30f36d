// With LIBRARY, a stand-in for libnvoptix.so.1. Otherwise `optix ABI FUNCTIONS PLACE` launches through its table.
#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef int launch_function(long pipeline, long stream, long parameters, long bytes, long bindings, unsigned width,
                            unsigned height, unsigned depth);

#ifdef LIBRARY
static int launch(long pipeline, long stream, long parameters, long bytes, long bindings, unsigned width,
                  unsigned height, unsigned depth) {
    return !(pipeline == 1 && stream == 2 && parameters == 3 && bytes == 4 && bindings == 5 && width == 6 &&
             height == 7 && depth == 8);
}

int optixQueryFunctionTable(int version, unsigned count, void *keys, void *values, launch_function **table,
                            size_t bytes) {
    (void)version, (void)count, (void)keys, (void)values;
    for (size_t i = 0; i < bytes / sizeof *table; i++) table[i] = launch;
    return 0;
}
#else
int main(int argc, char **argv) {
    assert(argc == 4);
    launch_function *table[100];
    size_t count = strtoul(argv[2], NULL, 10), place = strtoul(argv[3], NULL, 10);
    int (*query)(int, unsigned, void *, void *, void *, size_t) =
        dlsym(dlopen("./libnvoptix.so.1", RTLD_NOW), "optixQueryFunctionTable");
    assert(!query((int)strtol(argv[1], NULL, 10), 0, NULL, NULL, table, count * sizeof *table));
    for (size_t i = 0; i < count; i++) assert(!table[i](1, 2, 3, 4, 5, 6, 7, 8));
    for (int i = 1; i < 100; i++) assert(!table[place](1, 2, 3, 4, 5, 6, 7, 8));
    assert(table[place](0, 0, 0, 0, 0, 0, 0, 0));
    puts("done");
}
#endif
