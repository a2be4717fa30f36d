#include "record/job/signals.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "record/job/witness.h"

// A sender that goes through the processes one by one takes a moment to reach them all.
enum { QUEUE_LENGTH = 64, GATHER_MICROSECONDS = 25000, ANSWER_TIMEOUT_MS = 1000, TEND_EVERY_MS = 100 };
enum { GOT_BY_GPUWHY = 1, GOT_BY_OWN_GROUP = 2, GOT_BY_JOB_GROUP = 4 };

// One sending of a signal, and whom it is known to have reached.
struct delivery {
    int number, sender, code;
    union sigval value;
    unsigned got_by;
    double when;
};

struct relay {
    struct witnesses witnesses;
    bool has_two_groups, has_thread;
    int signals, terminal;
    double started;
    atomic_bool closing;
    pthread_t thread;
    struct delivery open[QUEUE_LENGTH];
    size_t open_count;

    int job_group, job;    // the second is 0 once it has ended
    int stop_signal;       // one that the job got, and that gpuwhy has not yet followed
    bool terminal_is_lent; // to another program of gpuwhy's pipeline, such as a pager

    pthread_mutex_t lock;
    struct received_signal queue[QUEUE_LENGTH];
    unsigned queued, taken;
};

static bool is_pipe(int descriptor) {
    struct stat status;
    return fstat(descriptor, &status) == 0 && S_ISFIFO(status.st_mode);
}

struct relay *relay_open(void) {
    struct relay *relay = xcalloc(1, sizeof *relay);
    pthread_mutex_init(&relay->lock, NULL);
    relay->witnesses = witnesses_start(getpgrp() == getpid());
    relay->has_two_groups = relay->witnesses.own_socket >= 0;
    relay->terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    relay->terminal_is_lent = is_pipe(STDOUT_FILENO) || is_pipe(STDERR_FILENO);
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGCHLD);
    relay->signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    return relay;
}

int relay_witness(const struct relay *relay) {
    return relay->witnesses.pid;
}

static bool move_terminal(const struct relay *relay, int from_group, int to_group) {
    return relay->has_two_groups && to_group && tcgetpgrp(relay->terminal) == from_group &&
           tcsetpgrp(relay->terminal, to_group) == 0;
}

static struct delivery *note_delivery(struct relay *relay, int number, int sender, unsigned got_by) {
    if (sender == getpid() || (sender && sender == relay->witnesses.pid)) return NULL;
    struct delivery *delivery = relay->open, *end = delivery + relay->open_count;
    while (delivery < end && (delivery->number != number || delivery->sender != sender || delivery->got_by & got_by))
        delivery++;
    if (delivery == relay->open + QUEUE_LENGTH) return NULL;
    if (delivery == end)
        relay->open[relay->open_count++] = (struct delivery){number, sender, .when = clock_monotonic()};
    delivery->got_by |= got_by;
    return delivery;
}

static void hear_witness(struct relay *relay, int *socket, unsigned got_by, bool asks) {
    int timeout = asks && witness_tell(*socket, (struct witness_news){.job = relay->job_group}) ? ANSWER_TIMEOUT_MS : 0;
    for (struct witness_report report; witness_read(*socket, &report, timeout);) {
        if (!report.signal) timeout = 0;
        if (report.signal && report.when >= relay->started) note_delivery(relay, report.signal, report.sender, got_by);
    }
    // The socket of one that has been killed would wake every poll.
    struct pollfd state = {*socket, 0, 0};
    if (poll(&state, 1, 0) <= 0) return;
    close(*socket);
    *socket = -1;
}

// The one in the job's group stops with the job, and waiting for its answer would delay the SIGCONT that wakes both.
static bool is_witness_stopped(const struct relay *relay) {
    siginfo_t witness = {0};
    waitid(P_PID, (id_t)relay->witnesses.pid, &witness, WSTOPPED | WNOHANG | WNOWAIT | __WALL);
    return witness.si_pid != 0;
}

static void gather(struct relay *relay, bool asks) {
    struct signalfd_siginfo got;
    while (relay->open_count < QUEUE_LENGTH && read(relay->signals, &got, sizeof got) == sizeof got) {
        int sender = got.ssi_code <= 0 ? (int)got.ssi_pid : 0;
        struct delivery *delivery = note_delivery(relay, (int)got.ssi_signo, sender, GOT_BY_GPUWHY);
        if (!delivery) continue;
        delivery->code = got.ssi_code;
        memcpy(&delivery->value, &got.ssi_ptr, sizeof delivery->value);
    }
    hear_witness(relay, &relay->witnesses.job_socket, GOT_BY_JOB_GROUP | (relay->has_two_groups ? 0 : GOT_BY_OWN_GROUP),
                 asks && !is_witness_stopped(relay));
    hear_witness(relay, &relay->witnesses.own_socket, GOT_BY_OWN_GROUP, asks);
}

static bool is_stop(int number) {
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

// The two groups stand for one, so whichever is stopped for using the terminal gets it from the other.
static bool lend_terminal(struct relay *relay, const struct delivery *delivery) {
    if (delivery->sender || (delivery->number != SIGTTIN && delivery->number != SIGTTOU)) return false;
    bool to_own = delivery->got_by & GOT_BY_GPUWHY;
    int wanting = to_own ? getpgrp() : relay->job, other = to_own ? relay->job : getpgrp();
    if (!relay->has_two_groups || (tcgetpgrp(relay->terminal) != wanting && !move_terminal(relay, other, wanting)))
        return false;
    relay->terminal_is_lent = to_own;
    killpg(wanting, SIGCONT);
    return true;
}

static void pass_to_process(int pid, const struct delivery *delivery) {
    if (delivery->code == SI_QUEUE)
        sigqueue(pid, delivery->number, delivery->value);
    else
        kill(pid, delivery->number);
}

static void pass_on(struct relay *relay, const struct delivery *delivery) {
    // The terminal's signals go to a group, though SIGCONT may wipe a stop from the witness, or there may be none.
    bool is_terminals = delivery->code == SI_KERNEL && (is_stop(delivery->number) || relay->witnesses.job_socket < 0);
    if (delivery->number == SIGCONT && !relay->terminal_is_lent) move_terminal(relay, getpgrp(), relay->job);
    if (delivery->got_by & GOT_BY_JOB_GROUP) {
        if (!(delivery->got_by & (GOT_BY_GPUWHY | GOT_BY_OWN_GROUP))) kill(0, delivery->number);
        // A parent such as `timeout` signals its child as well as the group, which the job may have left.
        if (!relay->has_two_groups && delivery->sender == getppid() && getpgid(relay->job) != getpgrp())
            pass_to_process(relay->job, delivery);
    } else if (delivery->got_by & GOT_BY_OWN_GROUP || is_terminals) {
        if (relay->has_two_groups) killpg(relay->job, delivery->number);
    } else {
        // What the job sends to gpuwhy, it means for its parent.
        pass_to_process(delivery->sender == relay->job ? getppid() : relay->job, delivery);
    }
}

// The kernel does not stop a group that no shell could continue.
static bool stands_for_orphans(const struct relay *relay) {
    return relay->has_two_groups && getsid(getppid()) != getsid(0);
}

static void settle(struct relay *relay, const struct delivery *delivery) {
    int number = delivery->number;
    if (!(delivery->got_by & GOT_BY_GPUWHY) && delivery->got_by != GOT_BY_JOB_GROUP) return; // a witness's own
    if (relay->job && lend_terminal(relay, delivery)) return;
    struct sigaction inherited;
    sigaction(number, NULL, &inherited);
    // One that nohup had us ignore tells the job nothing.
    if (number != SIGWINCH && inherited.sa_handler != SIG_IGN && relay->queued - relay->taken < QUEUE_LENGTH)
        relay->queue[relay->queued++ % QUEUE_LENGTH] =
            (struct received_signal){number, delivery->sender, delivery->when};
    if (is_stop(number) || number == SIGCONT) relay->stop_signal = is_stop(number) ? number : 0;
    if (relay->job) pass_on(relay, delivery);
    if (relay->job && is_stop(number) && stands_for_orphans(relay)) killpg(relay->job, SIGCONT);
}

static void relay_signals(struct relay *relay, int timeout_ms) {
    struct pollfd sources[] = {{relay->signals, POLLIN, 0},
                               {relay->witnesses.job_socket, POLLIN, 0},
                               {relay->witnesses.own_socket, POLLIN, 0}};
    if (!relay->open_count) poll(sources, COUNT_OF(sources), timeout_ms);
    gather(relay, false);
    size_t ripe = relay->open_count;
    if (!ripe) return;
    usleep(GATHER_MICROSECONDS);
    gather(relay, true);
    pthread_mutex_lock(&relay->lock);
    for (size_t i = 0; i < ripe; i++) settle(relay, &relay->open[i]);
    pthread_mutex_unlock(&relay->lock);
    relay->open_count -= ripe;
    memmove(relay->open, relay->open + ripe, relay->open_count * sizeof *relay->open);
}

// The signal by which gpuwhy must stop, as the job has; 0 for none.
static int stop_to_follow(struct relay *relay) {
    siginfo_t job = {0};
    waitid(P_PID, (id_t)relay->job, &job, WSTOPPED | WNOHANG | WNOWAIT);
    if (!job.si_pid) return 0;
    gather(relay, true);
    if (relay->open_count) return 0; // what stopped the job must first reach the rest of the pipeline
    int number = relay->stop_signal;
    // A job that stops itself alone would leave the terminal with nobody to answer.
    int holder = tcgetpgrp(relay->terminal);
    if (!number && (holder == getpgid(relay->job) || holder == getpgrp())) number = job.si_status;
    if (!number) return 0;
    relay->stop_signal = 0;
    waitid(P_PID, (id_t)relay->job, &job, WSTOPPED | WNOHANG); // so that one stop is followed once
    if (!stands_for_orphans(relay)) return number;
    if (job.si_status != SIGSTOP) killpg(relay->job, SIGCONT);
    return 0;
}

static void follow_stop(struct relay *relay) {
    int number = stop_to_follow(relay);
    if (!number) return;
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, number);
    witness_tell(relay->witnesses.job_socket, (struct witness_news){relay->job, true});
    witness_read(relay->witnesses.job_socket, &(struct witness_report){0}, ANSWER_TIMEOUT_MS);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL); // gpuwhy stops here until it is continued
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    gather(relay, true);
}

// `fg` sends no signal to a job that is running, so the terminal is looked at again and again.
static void tend(struct relay *relay, int timeout_ms) {
    relay_signals(relay, timeout_ms);
    if (!relay->terminal_is_lent) move_terminal(relay, getpgrp(), relay->job);
    follow_stop(relay);
}

void relay_tend(struct relay *relay) {
    if (!relay->has_thread && relay->job) tend(relay, 0);
}

static void *keep_relaying(void *argument) {
    struct relay *relay = argument;
    while (!relay->closing) tend(relay, TEND_EVERY_MS);
    return NULL;
}

void relay_start(struct relay *relay, int job) {
    relay->job = relay->job_group = job;
    if (relay->has_two_groups && setpgid(job, job) == 0) setpgid(relay->witnesses.pid, job);
    if (!relay->terminal_is_lent) move_terminal(relay, getpgrp(), job);
    relay->started = clock_monotonic();
    gather(relay, true);
    relay->has_thread = pthread_create(&relay->thread, NULL, keep_relaying, relay) == 0;
}

bool relay_next(struct relay *relay, struct received_signal *received) {
    pthread_mutex_lock(&relay->lock);
    bool any = relay->taken != relay->queued;
    if (any) *received = relay->queue[relay->taken++ % QUEUE_LENGTH];
    pthread_mutex_unlock(&relay->lock);
    return any;
}

// The signal that ended the job may be known only to a witness so far, and must still reach gpuwhy's pipeline.
static void finish_relaying(struct relay *relay) {
    // The thread must be gone before gpuwhy dies of the job's signal: an emulator raises that for the whole process.
    if (relay->has_thread) {
        relay->closing = true;
        pthread_kill(relay->thread, SIGUSR1);
        pthread_join(relay->thread, NULL);
        relay->has_thread = false;
    }
    gather(relay, true);
    if (relay->open_count) relay_signals(relay, 0);
}

void relay_job_ended(struct relay *relay) {
    finish_relaying(relay);
    move_terminal(relay, relay->job, getpgrp());
    relay->job = 0;
}

void relay_close(struct relay *relay) {
    witnesses_stop(&relay->witnesses, relay->job_group);
    close(relay->signals);
    close(relay->terminal);
    free(relay);
}
