// Hangs in the way that the first argument names, which also marks the line that waits.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both_held;

static void *take_both(void *first) {
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both_held);
    pthread_mutex_lock(first == locks ? locks + 1 : locks); // deadlock
    return NULL;
}

static int deadlock(void) {
    pthread_t threads[2];
    pthread_barrier_init(&both_held, NULL, 2);
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, take_both, &locks[i]);
    return pthread_join(threads[0], NULL);
}

static int relock(void) {
    pthread_mutex_lock(locks);
    return pthread_mutex_lock(locks); // relock
}

// A stop would make this call fail.
static int epoll_on_stdin(void) {
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    int ready = epoll_wait(set, &event, 1, -1); // epoll
    printf("woke with %d\n", ready);
    return ready != 1;
}

// A stop would shorten this pause for good.
static int poll_for_marker(void) {
    struct timespec pause = {0, 200000000};
    while (access("done", F_OK) != 0) nanosleep(&pause, &pause); // marker
    printf("pause is %ld\n", pause.tv_nsec);
    return 0;
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    if (strcmp(argv[1], "deadlock") == 0) return deadlock();
    if (strcmp(argv[1], "relock") == 0) return relock();
    if (strcmp(argv[1], "epoll") == 0) return epoll_on_stdin();
    if (strcmp(argv[1], "marker") == 0) return poll_for_marker();
    int typed = getchar(); // prompt
    return typed == EOF;
}
