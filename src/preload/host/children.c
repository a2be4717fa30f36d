// Where a process starts its children and threads, and what it learns when it reaps them.
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "preload/core/arch.h"
#include "preload/core/events.h"
#include "preload/core/objects.h"
#include "preload/core/sites.h"
#include "preload/host/next.h"

DECLARE_NEXT(fork);
DECLARE_NEXT(vfork);
DECLARE_NEXT(wait4);
DECLARE_NEXT(wait3);
DECLARE_NEXT(waitpid);
DECLARE_NEXT(wait);
DECLARE_NEXT(waitid);

// vfork cannot be wrapped, so its child's pid is never seen. The next unknown child that this thread reaps is taken
// to be that one, which is right for the usual start-and-wait.
static THREAD_LOCAL uint32_t last_vfork_site;

// posix_spawn has no hook: it has two versions that differ, and one unversioned function cannot stand in for both.
EXPORT pid_t fork(void) {
    pid_t child = NEXT(fork)();
    if (child > 0 && hook_enter()) {
        uint32_t site = site_here(SITE_PROCESS, -1, BOTH_STACKS);
        object_add((struct object){.key = (uint64_t)child, .site = site, .space = SPACE_PROCESS});
        hook_leave();
    }
    return child;
}

__attribute__((used)) void *choose_vfork(void);
void *choose_vfork(void) {
    if (hook_enter()) {
        last_vfork_site = site_here(SITE_PROCESS, -1, BOTH_STACKS);
        site_add(last_vfork_site, 0, 1);
        hook_leave();
    }
    return next_address(&next_vfork);
}
TAIL_JUMP_HOOK(vfork, choose_vfork);

// Only starts are counted: seeing a thread end would take a frame of ours at the bottom of its stack.
DECLARE_NEXT(pthread_create);
EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument) {
    if (is_requested(REQUEST_MORE_SAMPLES) && hook_enter()) {
        site_add(site_here(SITE_THREAD, -1, BOTH_STACKS), 0, 1);
        hook_leave();
    }
    return NEXT(pthread_create)(thread, attributes, start, argument);
}

static void note_status(pid_t child, int status, bool is_reaped) {
    if (child <= 0 || !(WIFEXITED(status) || WIFSIGNALED(status)) || !hook_enter()) return;
    if (is_reaped && !object_remove(SPACE_PROCESS, (uint64_t)child, NULL)) {
        site_add(last_vfork_site, 0, -1);
        last_vfork_site = 0;
    }
    if (WIFSIGNALED(status))
        report_event(&(struct event){.kind = "reaped", .device = -1, .code = status, .target = child});
    hook_leave();
}

// The job's own pointer goes to the real call where it gave one, so that a bad pointer fails as it would have.
#define RETURN_REAPED(call)                           \
    int own_status = 0;                               \
    if (!status) status = &own_status;                \
    pid_t child = call;                               \
    if (child > 0) note_status(child, *status, true); \
    return child

EXPORT pid_t wait(int *status) {
    RETURN_REAPED(NEXT(wait)(status));
}

EXPORT pid_t waitpid(pid_t which, int *status, int options) {
    RETURN_REAPED(NEXT(waitpid)(which, status, options));
}

EXPORT pid_t wait3(int *status, int options, struct rusage *usage) {
    RETURN_REAPED(NEXT(wait3)(status, options, usage));
}

EXPORT pid_t wait4(pid_t which, int *status, int options, struct rusage *usage) {
    RETURN_REAPED(NEXT(wait4)(which, status, options, usage));
}

EXPORT int waitid(idtype_t type, id_t which, siginfo_t *info, int options) {
    int result = NEXT(waitid)(type, which, info, options);
    if (result || !info) return result;
    bool is_reaped = !(options & WNOWAIT);
    if (info->si_code == CLD_EXITED) note_status(info->si_pid, W_EXITCODE(info->si_status, 0), is_reaped);
    if (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED)
        note_status(info->si_pid, W_EXITCODE(0, info->si_status), is_reaped);
    return result;
}
