// A thread ends with a mutex held, and a watchdog goes on printing.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *watchdog(void *unused) {
    while (puts("alive") >= 0 && fflush(stdout) == 0) usleep(100000);
    return unused;
}

static void *load(void *unused) {
    pthread_mutex_lock(&mutex);
    return unused;
}

int main(void) {
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, watchdog, NULL);
    pthread_create(&threads[1], NULL, load, NULL);
    pthread_join(threads[1], NULL);
    pthread_mutex_lock(&mutex); // CAUSE
    return 0;
}
