#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_read(struct buffer *buffer, size_t limit, const char *path_format, ...) {
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    buffer_clear(buffer);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY); // a FIFO must not hold us up
    if (file < 0) return false;
    ssize_t got = 0;
    while (buffer->length < limit) {
        char chunk[8192];
        size_t room = limit - buffer->length;
        got = read(file, chunk, room < sizeof chunk ? room : sizeof chunk);
        if (got < 0 && errno == EINTR) continue;
        if (got <= 0) break;
        buffer_add(buffer, chunk, (size_t)got);
    }
    int cause = errno;
    close(file);
    errno = cause;
    return got >= 0;
}

bool file_read_regular(struct buffer *buffer, size_t limit, const char *path) {
    struct stat status;
    buffer_clear(buffer);
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || (size_t)status.st_size > limit) return false;
    return file_read(buffer, (size_t)status.st_size, "%s", path);
}
