#include "preload/host/checks.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "preload/core/compose.h"
#include "preload/core/index.h"

enum { SEEN = sizeof((struct wire_checker){0}.seen) / sizeof(uint64_t), LONGEST_COMPARED = 512 };

// NULL if what the thread has just done is new to it. A hash of 0 is always new.
static struct wire_checker *repeating(uint64_t hash) {
    int32_t thread = (int32_t)syscall(SYS_gettid);
    struct wire_checker *checker = &session_memory->checkers[(uint32_t)thread % WIRE_CHECKERS];
    if (checker->thread != thread) memset(checker->seen, 0, sizeof checker->seen);
    for (size_t i = 0; hash && i < SEEN; i++)
        if (checker->seen[i] == hash) return checker;
    checker->seen[checker->next++ % SEEN] = hash;
    checker->repeats = 0;
    checker->novel_nanoseconds = now_nanoseconds();
    checker->thread = thread;
    return NULL;
}

void note_check(const char *call, const char *subject, int error) {
    if (!subject || error == EFAULT || !hook_enter()) return;
    uint64_t hash = mix(mix_text((uint64_t)call, subject), (uint64_t)error);
    struct wire_checker *checker = repeating(hash);
    // Of several checks in a turn, the one that fails is what it waits for.
    if (checker && (!checker->repeats || (error && !checker->error))) {
        checker->repeats = 0;
        checker->hash = hash;
        checker->error = error;
        checker->call[0] = checker->subject[0] = '\0';
        compose(checker->call, sizeof checker->call, call);
        compose(checker->subject, sizeof checker->subject, subject);
    }
    if (checker && checker->hash == hash) checker->repeats++;
    hook_leave();
}

void note_output(const void *bytes, size_t length) {
    if (!hook_enter()) return;
    uint64_t hash = length;
    if (length > LONGEST_COMPARED) length = LONGEST_COMPARED;
    if (length && !is_readable(bytes, length)) length = 0;
    for (size_t i = 0; i < length; i++) hash = mix(hash, ((const unsigned char *)bytes)[i]);
    repeating(hash);
    hook_leave();
}

// Before 2.33 the C library has only the names with a version number, and a program that looks for the others must
// still get one that works. The headers of those releases define them inline, hence the labels.
#define STAT_HOOK(name)                                                                                           \
    EXPORT int own_##name(const char *path, void *status) __asm__(#name);                                         \
    DECLARE_NEXT(name);                                                                                           \
    int own_##name(const char *path, void *status) {                                                              \
        __typeof__(&own_##name) next = (__typeof__(&own_##name))next_##name.address;                              \
        return checked_path("stat", path,                                                                         \
                            next ? next(path, status) : (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, 0)); \
    }                                                                                                             \
    EXPORT int __x##name(int version, const char *path, void *status);                                            \
    DECLARE_NEXT(__x##name);                                                                                      \
    int __x##name(int version, const char *path, void *status) {                                                  \
        __typeof__(&__x##name) next = (__typeof__(&__x##name))next___x##name.address;                             \
        return next ? checked_path("stat", path, next(version, path, status)) : own_##name(path, status);         \
    }

STAT_HOOK(stat)
STAT_HOOK(stat64)

DECLARE_NEXT(access);
EXPORT int access(const char *path, int mode) {
    return checked_path("access", path, NEXT(access)(path, mode));
}

DECLARE_NEXT(faccessat);
EXPORT int faccessat(int folder, const char *path, int mode, int flags) {
    return checked_path("access", path, NEXT(faccessat)(folder, path, mode, flags));
}

EXPORT int mkdir(const char *path, mode_t mode);
DECLARE_NEXT(mkdir);
int mkdir(const char *path, mode_t mode) {
    return checked_path("mkdir", path, NEXT(mkdir)(path, mode));
}

// A connection that is made carries work, for all that gpuwhy can tell.
static void note_connection(int error, const char *address) {
    if (error) note_check("connect", address, error);
    if (!error) note_output("", 0);
}

static THREAD_LOCAL char last_address[64];

static void describe_address(const struct sockaddr *address, socklen_t length) {
    const struct sockaddr_in *four = (const void *)address;
    const struct sockaddr_in6 *six = (const void *)address;
    bool is_four = length >= sizeof *four && address->sa_family == AF_INET;
    last_address[0] = '\0';
    if (!is_four && !(length >= sizeof *six && address->sa_family == AF_INET6)) return;
    inet_ntop(address->sa_family, is_four ? (const void *)&four->sin_addr : &six->sin6_addr, last_address,
              sizeof last_address);
    compose(last_address, sizeof last_address, ":");
    compose_number(last_address, sizeof last_address, ntohs(four->sin_port));
}

DECLARE_NEXT(connect);
EXPORT int connect(int descriptor, __CONST_SOCKADDR_ARG address, socklen_t length) {
    int result = NEXT(connect)(descriptor, address, length), error = result ? errno : 0;
    if (LIKELY(!is_requested(REQUEST_CHECKS)) ||
        (error && error != EINPROGRESS && error != ECONNREFUSED && error != ENETUNREACH && error != EHOSTUNREACH))
        return result;
    describe_address(address.__sockaddr__, length);
    if (*last_address && error != EINPROGRESS) note_connection(error, last_address);
    return result;
}

// A connection with a timeout has its outcome here.
DECLARE_NEXT(getsockopt);
EXPORT int getsockopt(int descriptor, int level, int name, void *value, socklen_t *length) {
    int result = NEXT(getsockopt)(descriptor, level, name, value, length);
    if (UNLIKELY(is_requested(REQUEST_CHECKS)) && !result && level == SOL_SOCKET && name == SO_ERROR &&
        *length == sizeof(int) && *last_address)
        note_connection(*(const int *)value, last_address);
    return result;
}

// A loop that sends something new at each turn is working.
static ssize_t sent(ssize_t result, const void *bytes) {
    if (result > 0 && UNLIKELY(is_requested(REQUEST_CHECKS))) note_output(bytes, (size_t)result);
    return result;
}

DECLARE_NEXT(send);
EXPORT ssize_t send(int descriptor, const void *bytes, size_t length, int flags) {
    return sent(NEXT(send)(descriptor, bytes, length, flags), bytes);
}

DECLARE_NEXT(sendto);
EXPORT ssize_t sendto(int descriptor, const void *bytes, size_t length, int flags, __CONST_SOCKADDR_ARG address,
                      socklen_t address_length) {
    return sent(NEXT(sendto)(descriptor, bytes, length, flags, address, address_length), bytes);
}
