// The loader: hooks are reached before any constructor has run, and by several threads at once.
#include "hazard.h"

static pthread_barrier_t together;

static void *race(void *unused) {
    pthread_barrier_wait(&together);
    use_heap();
    use_kernel();
    assert(!dlsym(RTLD_DEFAULT, "nothing_has_this_name") && dlerror()); // the message is allocated
    cuInit(0);
    return unused;
}

static void before_everything(int argc, char **argv, char **environment) {
    (void)environment;
    if (!strcmp(argv[argc - 1], "first_calls_race")) {
        pthread_barrier_init(&together, NULL, 8);
        run_threads(8, race);
        return;
    }
    assert(!dlsym(RTLD_DEFAULT, "nothing_has_this_name") && dlerror());
    free(realloc(calloc(1, 100), 1 << 20));
    use_kernel();
    assert(!cuInit(0));
}
__attribute__((section(".preinit_array"), used)) static __typeof__(&before_everything) const early = before_everything;

SCENARIO(calls_before_constructors) {
    use_everything();
}

SCENARIO(first_calls_race) {
    use_everything();
}
