// Preloaded into gpuwhy, refuses it what Yama does for a process that is not its descendant.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/uio.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t process_vm_readv(pid_t pid, const struct iovec *here, unsigned long here_count, const struct iovec *there,
                         unsigned long there_count, unsigned long flags) {
    (void)pid, (void)here, (void)here_count, (void)there, (void)there_count, (void)flags;
    errno = EPERM;
    return -1;
}

int open(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    int mode = va_arg(arguments, int);
    va_end(arguments);
    if (strncmp(path, "/proc/", strlen("/proc/")) == 0 && strstr(path, "/syscall")) {
        errno = EPERM;
        return -1;
    }
    return ((int (*)(const char *, int, ...))dlsym(RTLD_NEXT, "open"))(path, flags, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
