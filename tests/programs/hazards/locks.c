// Locks: the job's own allocator, stdio, and more threads than cores.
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
