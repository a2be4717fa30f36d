// Signals inside the job, and the ways in which it ends.
#include <sys/syscall.h>
#include <sys/time.h>

#include "hazard.h"

SCENARIO(no_thread_takes_a_blocked_signal) {
    sigset_t term;
    int number;
    use_everything();
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);
    kill(getpid(), SIGTERM);
    usleep(20000);
    sigwait(&term, &number);
    printf("%d\n", number);
}

static volatile sig_atomic_t interruptions;

static void use_kernel_in_handler(int number) {
    (void)number;
    use_kernel();
    if (++interruptions % 100) return;
    pid_t pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0); // fork itself would wait for malloc's locks
    if (!pid) _exit(0);
    waitpid(pid, NULL, 0);
}

SCENARIO(signals_arrive_inside_hooks) {
    signal(SIGALRM, use_kernel_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    while (interruptions < 500) use_everything();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void say_caught(int number) {
    (void)number;
    _exit(write(STDOUT_FILENO, "caught\n", 7) == 7 ? 5 : 6);
}

SCENARIO(own_crash_handler_runs) {
    struct sigaction before;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = say_caught}, &before);
    printf("default before: %d\n", before.sa_handler == SIG_DFL);
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

static pthread_key_t key;

static void use_again(void *rounds) {
    use_everything();
    pthread_setspecific(key, rounds); // so that it runs in the last round of destructors too
}

static void *set_key(void *unused) {
    pthread_setspecific(key, "set");
    return unused;
}

SCENARIO(hooks_in_thread_teardown) {
    assert(!fake_start(0));
    pthread_key_create(&key, use_again);
    run_threads(4, set_key);
}

static bool uses_hooks_late;

__attribute__((destructor(101))) static void last_destructor(void) {
    if (uses_hooks_late) use_everything();
}

SCENARIO(hooks_in_late_destructors) {
    uses_hooks_late = true;
    atexit(use_everything);
}

SCENARIO(exit_while_threads_are_in_hooks) {
    assert(!fake_start(0));
    for (int i = 0; i < 4; i++) start_thread(churn_until_stopped, "gpu");
    usleep(50000);
    exit(4);
}

static void *outlive_main(void *main_thread) {
    pthread_join(*(pthread_t *)main_thread, NULL);
    use_everything();
    puts("outlived");
    return NULL;
}

SCENARIO(main_thread_ends_first) {
    static pthread_t main_thread;
    main_thread = pthread_self();
    start_thread(outlive_main, &main_thread);
    pthread_exit(NULL);
}

SCENARIO(immediate_exit) {
    fputs("never flushed", stdout);
    _exit(200);
}

SCENARIO(aborts) {
    abort();
}

SCENARIO(segmentation_fault) {
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

static int recurse(volatile int depth) { // NOLINT(misc-no-recursion)
    volatile char frame[512];
    frame[0] = 1;
    if (depth % 2000 == 0) use_heap();
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

SCENARIO(stack_overflow) {
    recurse(0);
}

SCENARIO(killed) {
    raise(SIGKILL);
}
