#include "preload/endings/shortages.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/core/compose.h"
#include "preload/core/events.h"
#include "preload/core/sites.h"
#include "preload/endings/signal_stack.h"

// A program may go on trying, and events must stay rare.
static bool is_due(void) {
    static _Atomic uint64_t reported_at;
    const uint64_t pause = 500000000, now = now_nanoseconds();
    if (reported_at && now - reported_at < pause) return false;
    reported_at = now;
    return true;
}

__attribute__((noinline)) static void report(const char *call, int error, int descriptor, const char *path) {
    char link[32] = "/proc/self/fd/", target[256] = "";
    if (descriptor >= 0) {
        compose_number(link, sizeof link, (uint32_t)descriptor);
        syscall(SYS_readlinkat, AT_FDCWD, link, target, sizeof target - 1);
    }
    struct rlimit limit = {0};
    if (error == EMFILE) getrlimit(RLIMIT_NOFILE, &limit);
    report_event(&(struct event){.kind = "no-room",
                                 .name = call,
                                 .text = path ? path : target,
                                 .site = is_on_signal_stack() ? 0 : site_here(SITE_CALL, -1, BOTH_STACKS),
                                 .device = -1,
                                 .code = error,
                                 .target = (int64_t)limit.rlim_cur});
}

void notice_shortage(const char *call, int descriptor, const char *path) {
    int error = errno;
    if ((error != ENOSPC && error != EDQUOT && error != EMFILE && error != ENFILE) || !hook_enter()) return;
    if (is_due()) report(call, error, descriptor, path);
    hook_leave();
}
