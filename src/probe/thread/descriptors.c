#include "probe/thread/descriptors.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"

enum { MOST_DESCRIPTORS = 4096, MOST_WATCHED = 48 };

struct link {
    char path[64], target[256];
};

// Only the link is read: following it to a file on a dead network mount would hang us as well.
static bool link_read(int pid, int descriptor, struct link *link) {
    snprintf(link->path, sizeof link->path, "/proc/%d/fd/%d", pid, descriptor);
    ssize_t length = readlink(link->path, link->target, sizeof link->target - 1);
    link->target[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

static uint64_t inode_of(const struct link *link, const char *prefix) {
    return text_starts(link->target, prefix) ? strtoull(link->target + strlen(prefix), NULL, 10) : 0;
}

static enum wait_kind kind_of(const struct link *link, int descriptor, bool writes) {
    bool is_terminal = text_starts(link->target, "/dev/tty") || text_starts(link->target, "/dev/pts/");
    if (!writes && (descriptor == STDIN_FILENO || is_terminal)) return WAIT_STDIN;
    if (inode_of(link, "socket:[")) return WAIT_SOCKET;
    if (inode_of(link, "pipe:[")) return WAIT_PIPE;
    if (text_starts(link->target, "/dev/nvidia")) return WAIT_GPU;
    if (text_has(link->target, "pidfd")) return WAIT_CHILD;
    return link->target[0] == '/' || text_has(link->target, "inotify") ? WAIT_FILE : WAIT_EVENT;
}

void wait_add_descriptor(struct thread_wait *wait, int pid, int descriptor) {
    struct link link;
    if (descriptor < 0 || !link_read(pid, descriptor, &link)) return;
    wait->has_timerfd |= text_has(link.target, ":[timerfd]");
    if (wait->has_timerfd) wait->timeout = NAN;
    enum wait_kind kind = kind_of(&link, descriptor, wait->writes);
    if (kind == WAIT_SOCKET && wait->socket_count < WAIT_MOST_SOCKETS)
        wait->sockets[wait->socket_count++] = inode_of(&link, "socket:[");
    if (kind <= wait->kind) return;
    wait->kind = kind;
    wait->pipe = inode_of(&link, "pipe:[");
    snprintf(wait->detail, sizeof wait->detail, "%s", link.target[0] == '/' ? link.target : "");
}

void wait_add_epoll(struct thread_wait *wait, int pid, int descriptor) {
    struct buffer text = {0};
    file_read(&text, 8192, "/proc/%d/fdinfo/%d", pid, descriptor);
    const char *line = buffer_text(&text);
    for (int count = 0; count < MOST_WATCHED && (line = strstr(line, "tfd:")); count++) {
        line += strlen("tfd:");
        wait_add_descriptor(wait, pid, (int)strtol(line, NULL, 10));
    }
    buffer_free(&text);
}

void process_ends(int pid, end_list *ends) {
    id_list descriptors = {0};
    process_numbers(pid, "fd", MOST_DESCRIPTORS, &descriptors);
    for (size_t i = 0; i < descriptors.count; i++) {
        struct link link;
        if (!link_read(pid, descriptors.items[i], &link)) continue;
        uint64_t socket = inode_of(&link, "socket:["), pipe = inode_of(&link, "pipe:[");
        if (socket || pipe) *LIST_PUSH(ends) = (struct open_end){socket | pipe, descriptors.items[i], socket != 0};
    }
    free(descriptors.items);
}

// The link's mode is the descriptor's.
bool is_open_for(int pid, int descriptor, bool writing) {
    struct link link;
    struct stat status;
    return link_read(pid, descriptor, &link) && lstat(link.path, &status) == 0 &&
           ((status.st_mode & S_IWUSR) != 0) == writing;
}
