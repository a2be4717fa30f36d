#include "record/job/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "record/job/job.h"

enum { QUEUE_LENGTH = 64, WITNESS_WAITS_MS = 25, ANSWER_TIMEOUT_MS = 1000, HIGHEST_DESCRIPTOR = 1024 };

struct relay {
    int witness, socket;
    bool started;
    atomic_bool closing;
    pthread_t thread;
    pthread_mutex_t lock;
    int job;         // 0 once it has ended
    int stop_signal; // one that we got, and have not yet followed
    struct received_signal queue[QUEUE_LENGTH];
    unsigned queued, taken;
};

struct question {
    unsigned serial;
    int signal;
    bool seen;
};

static sigset_t only(int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

// It ends when gpuwhy does, however that happens, as the socket then closes.
static _Noreturn void be_witness(int socket, char **arguments) {
    // Under another name, so that `pkill gpuwhy` counts as addressed to gpuwhy alone.
    prctl(PR_SET_NAME, "signal-witness");
    memset(program_invocation_name, 0, strlen(program_invocation_name));
    for (; *arguments; arguments++) memset(*arguments, 0, strlen(*arguments));
    for (int descriptor = 0; descriptor < HIGHEST_DESCRIPTOR; descriptor++)
        if (descriptor != socket) close(descriptor);
    struct question question;
    while (recv(socket, &question, sizeof question, 0) == sizeof question) {
        sigset_t asked = only(question.signal);
        // A sender that goes through the processes one by one may not have come to us yet.
        question.seen = sigtimedwait(&asked, NULL, &(struct timespec){0, WITNESS_WAITS_MS * 1000000L}) > 0;
        send(socket, &question, sizeof question, MSG_NOSIGNAL);
    }
    _exit(0);
}

struct relay *relay_open(char **arguments) {
    struct relay *relay = xcalloc(1, sizeof *relay);
    pthread_mutex_init(&relay->lock, NULL);
    int pair[2];
    relay->socket = -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0) return relay;
    int pid = bare_fork(0); // with no signal at exit, waiting for the job's processes never meets it
    if (pid == 0) {
        close(pair[0]);
        be_witness(pair[1], arguments);
    }
    close(pair[1]);
    relay->socket = pair[0];
    relay->witness = pid > 0 ? pid : 0;
    return relay;
}

int relay_witness(const struct relay *relay) {
    return relay->witness;
}

static bool went_to_group(struct relay *relay, const siginfo_t *info) {
    static unsigned serial;
    struct question question = {++serial, info->si_signo, false};
    if (send(relay->socket, &question, sizeof question, MSG_NOSIGNAL | MSG_DONTWAIT) > 0)
        while (poll(&(struct pollfd){relay->socket, POLLIN, 0}, 1, ANSWER_TIMEOUT_MS) > 0 &&
               recv(relay->socket, &question, sizeof question, 0) == sizeof question)
            if (question.serial == serial) return question.seen;
    return info->si_code == SI_KERNEL; // with no witness, at least the terminal's are known
}

static void pass_on(int pid, const siginfo_t *info) {
    if (info->si_code == SI_QUEUE)
        sigqueue(pid, info->si_signo, info->si_value);
    else
        kill(pid, info->si_signo);
}

static void handle(struct relay *relay, const siginfo_t *info) {
    int number = info->si_signo, sender = info->si_code <= 0 ? info->si_pid : 0;
    struct sigaction inherited;
    sigaction(number, NULL, &inherited);
    pthread_mutex_lock(&relay->lock);
    // One that nohup had us ignore tells the job nothing.
    if (number != SIGWINCH && inherited.sa_handler != SIG_IGN && relay->queued - relay->taken < QUEUE_LENGTH)
        relay->queue[relay->queued++ % QUEUE_LENGTH] = (struct received_signal){number, sender, clock_monotonic()};
    pthread_mutex_unlock(&relay->lock);

    // SIGCONT wipes a stop signal from the witness, so the terminal's are taken on trust.
    bool is_stop = number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
    bool to_group = went_to_group(relay, info) || (is_stop && info->si_code == SI_KERNEL);
    pthread_mutex_lock(&relay->lock);
    if (is_stop || number == SIGCONT) relay->stop_signal = is_stop ? number : 0;
    if (relay->job && sender == relay->job) {
        if (!to_group) pass_on(getppid(), info); // the job meant it for its parent
    } else if (relay->job && (!to_group || (sender && getpgid(relay->job) != getpgrp()))) {
        pass_on(relay->job, info);
    }
    pthread_mutex_unlock(&relay->lock);
}

static void *relay_signals(void *argument) {
    struct relay *relay = argument;
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGCHLD);
    while (!relay->closing) {
        siginfo_t info;
        if (sigwaitinfo(&all, &info) > 0 && (info.si_code > 0 || info.si_pid != getpid())) handle(relay, &info);
    }
    return NULL;
}

void relay_start(struct relay *relay, int job) {
    relay->job = job;
    relay->started = pthread_create(&relay->thread, NULL, relay_signals, relay) == 0;
}

bool relay_next(struct relay *relay, struct received_signal *received) {
    pthread_mutex_lock(&relay->lock);
    bool any = relay->taken != relay->queued;
    if (any) *received = relay->queue[relay->taken++ % QUEUE_LENGTH];
    pthread_mutex_unlock(&relay->lock);
    return any;
}

static bool has_terminal(void) {
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    bool is_foreground = terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
    if (terminal >= 0) close(terminal);
    return is_foreground;
}

void relay_follow_stop(struct relay *relay) {
    siginfo_t job = {0};
    pthread_mutex_lock(&relay->lock);
    if (relay->job) waitid(P_PID, (id_t)relay->job, &job, WSTOPPED | WNOHANG | WNOWAIT);
    int number = job.si_pid ? relay->stop_signal : 0;
    if (number) relay->stop_signal = 0;
    // A job that reads Ctrl-Z as a key stops itself alone, and would leave the terminal with nobody to answer.
    if (!number && job.si_pid && job.si_status == SIGTSTP && has_terminal()) number = SIGTSTP;
    if (number) waitid(P_PID, (id_t)relay->job, &job, WSTOPPED | WNOHANG); // so that one stop is followed once
    pthread_mutex_unlock(&relay->lock);
    if (!number) return;
    sigset_t stop = only(number);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL); // gpuwhy stops here until it is continued
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
}

void relay_job_ended(struct relay *relay) {
    pthread_mutex_lock(&relay->lock);
    relay->job = 0;
    pthread_mutex_unlock(&relay->lock);
}

void relay_close(struct relay *relay) {
    if (relay->witness) {
        kill(relay->witness, SIGKILL);
        waitpid(relay->witness, NULL, __WALL);
    }
    // The thread must be gone before gpuwhy dies of the job's signal: an emulator raises that for the whole process.
    if (relay->started) {
        relay->closing = true;
        pthread_kill(relay->thread, SIGUSR1);
        pthread_join(relay->thread, NULL);
    }
    close(relay->socket);
    free(relay);
}
