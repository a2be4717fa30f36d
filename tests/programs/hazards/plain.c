// Needs only a C library, of any kind. It probes for GPU libraries, which it must not find.
#include <stdio.h>
#include <stdlib.h>
#ifdef PROBES
#include <dlfcn.h>
#endif

int main(void) {
    void *volatile block = malloc(4 << 20);
    free(block);
#ifdef PROBES
    static const char *const names[] = {"cuInit", "cuGetProcAddress_v2", "eglGetProcAddress", "glXMakeCurrent",
                                        "GetPjrtApi"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        printf("%p %p %p\n", dlsym(RTLD_DEFAULT, names[i]), dlsym(RTLD_NEXT, names[i]),
               dlsym(dlopen(NULL, RTLD_NOW), names[i]));
#endif
    puts("began");
    return 3;
}
