#include "record/job/supervise.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

// Helpers such as Python's resource tracker end just after their parent. They have not outlived the job.
static const double GRACE = 0.5, GRACE_TICK = 0.02;
// For a stalled job to end by itself, and then for the kernel to take down what was killed.
static const double STOP_GRACE = 10, KILL_GRACE = 20;

struct supervisor {
    struct recorder *recorder;
    struct relay *relay;
    int job, status;
    bool job_ended;
};

// Whichever thread runs out of memory takes the lock for good.
static pthread_mutex_t reaping = PTHREAD_MUTEX_INITIALIZER;
static struct supervisor *running;

// Gives the pid of a child that had ended, or 0.
static int reap_one(struct supervisor *supervisor, int *status) {
    siginfo_t child = {0};
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || !child.si_pid) return 0;
    bool is_job = child.si_pid == supervisor->job && !supervisor->job_ended;
    if (is_job) relay_job_ended(supervisor->relay);
    if (waitpid(child.si_pid, status, WNOHANG) <= 0) return 0;
    if (is_job) supervisor->status = *status, supervisor->job_ended = true;
    return child.si_pid;
}

static void reap(struct supervisor *supervisor) {
    for (int pid, status = 0;; recorder_reaped(supervisor->recorder, pid, status)) {
        pthread_mutex_lock(&reaping);
        relay_tend(supervisor->relay);
        pid = reap_one(supervisor, &status);
        pthread_mutex_unlock(&reaping);
        if (!pid) return;
    }
}

static void wait_for_child(double seconds) {
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    long nanoseconds = lround(fmin(fmax(seconds, 0), 0.999) * 1e9);
    sigtimedwait(&child, NULL, &(struct timespec){0, nanoseconds});
}

// It allocates nothing. Signals are still passed on, and the job's status is still gpuwhy's.
static void wait_without_watching(void) {
    pthread_mutex_lock(&reaping);
    fputs("gpuwhy: out of memory, so it stops watching and gives no verdict; the job is not affected\n", stderr);
    for (int status; !running->job_ended;) {
        relay_tend(running->relay);
        if (!reap_one(running, &status)) wait_for_child(GRACE_TICK);
    }
    exit_like(running->status);
}

static void note_signals(struct supervisor *supervisor) {
    for (struct received_signal got; relay_next(supervisor->relay, &got);)
        recorder_signalled(supervisor->recorder, got.number, got.sender, got.when);
}

static void watch_them_end(struct supervisor *supervisor, double seconds, int signal) {
    for (double give_up = clock_monotonic() + seconds; recorder_tick(supervisor->recorder),
                recorder_member_count(supervisor->recorder) && clock_monotonic() < give_up;) {
        if (signal) recorder_kill(supervisor->recorder, signal);
        wait_for_child(GRACE_TICK);
        reap(supervisor);
    }
}

static void stop_job(struct supervisor *supervisor) {
    recorder_signalled(supervisor->recorder, SIGTERM, getpid(), clock_monotonic());
    recorder_kill(supervisor->recorder, SIGTERM);
    recorder_kill(supervisor->recorder, SIGCONT);
    watch_them_end(supervisor, STOP_GRACE, 0);
    watch_them_end(supervisor, KILL_GRACE, SIGKILL);
    reap(supervisor);
}

static void follow(struct supervisor *supervisor, struct recorder_requests *requests) {
    double due = clock_monotonic() + GRACE_TICK;
    while (reap(supervisor),
           !supervisor->job_ended && !(requests->stop && !requests->stacks && !requests->owes_stacks)) {
        note_signals(supervisor);
        double now = clock_monotonic();
        if (now >= due) due = now + recorder_tick(supervisor->recorder);
        wait_for_child(due - clock_monotonic());
    }
    note_signals(supervisor);
    requests->has_stopped = !supervisor->job_ended;
    if (requests->has_stopped) stop_job(supervisor);
    watch_them_end(supervisor, GRACE, 0);
    note_signals(supervisor);
}

bool supervise(struct recorder_options options, struct inheritance *inheritance, struct relay *relay, int *status,
               struct error *error) {
    struct error unhooked;
    char *library = NULL;
    if (is_32_bit_program(options.command[0]))
        fail(&unhooked, "%s is a 32-bit program", options.command[0]);
    else
        library = find_hook_library(&unhooked);
    options.shared = library ? shared_create(&unhooked) : NULL;
    options.unhooked = options.shared ? NULL : unhooked.text;
    options.helper_pid = relay_witness(relay);
    options.started = clock_monotonic();
    options.pid = job_start(options.command, inheritance, relay, library, options.shared, status, error);
    free(library);
    inheritance_release(inheritance);
    if (options.pid) {
        static struct supervisor supervisor; // the verdict may run out of memory too, after this has returned
        supervisor = (struct supervisor){.relay = relay, .job = options.pid};
        running = &supervisor;
        on_out_of_memory = wait_without_watching;
        supervisor.recorder = recorder_open(options);
        follow(&supervisor, options.requests);
        recorder_close(supervisor.recorder);
        *status = supervisor.status;
    }
    shared_destroy(options.shared);
    return options.pid != 0;
}
