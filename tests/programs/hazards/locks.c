// Locks: the job's own allocator, stdio, and more threads than cores.
#include <semaphore.h>

#include "hazard.h"

#ifdef OWN_MALLOC
// Maps every block under a lock that is not recursive, as jemalloc does its extents.
static pthread_mutex_t heap_lock = PTHREAD_MUTEX_INITIALIZER;

void *malloc(size_t bytes) {
    pthread_mutex_lock(&heap_lock);
    size_t *header = mmap(NULL, bytes + 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *header = bytes;
    pthread_mutex_unlock(&heap_lock);
    return header + 2;
}

void free(void *block) {
    pthread_mutex_lock(&heap_lock);
    if (block) munmap((size_t *)block - 2, ((size_t *)block)[-2] + 16);
    pthread_mutex_unlock(&heap_lock);
}

void *calloc(size_t count, size_t bytes) {
    void *(*volatile allocate)(size_t) = malloc; // or the compiler may turn this function into a call to itself
    return allocate(count * bytes + 1);
}

void *realloc(void *block, size_t bytes) {
    void *moved = malloc(bytes);
    size_t old_bytes = block ? ((size_t *)block)[-2] : 0;
    if (block) memcpy(moved, block, old_bytes < bytes ? old_bytes : bytes);
    free(block);
    return moved;
}
#endif

static void *churn(void *unused) {
    for (int i = 0; i < 60; i++) use_everything();
    return unused;
}

SCENARIO(more_threads_than_cores) {
    assert(!fake_start(0));
    run_threads(48, churn);
}

SCENARIO(stdio_is_locked) {
    flockfile(stdout);
    flockfile(stderr);
    run_threads(1, churn);
    funlockfile(stderr);
    funlockfile(stdout);
}

static sem_t frozen, thawed;

static void freeze(int number) {
    (void)number;
    sem_post(&frozen);
    sem_wait(&thawed);
}

static void *churn_contexts(void *unused) {
    CUhandle context;
    while (!stopping) assert(!cuCtxCreate_v2(&context, 0, 0) && !cuCtxDestroy_v2(context));
    return unused;
}

// As Boehm's collector does: it freezes threads wherever they are, and then maps memory.
SCENARIO(world_is_stopped) {
    CUhandle event;
    assert(!fake_start(0));
    for (int i = 0; i < 3000; i++) assert(!cuEventCreate(&event, 0)); // so that the tables take a while to search
    sem_init(&frozen, 0, 0);
    sem_init(&thawed, 0, 0);
    signal(SIGUSR1, freeze);
    pthread_t thread = start_thread(churn_contexts, NULL);
    for (time_t start = time(NULL), round = 0; round < 100 && time(NULL) - start < 2; round++) {
        usleep(1000);
        pthread_kill(thread, SIGUSR1);
        sem_wait(&frozen);
        use_kernel();
        sem_post(&thawed);
    }
    stopping = true;
    pthread_join(thread, NULL);
}
