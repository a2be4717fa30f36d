#include "probe/thread/stop.h"

#ifdef __x86_64__

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

#include "base/clock.h"
#include "probe/thread/memory.h"

// The kernel's numbers, which old C libraries lack.
enum { SEIZE = 0x4206, INTERRUPT = 0x4207, EVENT_STOP = 128, RESTART_UNLESS_HANDLED = 514 };
enum { NAP_MICROSECONDS = 20 };
static const double PATIENCE_SECONDS = 0.05;

struct stop {
    struct thread_id thread;
    struct registers *registers;
    struct stack_copy *stack;
    int tracer;
    bool succeeded;
};

static long trace(long request, const struct stop *stop, uint64_t address, uint64_t data) {
    return syscall(SYS_ptrace, request, stop->thread.tid, address, data);
}

// Registers can be read only once the thread has stopped. Asking for them is how we wait: a wait call could take the
// thread's exit status, or a signal on its way to it.
static bool await_stop(const struct stop *stop, struct user_regs_struct *all) {
    for (double start = clock_monotonic(); trace(PTRACE_GETREGS, stop, 0, (uint64_t)all) != 0; usleep(NAP_MICROSECONDS))
        if (clock_monotonic() - start > PATIENCE_SECONDS) return false;
    return true;
}

// Runs on a thread of its own, whose end lets go of a tracee that has died or has not stopped in time.
static void *stop_and_read(void *argument) {
    struct stop *stop = argument;
    stop->tracer = (int)syscall(SYS_gettid);
    struct user_regs_struct all;
    siginfo_t why;
    if (trace(SEIZE, stop, 0, 0) != 0 || trace(INTERRUPT, stop, 0, 0) != 0 || !await_stop(stop, &all)) return NULL;
    if (trace(PTRACE_GETSIGINFO, stop, 0, (uint64_t)&why) != 0) return NULL;
    *stop->registers = (struct registers){all.rip, all.rsp, all.rbp};
    if (stop->stack)
        stop->stack->length = remote_copy(stop->thread.pid, all.rsp, stop->stack->bytes, sizeof stop->stack->bytes);
    // If a handler is about to run, the call still fails, as it would have without us. close is done even if it fails.
    if ((long)all.orig_rax >= 0 && all.orig_rax != SYS_close && (long)all.rax == -EINTR)
        trace(PTRACE_POKEUSER, stop, offsetof(struct user_regs_struct, rax), (uint64_t)-RESTART_UNLESS_HANDLED);
    bool is_for_signal = why.si_code >> 8 != EVENT_STOP;
    trace(PTRACE_DETACH, stop, 0, is_for_signal ? (uint64_t)why.si_signo : 0);
    stop->succeeded = true;
    return NULL;
}

bool thread_stop_and_read(struct thread_id thread, struct registers *registers, struct stack_copy *stack) {
    struct stop stop = {.thread = thread, .registers = registers, .stack = stack};
    // No signal may reach the tracer, and Ctrl-Z must not leave it asleep with the job's thread in its hands.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t tracer;
    if (pthread_create(&tracer, NULL, stop_and_read, &stop) == 0) {
        pthread_join(tracer, NULL);
        // A join returns before the kernel has detached, and until then the caller's waitpid would see the tracee.
        while (!stop.succeeded && thread_exists((struct thread_id){getpid(), stop.tracer})) sched_yield();
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return stop.succeeded;
}

#else

bool thread_stop_and_read(struct thread_id thread, struct registers *registers, struct stack_copy *stack) {
    (void)thread, (void)registers, (void)stack;
    return false;
}

#endif
