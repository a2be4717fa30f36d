// Where descriptors are opened, while the supervisor sees their number grow. close needs no hook: the kernel hands out
// the lowest free number, so a descriptor that was closed is soon replaced here by the next one opened.
#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "preload/core/objects.h"
#include "preload/core/sites.h"
#include "preload/endings/shortages.h"
#include "preload/host/checks.h"

static int noted_at(const char *path, int descriptor) {
    if (descriptor < 0) notice_shortage("open", -1, path);
    if (descriptor < 0 || !is_requested(REQUEST_DESCRIPTORS) || !hook_enter()) return descriptor;
    uint32_t site = site_here(SITE_DESCRIPTOR, -1, BOTH_STACKS);
    object_add((struct object){.key = (uint64_t)descriptor, .site = site, .space = SPACE_DESCRIPTOR});
    hook_leave();
    return descriptor;
}

static int noted(int descriptor) {
    return noted_at(NULL, descriptor);
}

static int noted_pair(int result, const int pair[2]) {
    if (result != 0) return noted(result);
    noted(pair[0]), noted(pair[1]);
    return result;
}

static FILE *noted_stream(const char *path, const char *mode, FILE *stream) {
    checked_path(*mode == 'r' ? "read" : "create", path, noted_at(path, stream ? fileno_unlocked(stream) : -1));
    return stream;
}

static DIR *noted_folder(const char *path, DIR *folder) {
    checked_path("list", path, noted(folder ? dirfd(folder) : -1));
    return folder;
}

#define OPENER(type, name, parameters, result) \
    DECLARE_NEXT(name);                        \
    EXPORT type name parameters {              \
        return result;                         \
    }

OPENER(int, socket, (int domain, int type, int protocol), noted(NEXT(socket)(domain, type, protocol)))
OPENER(int, socketpair, (int domain, int type, int protocol, int pair[2]),
       noted_pair(NEXT(socketpair)(domain, type, protocol, pair), pair))
OPENER(int, accept, (int listener, __SOCKADDR_ARG peer, socklen_t *length), noted(NEXT(accept)(listener, peer, length)))
OPENER(int, accept4, (int listener, __SOCKADDR_ARG peer, socklen_t *length, int flags),
       noted(NEXT(accept4)(listener, peer, length, flags)))
OPENER(int, pipe, (int pair[2]), noted_pair(NEXT(pipe)(pair), pair))
OPENER(int, pipe2, (int pair[2], int flags), noted_pair(NEXT(pipe2)(pair, flags), pair))
OPENER(int, dup, (int old), noted(NEXT(dup)(old)))
OPENER(int, epoll_create1, (int flags), noted(NEXT(epoll_create1)(flags)))
OPENER(FILE *, fopen, (const char *path, const char *mode), noted_stream(path, mode, NEXT(fopen)(path, mode)))
OPENER(FILE *, fopen64, (const char *path, const char *mode), noted_stream(path, mode, NEXT(fopen64)(path, mode)))
OPENER(DIR *, opendir, (const char *path), noted_folder(path, NEXT(opendir)(path)))

// The mode is read whether or not it was passed: it comes from a register, and goes back into the same one.
#define OPENER_WITH_MODE(name, parameters, ...)                             \
    DECLARE_NEXT(name);                                                     \
    EXPORT int name parameters {                                            \
        va_list rest;                                                       \
        va_start(rest, flags);                                              \
        mode_t mode = va_arg(rest, mode_t);                                 \
        va_end(rest);                                                       \
        return checked_path(flags & O_ACCMODE ? "create" : "read", path,    \
                            noted_at(path, NEXT(name)(__VA_ARGS__, mode))); \
    }

OPENER_WITH_MODE(open, (const char *path, int flags, ...), path, flags)
OPENER_WITH_MODE(open64, (const char *path, int flags, ...), path, flags)
OPENER_WITH_MODE(openat, (int folder, const char *path, int flags, ...), folder, path, flags)
OPENER_WITH_MODE(openat64, (int folder, const char *path, int flags, ...), folder, path, flags)

// A descriptor that another process sent, as a DataLoader's workers do for each tensor.
DECLARE_NEXT(recvmsg);
EXPORT ssize_t recvmsg(int from, struct msghdr *message, int flags) {
    ssize_t length = NEXT(recvmsg)(from, message, flags);
    if (length < 0 || !is_requested(REQUEST_DESCRIPTORS)) return length;
    struct cmsghdr *control = CMSG_FIRSTHDR(message);
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS) return length;
    const int *descriptors = (const int *)CMSG_DATA(control);
    for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= control->cmsg_len; i++) noted(descriptors[i]);
    return length;
}
