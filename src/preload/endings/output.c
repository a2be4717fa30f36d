// What the job writes, where that says why it fails: its last words on standard error, tracebacks, and a full disk.
// The C library's streams reach the kernel past any hook, so those that C, C++ and the driver print with have their
// own.
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "preload/endings/shortages.h"
#include "preload/endings/tracebacks.h"
#include "preload/host/checks.h"

// It takes no lock, as signal handlers write too.
static void keep_last_words(const char *bytes, size_t length) {
    struct wire_slot *slot = session_slot();
    if (!slot) return;
    struct wire_stderr *ring = &slot->standard_error;
    if (length > WIRE_STDERR_BYTES / 2) length = WIRE_STDERR_BYTES / 2; // a message comes before its backtrace
    size_t at = atomic_fetch_add(&ring->bytes, length) % WIRE_STDERR_BYTES;
    size_t first = length < WIRE_STDERR_BYTES - at ? length : WIRE_STDERR_BYTES - at;
    memcpy(ring->text + at, bytes, first);
    memcpy(ring->text, bytes + first, length - first);
    ring->last_nanoseconds = now_nanoseconds();
}

static ssize_t checked(ssize_t result, int descriptor) {
    if (UNLIKELY(result < 0)) notice_shortage("write", descriptor, NULL);
    return result;
}

DECLARE_NEXT(write);
EXPORT ssize_t write(int descriptor, const void *bytes, size_t length) {
    ssize_t written = checked(NEXT(write)(descriptor, bytes, length), descriptor);
    if (written > 0 && descriptor == STDERR_FILENO) keep_last_words(bytes, (size_t)written);
    if (written > 0 && UNLIKELY(is_requested(REQUEST_CHECKS))) note_output(bytes, (size_t)written);
    if (written > 0) traceback_notice_write(descriptor, bytes, (size_t)written);
    return written;
}

// These write data and not messages, so a loop that makes them is not just polling.
static ssize_t stored(ssize_t result, int descriptor) {
    if (UNLIKELY(is_requested(REQUEST_CHECKS))) note_output("", 0);
    return checked(result, descriptor);
}

DECLARE_NEXT(writev);
EXPORT ssize_t writev(int descriptor, const struct iovec *parts, int count) {
    return stored(NEXT(writev)(descriptor, parts, count), descriptor);
}

DECLARE_NEXT(pwrite);
EXPORT ssize_t pwrite(int descriptor, const void *bytes, size_t length, off_t offset) {
    return stored(NEXT(pwrite)(descriptor, bytes, length, offset), descriptor);
}

DECLARE_NEXT(pwrite64);
EXPORT ssize_t pwrite64(int descriptor, const void *bytes, size_t length, off64_t offset) {
    return stored(NEXT(pwrite64)(descriptor, bytes, length, offset), descriptor);
}

DECLARE_NEXT(fwrite);
EXPORT size_t fwrite(const void *items, size_t size, size_t count, FILE *stream) {
    size_t written = NEXT(fwrite)(items, size, count, stream);
    if (UNLIKELY(written < count && size && stream->_fileno >= 0)) // a stream in memory gives ENOSPC too
        notice_shortage("write", stream->_fileno, NULL);
    if (UNLIKELY(stream == stderr) && written) keep_last_words(items, size * written);
    return written;
}

DECLARE_NEXT(fputs);
EXPORT int fputs(const char *text, FILE *stream) {
    int result = NEXT(fputs)(text, stream);
    if (UNLIKELY(stream == stderr) && result >= 0) keep_last_words(text, strlen(text));
    return result;
}

// C++'s std::endl ends its line with one of these, and so does the compiler's version of fputs("\n").
static int keep_character(int written, const FILE *stream) {
    if (UNLIKELY(stream == stderr) && written != EOF) keep_last_words(&(char){(char)written}, 1);
    return written;
}

DECLARE_NEXT(fputc);
EXPORT int fputc(int character, FILE *stream) {
    return keep_character(NEXT(fputc)(character, stream), stream);
}

#undef putc
DECLARE_NEXT(putc);
EXPORT int putc(int character, FILE *stream) {
    return keep_character(NEXT(putc)(character, stream), stream);
}

// The job must not see a conversion twice: %n stores, and a conversion of its own runs its code.
static bool only_reads(const char *format) {
    while ((format = strchr(format, '%'))) {
        format += 1 + strspn(format + 1, "0123456789$#-+ '.*hlLjzt");
        if (!*format || !strchr("diouxXeEfFgGaAcspm%", *format++)) return false;
    }
    return true;
}

// The text is made a second time, after the job's own call has shown its arguments to be sound.
__attribute__((noinline, format(printf, 1, 0))) static void keep_formatted(const char *format, va_list arguments,
                                                                           int errno_before) {
    static char text[WIRE_STDERR_BYTES / 4];
    static atomic_flag is_in_use = ATOMIC_FLAG_INIT;
    if (!only_reads(format) || !hook_enter()) return;
    if (!atomic_flag_test_and_set(&is_in_use)) {
        errno = errno_before; // for %m
        if (vsnprintf(text, sizeof text, format, arguments) > 0) keep_last_words(text, strlen(text));
        atomic_flag_clear(&is_in_use);
    }
    hook_leave();
}

int __vfprintf_chk(FILE *stream, int level, const char *format, va_list arguments);
int __fprintf_chk(FILE *stream, int level, const char *format, ...);
DECLARE_NEXT(vfprintf);
DECLARE_NEXT(__vfprintf_chk);
enum { UNCHECKED = -1 };

__attribute__((format(printf, 3, 0))) static int print(FILE *stream, int level, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int errno_before = errno;
    int length = level == UNCHECKED ? NEXT(vfprintf)(stream, format, arguments)
                                    : NEXT(__vfprintf_chk)(stream, level, format, arguments);
    if (stream == stderr && length > 0) keep_formatted(format, again, errno_before);
    va_end(again);
    return length;
}

EXPORT int vfprintf(FILE *stream, const char *format, va_list arguments) {
    return print(stream, UNCHECKED, format, arguments);
}

EXPORT int __vfprintf_chk(FILE *stream, int level, const char *format, va_list arguments) {
    return print(stream, level, format, arguments);
}

#define RETURN_PRINTED(level)                             \
    va_list arguments;                                    \
    va_start(arguments, format);                          \
    int length = print(stream, level, format, arguments); \
    va_end(arguments);                                    \
    return length

EXPORT int fprintf(FILE *stream, const char *format, ...) {
    RETURN_PRINTED(UNCHECKED);
}

EXPORT int __fprintf_chk(FILE *stream, int level, const char *format, ...) {
    RETURN_PRINTED(level);
}
