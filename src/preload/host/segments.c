// Any process may unlink a segment, so no hook could see them all go. Instead each new one pays for a look at a few
// of the old ones.
#include "preload/host/segments.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "preload/core/events.h"
#include "preload/core/sites.h"

enum { MAX_SEGMENTS = 1 << 15, CHECKS_PER_SEGMENT = 4, NEW_FOR_SECONDS = 2 };

struct segment {
    char path[100];
    uint32_t site;
    uint64_t inode;
    int64_t bytes;
};

static struct segment *segments;
static size_t count, cursor;
static atomic_flag busy = ATOMIC_FLAG_INIT; // a thread that finds it set passes its segment over
static struct counter named_bytes = {.name = "host.segment_bytes", .device = -1};

static bool path_of(int file, char *path, size_t capacity) {
    static const char FOLDER[] = "/proc/self/fd/";
    char link[sizeof FOLDER + 12], *start = link + sizeof link - 1;
    *start = '\0';
    do *--start = (char)('0' + file % 10);
    while (file /= 10);
    start -= strlen(FOLDER);
    memcpy(start, FOLDER, sizeof FOLDER - 1);
    ssize_t length = readlink(start, path, capacity);
    if (length <= 0 || (size_t)length == capacity) return false;
    path[length] = '\0';
    return true;
}

// A segment adds to its site's count alone. Its bytes are there already for as long as it is mapped.
static void charge(const struct segment *segment, int sign) {
    site_add(segment->site, 0, sign);
    counter_add(&named_bytes, sign * segment->bytes);
}

static void drop_if_unlinked(size_t index) {
    if (access(segments[index].path, F_OK) == 0) return;
    charge(&segments[index], -1);
    segments[index] = segments[--count];
}

static bool is_known(uint64_t inode) {
    for (size_t i = 0; i < count; i++)
        if (segments[i].inode == inode) return true;
    return false;
}

void segments_note(int file, uint32_t site) {
    struct stat status;
    if (syscall(SYS_fstat, file, &status) || !status.st_nlink) return;
    if (time(NULL) - status.st_mtime > NEW_FOR_SECONDS || atomic_flag_test_and_set(&busy)) return;
    if (!segments) segments = pages_map(MAX_SEGMENTS * sizeof *segments);
    if (count) drop_if_unlinked(count - 1);
    for (int i = 0; i < CHECKS_PER_SEGMENT && count; i++) {
        cursor = cursor && cursor <= count ? cursor - 1 : count - 1; // downwards, so that a removal skips nothing
        drop_if_unlinked(cursor);
    }
    struct segment segment = {.site = site, .inode = status.st_ino, .bytes = status.st_size};
    if (segments && count < MAX_SEGMENTS && !is_known(segment.inode) &&
        path_of(file, segment.path, sizeof segment.path)) {
        segments[count++] = segment;
        charge(&segment, 1);
    }
    atomic_flag_clear(&busy);
}

static void forget_parent(void) {
    count = 0;
    atomic_flag_clear(&busy);
}

__attribute__((constructor)) static void prepare_segments(void) {
    session_on_fork(forget_parent);
}
