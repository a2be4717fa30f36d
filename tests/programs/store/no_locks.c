// Preloaded, this refuses file locks as Lustre does when it is mounted without the flock option.
#include <errno.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/fcntl.h> // the constants, without the declaration that would rename fcntl

int fcntl(int descriptor, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (command != F_GETLK && command != F_SETLK && command != F_SETLKW)
        return (int)syscall(SYS_fcntl, descriptor, command, argument);
    errno = ENOSYS;
    return -1;
}

int fcntl64(int descriptor, int command, ...) __attribute__((alias("fcntl")));
