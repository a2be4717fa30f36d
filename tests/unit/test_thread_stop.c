// Stops a child thousands of times, at the worst moments, and checks that it cannot tell.
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "probe/thread/stop.h"

enum { STOPS = 1000, ALL_IS_WELL = 42 };

static volatile sig_atomic_t signals;

static void count_signal(int number) {
    (void)number;
    signals++;
}

static bool stop(int pid) {
    struct registers registers;
    return thread_stop_and_read((struct thread_id){pid, pid}, &registers, NULL) && registers.stack_pointer;
}

// Skips the test where threads cannot be stopped.
static int start(int (*child)(int input), int *output) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    int pid = fork();
    if (pid == 0) {
        close(ends[1]);
        _exit(child(ends[0]));
    }
    close(ends[0]);
    *output = ends[1];
    for (int tries = 0; tries < 20; tries++)
        if (stop(pid)) return pid;
    close(ends[1]);
    waitpid(pid, NULL, 0);
    skip();
    return 0;
}

static int status_of(int pid) {
    int status = 0;
    assert_int_equal(waitpid(pid, &status, WUNTRACED), pid);
    return status;
}

static int wait_in_epoll(int input) {
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0), ready = 0;
    epoll_ctl(set, EPOLL_CTL_ADD, input, &event);
    while (ready == 0) ready = epoll_wait(set, &event, 1, 1);
    return ready == 1 ? ALL_IS_WELL : errno;
}

static int await_signals(int input) {
    char byte;
    while (read(input, &byte, 1) != 0) continue;
    return signals == STOPS ? ALL_IS_WELL : 1;
}

static void a_call_that_the_stop_lands_in_does_not_fail(void **state) {
    (void)state;
    int output, pid = start(wait_in_epoll, &output);
    for (int i = 0; i < STOPS; i++) stop(pid);
    close(output);
    assert_int_equal(status_of(pid), W_EXITCODE(ALL_IS_WELL, 0));
}

static void no_signal_is_lost_or_doubled(void **state) {
    (void)state;
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = count_signal}, NULL);
    int output, pid = start(await_signals, &output);
    for (int i = 0; i < STOPS / 4; i++) {
        for (int j = 0; j < 4; j++) assert_int_equal(kill(pid, SIGRTMIN), 0);
        stop(pid);
    }
    close(output);
    assert_int_equal(status_of(pid), W_EXITCODE(ALL_IS_WELL, 0));
}

static void a_child_that_ends_meanwhile_keeps_its_status(void **state) {
    (void)state;
    for (int i = 0; i < 20; i++) {
        int output, pid = start(wait_in_epoll, &output);
        if (i % 2) kill(pid, SIGTERM);
        close(output);
        stop(pid);
        assert_int_equal(status_of(pid), i % 2 ? SIGTERM : W_EXITCODE(ALL_IS_WELL, 0));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_that_the_stop_lands_in_does_not_fail),
        cmocka_unit_test(no_signal_is_lost_or_doubled),
        cmocka_unit_test(a_child_that_ends_meanwhile_keeps_its_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
