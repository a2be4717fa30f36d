#include "record/job/witness.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/job/job.h"

enum { HIGHEST_DESCRIPTOR = 1024, SUPERVISOR_DIES_WITHIN_MS = 1000 };

// One that was killed together with gpuwhy shows that the whole group was.
static void mirror_child(int socket, int child, int options) {
    int status;
    if (!child || waitpid(child, &status, options) != child) return;
    if (WIFSTOPPED(status)) kill(0, SIGSTOP);
    if (WIFSIGNALED(status) && poll(&(struct pollfd){socket, POLLRDHUP, 0}, 1, SUPERVISOR_DIES_WITHIN_MS) > 0)
        kill(0, SIGKILL);
}

static void report_signals(int socket, int signals, int child) {
    struct signalfd_siginfo got;
    while (read(signals, &got, sizeof got) == sizeof got) {
        struct witness_report report = {(int)got.ssi_signo, got.ssi_code <= 0 ? (int)got.ssi_pid : 0,
                                        clock_monotonic()};
        if (report.signal == SIGCHLD)
            mirror_child(socket, child, WNOHANG | WUNTRACED);
        else
            send(socket, &report, sizeof report, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
}

static _Noreturn void be_witness(int socket, int child) {
    for (int descriptor = 0; descriptor < HIGHEST_DESCRIPTOR; descriptor++)
        if (descriptor != socket) close(descriptor);
    sigset_t all;
    sigfillset(&all);
    int signals = signalfd(-1, &all, SFD_NONBLOCK);
    for (char question; signals >= 0;) {
        poll((struct pollfd[]){{socket, POLLIN, 0}, {signals, POLLIN, 0}}, 2, -1);
        ssize_t asked = recv(socket, &question, sizeof question, MSG_DONTWAIT);
        if (asked == 0 || (asked < 0 && errno != EAGAIN)) break;
        report_signals(socket, signals, child);
        if (asked > 0) send(socket, &(struct witness_report){0}, sizeof(struct witness_report), MSG_NOSIGNAL);
    }
    if (child && waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0) kill(child, SIGCONT);
    mirror_child(socket, child, 0);
    _exit(0);
}

static _Noreturn void start_witnesses(int job_socket, int own_socket) {
    // Under another name, so that `pkill gpuwhy` counts as addressed to gpuwhy alone.
    prctl(PR_SET_NAME, "signal-witness");
    char *name = program_invocation_name;
    size_t length = strlen(name);
    memset(name, 0, length + 1 + strlen(name + length + 1));
    int child = own_socket < 0 ? 0 : bare_fork(SIGCHLD);
    if (own_socket >= 0 && child == 0) be_witness(own_socket, 0);
    if (own_socket >= 0) setpgid(0, 0);
    be_witness(job_socket, child > 0 ? child : 0);
}

static bool answers(int socket) {
    struct witness_report report = {.signal = -1};
    if (!witness_ask(socket)) return false;
    while (report.signal && witness_read(socket, &report, -1)) continue;
    return !report.signal;
}

struct witnesses witnesses_start(bool for_two_groups) {
    int job[2] = {-1, -1}, own[2] = {-1, -1};
    bool has_sockets = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, job) == 0 &&
                       (!for_two_groups || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, own) == 0);
    // With no signal at exit, waiting for the job's processes never meets it.
    int pid = has_sockets ? bare_fork(0) : -1;
    if (pid == 0) {
        close(job[0]);
        close(own[0]);
        start_witnesses(job[1], own[1]);
    }
    close(job[1]);
    close(own[1]);
    struct witnesses witnesses = {pid > 0 ? pid : 0, job[0], own[0]};
    if (!answers(job[0]) || (for_two_groups && !answers(own[0]))) witnesses_stop(&witnesses);
    return witnesses;
}

void witnesses_stop(struct witnesses *witnesses) {
    close(witnesses->job_socket);
    close(witnesses->own_socket);
    if (witnesses->pid) {
        kill(witnesses->pid, SIGCONT);
        waitpid(witnesses->pid, NULL, __WALL);
    }
    *witnesses = (struct witnesses){0, -1, -1};
}

bool witness_ask(int socket) {
    return send(socket, "?", 1, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

bool witness_read(int socket, struct witness_report *report, int timeout_ms) {
    return socket >= 0 && poll(&(struct pollfd){socket, POLLIN, 0}, 1, timeout_ms) > 0 &&
           recv(socket, report, sizeof *report, MSG_DONTWAIT) == sizeof *report;
}
