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

#include "base/alloc.h"
#include "base/clock.h"
#include "probe/process.h"
#include "record/job/job.h"

enum { HIGHEST_DESCRIPTOR = 1024, SUPERVISOR_DIES_WITHIN_MS = 1000, LOOK_EVERY_MS = 200 };

struct witness {
    int socket, signals;
    int child; // the witness in gpuwhy's group, if this is its parent
    struct witness_news news;
};

// One that was killed together with gpuwhy shows that the whole group was.
static void mirror_child(struct witness *witness) {
    int status;
    if (!witness->child || waitpid(witness->child, &status, WNOHANG | WUNTRACED) != witness->child) return;
    if (!WIFSTOPPED(status)) witness->child = 0;
    if (!witness->news.job || WIFEXITED(status)) return;
    if (WIFSTOPPED(status) || poll(&(struct pollfd){witness->socket, POLLRDHUP, 0}, 1, SUPERVISOR_DIES_WITHIN_MS) > 0)
        killpg(witness->news.job, WIFSTOPPED(status) ? SIGSTOP : SIGKILL);
}

static bool next_signal(struct witness *witness, struct witness_report *report) {
    struct signalfd_siginfo got;
    while (read(witness->signals, &got, sizeof got) == sizeof got) {
        *report =
            (struct witness_report){(int)got.ssi_signo, got.ssi_code <= 0 ? (int)got.ssi_pid : 0, clock_monotonic()};
        if (report->signal != SIGCHLD) return true;
        mirror_child(witness);
    }
    return false;
}

static void serve(struct witness *witness) {
    for (;;) {
        struct pollfd sources[] = {{witness->socket, POLLIN, 0}, {witness->signals, POLLIN, 0}};
        poll(sources, COUNT_OF(sources), witness->news.is_stopping ? LOOK_EVERY_MS : -1);
        ssize_t told = recv(witness->socket, &witness->news, sizeof witness->news, MSG_DONTWAIT);
        if (told == 0 || (told < 0 && errno != EAGAIN)) return;
        struct witness_report report;
        while (next_signal(witness, &report))
            send(witness->socket, &report, sizeof report, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (told > 0) send(witness->socket, &(struct witness_report){0}, sizeof report, MSG_NOSIGNAL);
        struct process_stat job;
        if (witness->news.is_stopping && (!process_stat_read(witness->news.job, &job) || job.state != 'T'))
            kill(getppid(), SIGCONT);
    }
}

// Launchers clean up after a crash by signalling the group that they started.
static void outlive_gpuwhy(struct witness *witness, bool is_in_own_group) {
    int job = witness->news.job;
    if (!is_in_own_group) setpgid(0, 0);
    if (witness->child) kill(witness->child, SIGCONT);
    while (is_in_own_group ? job && killpg(job, 0) == 0 : witness->child != 0) {
        poll(&(struct pollfd){witness->signals, POLLIN, 0}, 1, LOOK_EVERY_MS);
        for (struct witness_report got; next_signal(witness, &got);)
            if (is_in_own_group && got.sender != getppid()) killpg(job, got.signal);
    }
}

static _Noreturn void be_witness(int socket, int child, bool is_in_own_group) {
    for (int descriptor = 0; descriptor < HIGHEST_DESCRIPTOR; descriptor++)
        if (descriptor != socket) close(descriptor);
    if (child) prctl(PR_SET_PDEATHSIG, SIGCONT); // it may have been stopped with the job's group
    sigset_t all;
    sigfillset(&all);
    struct witness witness = {socket, signalfd(-1, &all, SFD_NONBLOCK), child, {0}};
    if (witness.signals < 0 || chdir("/") != 0) _exit(0);
    serve(&witness);
    outlive_gpuwhy(&witness, is_in_own_group);
    _exit(0);
}

static _Noreturn void start_witnesses(int job_socket, int own_socket) {
    // Under another name, so that `pkill gpuwhy` counts as addressed to gpuwhy alone.
    prctl(PR_SET_NAME, "signal-witness");
    char *name = program_invocation_name;
    size_t length = strlen(name);
    memset(name, 0, length + 1 + strlen(name + length + 1));
    int child = own_socket < 0 ? 0 : bare_fork(SIGCHLD);
    if (own_socket >= 0 && child == 0) be_witness(own_socket, 0, true);
    if (own_socket >= 0) setpgid(0, 0);
    be_witness(job_socket, child > 0 ? child : 0, false);
}

static bool answers(int socket) {
    struct witness_report report = {.signal = -1};
    if (!witness_tell(socket, (struct witness_news){0})) return false;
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
    if (!answers(job[0]) || (for_two_groups && !answers(own[0]))) witnesses_stop(&witnesses, 0);
    return witnesses;
}

void witnesses_stop(struct witnesses *witnesses, int job) {
    bool has_two_groups = witnesses->own_socket >= 0;
    if (has_two_groups && witnesses->pid) setpgid(witnesses->pid, witnesses->pid);
    bool they_stay = has_two_groups && job && killpg(job, 0) == 0;
    close(witnesses->job_socket);
    close(witnesses->own_socket);
    if (witnesses->pid) kill(witnesses->pid, SIGCONT);
    if (witnesses->pid && !they_stay) waitpid(witnesses->pid, NULL, __WALL);
    *witnesses = (struct witnesses){0, -1, -1};
}

bool witness_tell(int socket, struct witness_news news) {
    return send(socket, &news, sizeof news, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

bool witness_read(int socket, struct witness_report *report, int timeout_ms) {
    return socket >= 0 && poll(&(struct pollfd){socket, POLLIN, 0}, 1, timeout_ms) > 0 &&
           recv(socket, report, sizeof *report, MSG_DONTWAIT) == sizeof *report;
}
