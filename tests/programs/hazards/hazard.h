// A program of scenarios, one of which its argument picks. Each must print the same bare and under gpuwhy.
#pragma once
#include <assert.h>
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fake_cuda.h"

static const char *program_path;
static volatile bool stopping;

// Large enough for the heap's sampling to pick it.
static inline void use_heap(void) {
    void *volatile block = malloc(4 << 20);
    free(block);
}

// Passes through each kind of hook that is safe in a signal handler.
static inline void use_kernel(void) {
    munmap(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1 << 20);
    close(open("/dev/null", O_RDONLY));
}

static inline void use_gpu(void) {
    CUdeviceptr pointer;
    assert(!fake_start(0) && !cuMemAlloc_v2(&pointer, 4096) && !fake_launch(NULL, 0, NULL) && !cuMemFree_v2(pointer));
}

static inline void use_everything(void) {
    use_heap();
    use_kernel();
    use_gpu();
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    assert(!pthread_create(&thread, NULL, function, argument));
    return thread;
}

static inline void run_threads(int count, void *(*function)(void *)) {
    pthread_t threads[64];
    for (int i = 0; i < count; i++) threads[i] = start_thread(function, NULL);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

static inline void *churn_until_stopped(void *uses_gpu) {
    while (!stopping) {
        use_heap();
        use_kernel();
        if (uses_gpu) use_gpu();
    }
    return NULL;
}

static inline int status_of(pid_t child) {
    int status;
    assert(waitpid(child, &status, 0) == child);
    return status;
}

static inline void print_state(void) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) != 0) continue;
        if (sigismember(&blocked, number)) printf("signal %d is blocked\n", number);
        if (action.sa_handler == SIG_IGN) printf("signal %d is ignored\n", number);
        if (action.sa_handler != SIG_IGN && action.sa_handler != SIG_DFL) printf("signal %d is handled\n", number);
    }
    stack_t alternate;
    if (!sigaltstack(NULL, &alternate) && !(alternate.ss_flags & SS_DISABLE)) puts("there is a signal stack");
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && descriptor != dirfd(folder))
            printf("descriptor %d has flags %d\n", descriptor, fcntl(descriptor, F_GETFD));
    }
    if (folder) closedir(folder);
}

struct scenario {
    const char *name;
    void (*play)(void);
    const struct scenario *next;
};
static const struct scenario *scenarios;

#define SCENARIO(function)                                           \
    static void function(void);                                      \
    __attribute__((constructor)) static void list_##function(void) { \
        static struct scenario entry = {#function, function, NULL};  \
        entry.next = scenarios;                                      \
        scenarios = &entry;                                          \
    }                                                                \
    static void function(void)

int main(int argc, char **argv) {
    program_path = argv[0];
    setvbuf(stdout, NULL, _IOLBF, 0);
    const struct scenario *scenario = scenarios;
    while (scenario && strcmp(scenario->name, argv[argc - 1]) != 0) scenario = scenario->next;
    assert(scenario);
    puts("began");
    scenario->play();
    print_state();
    return 0;
}
