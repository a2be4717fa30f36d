// Loads a plugin by its RUNPATH, and prints what the loader says of it.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *plugin = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL; // CAUSE
    const char *first = dlerror();
    printf("%s\n", first ? first : "loaded");
    printf("%s\n", dlerror() ? "a second error" : "no second error");
    if (plugin && !dlsym(plugin, "absent")) printf("%s\n", dlerror());
    return plugin ? 0 : 1;
}
