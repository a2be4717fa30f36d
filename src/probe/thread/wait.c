#include "probe/thread/wait.h"

#include <linux/futex.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "base/file.h"
#include "base/strings.h"
#include "probe/thread/descriptors.h"

enum { MOST_POLLED = 48, NO_ARGUMENT = -1 };

struct call {
    struct thread_id thread;
    struct remote *remote;
    uint64_t arguments[6];
    int timeout_argument;
};

static double seconds_at(const struct call *call, uint64_t address, double unit) {
    int64_t parts[2];
    if (!address) return INFINITY;
    return remote_read(call->remote, address, parts, sizeof parts) ? (double)parts[0] + (double)parts[1] * unit : NAN;
}

static void set_deadline(struct thread_wait *wait, clockid_t clock, double deadline) {
    struct timespec now;
    wait->is_relative = false;
    wait->timeout = clock_gettime(clock, &now) == 0 ? deadline - (double)now.tv_sec - (double)now.tv_nsec * 1e-9 : NAN;
}

static void set_milliseconds(struct thread_wait *wait, uint64_t argument) {
    wait->timeout = (int)argument < 0 ? INFINITY : (int)argument * 1e-3;
}

static bool shares_our_pids(int pid) {
    char path[48];
    struct stat own, its;
    snprintf(path, sizeof path, "/proc/%d/ns/pid", pid);
    return stat("/proc/self/ns/pid", &own) == 0 && stat(path, &its) == 0 && own.st_ino == its.st_ino;
}

static void explain_futex(const struct call *call, struct thread_wait *wait) {
    enum { CONTENDED = 2, OWNER_OFFSET = 8 }; // of glibc's mutex
    enum { MOST_PIDS = 1 << 22 };
    int operation = (int)call->arguments[1], expected = (int)call->arguments[2], owner = expected;
    if ((operation & FUTEX_CMD_MASK) != FUTEX_WAIT)
        set_deadline(wait, operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC, wait->timeout);
    wait->futex = call->arguments[0];
    // pthread_join waits on the thread's id itself.
    if (expected == CONTENDED) remote_read(call->remote, call->arguments[0] + OWNER_OFFSET, &owner, sizeof owner);
    if (owner != CONTENDED && thread_exists((struct thread_id){call->thread.pid, owner})) wait->peer = owner;
    wait->owner_is_gone = expected == CONTENDED && (operation & FUTEX_PRIVATE_FLAG) && !wait->peer &&
                          owner > CONTENDED && owner < MOST_PIDS && shares_our_pids(call->thread.pid);
}

static void explain_nanosleep(const struct call *call, struct thread_wait *wait) {
    if (call->timeout_argument > 0 && (call->arguments[1] & TIMER_ABSTIME))
        set_deadline(wait, (clockid_t)call->arguments[0], wait->timeout);
}

static void explain_child(const struct call *call, struct thread_wait *wait) {
    if ((int)call->arguments[0] > 0) wait->peer = (int)call->arguments[0];
}

static void explain_waitid(const struct call *call, struct thread_wait *wait) {
    if (call->arguments[0] == P_PID) wait->peer = (int)call->arguments[1];
}

static void explain_read(const struct call *call, struct thread_wait *wait) {
    wait_add_descriptor(wait, call->thread.pid, (int)call->arguments[0]);
    if (wait->kind == WAIT_EVENT) wait->timeout = NAN;
}

static void explain_write(const struct call *call, struct thread_wait *wait) {
    wait->writes = true;
    explain_read(call, wait);
}

static void explain_accept(const struct call *call, struct thread_wait *wait) {
    wait->accepts = true;
    explain_read(call, wait);
}

static void explain_file_lock(const struct call *call, struct thread_wait *wait) {
    wait_add_descriptor(wait, call->thread.pid, (int)call->arguments[0]);
    wait->kind = WAIT_FILE_LOCK;
}

static void explain_path(const struct call *call, struct thread_wait *wait) {
    remote_text(call->remote, call->arguments[0], wait->detail, sizeof wait->detail);
}

static void explain_path_at(const struct call *call, struct thread_wait *wait) {
    remote_text(call->remote, call->arguments[1], wait->detail, sizeof wait->detail);
}

static void explain_poll(const struct call *call, struct thread_wait *wait) {
    if (call->timeout_argument == NO_ARGUMENT) set_milliseconds(wait, call->arguments[2]);
    uint32_t count = (uint32_t)call->arguments[1];
    if (!count) wait->kind = isinf(wait->timeout) ? WAIT_SIGNAL : WAIT_TIMER;
    struct pollfd polled;
    for (uint32_t i = 0; i < count && i < MOST_POLLED; i++) {
        if (!remote_read(call->remote, call->arguments[0] + i * sizeof polled, &polled, sizeof polled)) break;
        wait->writes = !(polled.events & POLLIN);
        wait_add_descriptor(wait, call->thread.pid, polled.fd);
    }
}

static void explain_select(const struct call *call, struct thread_wait *wait) {
    enum { READ_SET = 1, WRITE_SET = 2, TIMEOUT = 4, MOST_BITS = 1024 };
    if (call->timeout_argument == NO_ARGUMENT) wait->timeout = seconds_at(call, call->arguments[TIMEOUT], 1e-6);
    int limit = (int)call->arguments[0] < MOST_BITS ? (int)call->arguments[0] : MOST_BITS, found = 0;
    for (int set = WRITE_SET; set >= READ_SET; set--)
        for (int descriptor = 0; call->arguments[set] && descriptor < limit && found < MOST_POLLED; descriptor++) {
            uint8_t bits = 0;
            remote_read(call->remote, call->arguments[set] + (uint64_t)descriptor / 8, &bits, 1);
            if (!(bits >> descriptor % 8 & 1)) continue;
            found++;
            wait->writes = set == WRITE_SET;
            wait_add_descriptor(wait, call->thread.pid, descriptor);
        }
    if (!found && (!limit || !call->remote->refused)) wait->kind = isinf(wait->timeout) ? WAIT_SIGNAL : WAIT_TIMER;
}

static void explain_epoll(const struct call *call, struct thread_wait *wait) {
    set_milliseconds(wait, call->arguments[3]);
    wait_add_epoll(wait, call->thread.pid, (int)call->arguments[0]);
}

#define CALL(name, ...) \
    { SYS_##name, #name, __VA_ARGS__ }

static const struct known_call {
    long number;
    const char *name;
    enum wait_kind kind;
    int timeout_argument; // one that points to a struct timespec
    void (*explain)(const struct call *call, struct thread_wait *wait);
} CALLS[] = {
    CALL(futex, WAIT_LOCK, 3, explain_futex),
    CALL(semop, WAIT_LOCK, NO_ARGUMENT, NULL),
    CALL(semtimedop, WAIT_LOCK, 3, NULL),
    CALL(nanosleep, WAIT_TIMER, 0, explain_nanosleep),
    CALL(clock_nanosleep, WAIT_TIMER, 2, explain_nanosleep),
    CALL(rt_sigsuspend, WAIT_SIGNAL, NO_ARGUMENT, NULL),
    CALL(rt_sigtimedwait, WAIT_SIGNAL, 2, NULL),
    CALL(wait4, WAIT_CHILD, NO_ARGUMENT, explain_child),
    CALL(waitid, WAIT_CHILD, NO_ARGUMENT, explain_waitid),
    CALL(read, WAIT_UNKNOWN, NO_ARGUMENT, explain_read),
    CALL(readv, WAIT_UNKNOWN, NO_ARGUMENT, explain_read),
    CALL(pread64, WAIT_UNKNOWN, NO_ARGUMENT, explain_read),
    CALL(getdents64, WAIT_UNKNOWN, NO_ARGUMENT, explain_read),
    CALL(recvfrom, WAIT_UNKNOWN, NO_ARGUMENT, explain_read),
    CALL(recvmsg, WAIT_UNKNOWN, NO_ARGUMENT, explain_read),
    CALL(ioctl, WAIT_UNKNOWN, NO_ARGUMENT, explain_write),
    CALL(write, WAIT_UNKNOWN, NO_ARGUMENT, explain_write),
    CALL(writev, WAIT_UNKNOWN, NO_ARGUMENT, explain_write),
    CALL(pwrite64, WAIT_UNKNOWN, NO_ARGUMENT, explain_write),
    CALL(fsync, WAIT_UNKNOWN, NO_ARGUMENT, explain_write),
    CALL(fdatasync, WAIT_UNKNOWN, NO_ARGUMENT, explain_write),
    CALL(sendto, WAIT_UNKNOWN, NO_ARGUMENT, explain_write),
    CALL(sendmsg, WAIT_UNKNOWN, NO_ARGUMENT, explain_write),
    CALL(sendfile, WAIT_UNKNOWN, NO_ARGUMENT, explain_write),
    CALL(connect, WAIT_UNKNOWN, NO_ARGUMENT, explain_write),
    CALL(accept, WAIT_UNKNOWN, NO_ARGUMENT, explain_accept),
    CALL(accept4, WAIT_UNKNOWN, NO_ARGUMENT, explain_accept),
    CALL(flock, WAIT_UNKNOWN, NO_ARGUMENT, explain_file_lock),
    CALL(fcntl, WAIT_UNKNOWN, NO_ARGUMENT, explain_file_lock),
    CALL(openat, WAIT_FILE, NO_ARGUMENT, explain_path_at),
    CALL(newfstatat, WAIT_FILE, NO_ARGUMENT, explain_path_at),
    CALL(statfs, WAIT_FILE, NO_ARGUMENT, explain_path),
    CALL(ppoll, WAIT_UNKNOWN, 2, explain_poll),
    CALL(pselect6, WAIT_UNKNOWN, 4, explain_select),
    CALL(epoll_pwait, WAIT_EVENT, NO_ARGUMENT, explain_epoll),
#ifdef SYS_poll // newer processors have only the calls above
    CALL(poll, WAIT_UNKNOWN, NO_ARGUMENT, explain_poll),
    CALL(select, WAIT_UNKNOWN, NO_ARGUMENT, explain_select),
    CALL(epoll_wait, WAIT_EVENT, NO_ARGUMENT, explain_epoll),
    CALL(pause, WAIT_SIGNAL, NO_ARGUMENT, NULL),
    CALL(open, WAIT_FILE, NO_ARGUMENT, explain_path),
    CALL(stat, WAIT_FILE, NO_ARGUMENT, explain_path),
    CALL(access, WAIT_FILE, NO_ARGUMENT, explain_path),
#endif
};

// After a stop, a timed call goes on under one number for all, but with the arguments that it had.
static long restarted_call(const uint64_t *arguments) {
    enum { MOST_CLOCKS = 16, MOST_OPERATIONS = 512 };
    int operation = (int)arguments[1];
    if (arguments[0] < MOST_CLOCKS) return SYS_clock_nanosleep;
    if (arguments[1] >= MOST_OPERATIONS || !arguments[1]) return SYS_nanosleep;
#ifdef SYS_poll
    if (operation < FUTEX_PRIVATE_FLAG && operation != FUTEX_WAIT_BITSET) return SYS_poll;
#endif
    (void)operation;
    return SYS_futex;
}

static void explain(long number, struct call *call, struct thread_wait *wait) {
    if (number == SYS_restart_syscall) number = restarted_call(call->arguments);
    if (number >= 0) snprintf(wait->call, sizeof wait->call, "system call %ld", number);
    for (const struct known_call *known = CALLS; known < CALLS + COUNT_OF(CALLS); known++) {
        if (known->number != number) continue;
        snprintf(wait->call, sizeof wait->call, "%s", known->name);
        wait->kind = known->kind;
        wait->is_relative = true;
        call->timeout_argument = known->timeout_argument;
        uint64_t timeout = known->timeout_argument == NO_ARGUMENT ? 0 : call->arguments[known->timeout_argument];
        wait->timeout = seconds_at(call, timeout, 1e-9);
        if (known->explain) known->explain(call, wait);
    }
}

// wchan needs no more right than reading the maps does, which Yama allows.
static void explain_by_kernel_function(struct thread_id thread, struct buffer *text, struct thread_wait *wait) {
    static const struct {
        const char *part;
        enum wait_kind kind;
    } FUNCTIONS[] = {
        {"futex", WAIT_LOCK},        {"nanosleep", WAIT_TIMER},       {"do_wait", WAIT_CHILD},
        {"sigsuspend", WAIT_SIGNAL}, {"sigtimedwait", WAIT_SIGNAL},   {"pause", WAIT_SIGNAL},
        {"pipe", WAIT_PIPE},         {"n_tty", WAIT_STDIN},           {"accept", WAIT_SOCKET},
        {"sk_wait", WAIT_SOCKET},    {"unix_stream", WAIT_SOCKET},    {"lock_inode_wait", WAIT_FILE_LOCK},
        {"setlk", WAIT_FILE_LOCK},   {"wait_for_partner", WAIT_FILE}, {"rpc_wait", WAIT_FILE},
        {"poll", WAIT_EVENT},        {"select", WAIT_EVENT},
    };
    if (!file_read(text, sizeof wait->call, "/proc/%d/task/%d/wchan", thread.pid, thread.tid)) return;
    if (!text_is(text->data, "0")) snprintf(wait->call, sizeof wait->call, "%s", buffer_text(text));
    wait->accepts = text_has(wait->call, "accept");
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS) && wait->kind == WAIT_UNKNOWN; i++)
        if (text_has(wait->call, FUNCTIONS[i].part)) wait->kind = FUNCTIONS[i].kind;
    if (wait->kind == WAIT_CHILD || wait->kind >= WAIT_FILE) wait->timeout = INFINITY; // they seldom have one
}

bool thread_wait_read(struct thread_id thread, struct remote *remote, struct thread_wait *wait) {
    static struct buffer text;
    *wait = (struct thread_wait){.timeout = NAN};
    if (!file_read(&text, 256, "/proc/%d/task/%d/syscall", thread.pid, thread.tid) || !text.length) {
        explain_by_kernel_function(thread, &text, wait);
        return true;
    }
    if (text_starts(text.data, "running")) return false;
    // The number, six arguments and two registers; outside a system call, -1 and the registers.
    struct call call = {.thread = thread, .remote = remote};
    char *rest = text.data;
    long number = strtol(rest, &rest, 10);
    for (size_t i = 0; number >= 0 && i < COUNT_OF(call.arguments); i++) call.arguments[i] = strtoull(rest, &rest, 16);
    wait->stack_pointer = strtoull(rest, &rest, 16);
    wait->program_counter = strtoull(rest, &rest, 16);
    explain(number, &call, wait);
    return true;
}
