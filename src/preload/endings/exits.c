// How a process ends, and whom it ends. No signal handler is installed: these are calls that the job makes itself.
#undef NDEBUG // for the declaration of __assert_fail
#include <assert.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/core/events.h"
#include "preload/core/sites.h"
#include "preload/endings/signal_stack.h"
#include "preload/endings/tracebacks.h"
#include "preload/host/next.h"

DECLARE_NEXT(__assert_fail);
DECLARE_NEXT(abort);
DECLARE_NEXT(raise);
DECLARE_NEXT(kill);
DECLARE_NEXT(killpg);
DECLARE_NEXT(_exit);

// A child of vfork runs in its parent's memory, and must not speak for it.
static bool is_own_slot(const struct wire_slot *slot) {
    return slot && slot->pid == getpid();
}

static void send(struct event event, enum stacks stacks) {
    if (!is_own_slot(session_slot()) || !hook_enter()) return;
    event.device = -1;
    if (stacks & PYTHON_STACK) event.target = syscall(SYS_gettid);
    if (stacks & NATIVE_STACK && is_on_signal_stack()) stacks &= PYTHON_STACK;
    if (stacks) event.site = site_here(SITE_CALL, -1, stacks);
    const struct wire_stderr *words = &session_memory->standard_error;
    if (event.code == SIGABRT && now_nanoseconds() - words->last_nanoseconds < WIRE_PRINT_PAUSE)
        event.bytes = words->bytes;
    report_event(&event);
    if (stacks & PYTHON_STACK) report_python_threads(session_memory);
    hook_leave();
}

EXPORT void __assert_fail(const char *assertion, const char *file, unsigned line, const char *function) {
    if (hook_enter()) {
        report_fact("assert.file", file ? file : "");
        hook_leave();
    }
    send((struct event){.kind = "assert", .name = function, .text = assertion, .code = line}, BOTH_STACKS);
    NEXT(__assert_fail)(assertion, file, line, function);
    __builtin_unreachable();
}

EXPORT void abort(void) {
    send((struct event){.kind = "raised", .name = "abort", .code = SIGABRT}, BOTH_STACKS);
    NEXT(abort)();
    __builtin_unreachable();
}

static bool is_fault(int signal) {
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL || signal == SIGABRT;
}

// Python's faulthandler and PyTorch's workers raise a fault again from their handlers, with the guilty frames still
// in place. Native frames are left alone, as they may be what is broken.
EXPORT int raise(int signal) {
    if (is_fault(signal)) send((struct event){.kind = "raised", .name = "raise", .code = signal}, PYTHON_STACK);
    return NEXT(raise)(signal);
}

// Before the signal, which may end the sender too. A kill has no stack, as handlers call these at any instruction.
static void note_kill(pid_t target, int signal) {
    bool ends = signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGQUIT || signal == SIGHUP;
    if (is_fault(signal) && target == getpid())
        send((struct event){.kind = "raised", .name = "kill", .code = signal}, PYTHON_STACK);
    else if (ends || is_fault(signal))
        send((struct event){.kind = "kill", .code = signal, .target = target ? target : -getpgrp()}, 0);
}

EXPORT int kill(pid_t target, int signal) {
    note_kill(target, signal);
    return NEXT(kill)(target, signal);
}

EXPORT int killpg(pid_t group, int signal) {
    if (group >= 0) note_kill(-group, signal);
    return NEXT(killpg)(group, signal);
}

static void note_exit(int status, void *unused) {
    (void)unused;
    struct wire_slot *slot = session_slot();
    if (is_own_slot(slot)) atomic_store(&slot->exit_code_plus_one, (status & 0xFF) + 1);
}

EXPORT void _exit(int status) {
    note_exit(status, NULL);
    NEXT(_exit)(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status) {
    note_exit(status, NULL);
    NEXT(_exit)(status);
    __builtin_unreachable();
}

// Scripts run many brief programs whose status is only an answer, and their stacks are not worth resolving.
static void note_call_to_exit(int status, void *unused) {
    const uint64_t brief = 500000000; // nanoseconds
    note_exit(status, unused);
    struct wire_slot *slot = session_slot();
    if (status && is_own_slot(slot) && now_nanoseconds() - slot->started_nanoseconds > brief)
        send((struct event){.kind = "exit", .target = status}, NATIVE_STACK);
}

// Registered before the job's own exit handlers, so it runs after them.
__attribute__((constructor)) static void prepare_endings(void) {
    on_exit(note_call_to_exit, NULL);
}
