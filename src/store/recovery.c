#include "store/recovery.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "store/reader.h"

static const unsigned char JOURNAL_MAGIC[] = {0xD9, 0xD5, 0x05, 0xF9, 0x20, 0xA1, 0x63, 0xD7};
static const char *const SUFFIXES[] = {"", "-journal"};
enum { AT_ORIGINAL_PAGES = 16, AT_PAGE_SIZE = 24, JOURNAL_HEADER_BYTES = 28 };

static uint64_t big_endian(const unsigned char *bytes) {
    return (uint64_t)bytes[0] << 24 | (uint64_t)bytes[1] << 16 | (uint64_t)bytes[2] << 8 | bytes[3];
}

// A journal that ends in the magic number names another file, which SQLite would read and then delete. Its header
// says how large to make the database.
static bool is_plain_journal(int descriptor, off_t size) {
    unsigned char header[JOURNAL_HEADER_BYTES], end[sizeof JOURNAL_MAGIC];
    if (pread(descriptor, header, sizeof header, 0) != sizeof header) return true; // too short to be played
    if (pread(descriptor, end, sizeof end, size - (off_t)sizeof end) != sizeof end) return false;
    uint64_t page_size = big_endian(header + AT_PAGE_SIZE);
    return memcmp(end, JOURNAL_MAGIC, sizeof end) != 0 && page_size &&
           big_endian(header + AT_ORIGINAL_PAGES) * page_size <= MOST_RECORDING_BYTES;
}

static bool copy_contents(int from, int to, bool is_journal) {
    struct stat status;
    if (fstat(from, &status) != 0) return false;
    if (!S_ISREG(status.st_mode) || status.st_size > MOST_RECORDING_BYTES) {
        errno = EBADMSG;
        return false;
    }
    off_t done = 0;
    while (done < status.st_size)
        if (sendfile(to, from, &done, (size_t)(status.st_size - done)) <= 0) return false;
    if (!is_journal || is_plain_journal(to, done)) return true;
    errno = EBADMSG;
    return false;
}

static bool copy_part(const char *path, const char *folder, const char *suffix, struct error *error) {
    char *source = xprintf("%s%s", path, suffix), *target = xprintf("%s/recording%s", folder, suffix);
    int from = open(source, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    int to = from < 0 ? -1 : open(target, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool copied = to >= 0 && copy_contents(from, to, *suffix);
    if (!copied && errno == EBADMSG)
        fail(error, "%s is damaged: %s is not a journal that gpuwhy wrote", path, source);
    else if (!copied)
        fail(error, "cannot copy %s to %s to repair it: %s", source, folder, strerror(errno));
    if (from >= 0) close(from);
    if (to >= 0) close(to);
    free(source);
    free(target);
    return copied;
}

char *recovery_copy(const char *path, char **folder, struct error *error) {
    const char *temporary = getenv("TMPDIR");
    if (!temporary || !*temporary) temporary = "/tmp";
    char *parent = realpath(temporary, NULL);
    char *made = xprintf("%s/gpuwhy-XXXXXX", parent ? parent : temporary);
    free(parent);
    if (!mkdtemp(made)) {
        fail(error, "cannot copy %s to %s to repair it: %s", path, temporary, strerror(errno));
        free(made);
        return NULL;
    }
    *folder = made;
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++)
        if (!copy_part(path, made, SUFFIXES[i], error)) return NULL;
    return xprintf("%s/recording", made);
}

void recovery_remove(const char *folder) {
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++) {
        char *path = xprintf("%s/recording%s", folder, SUFFIXES[i]);
        unlink(path);
        free(path);
    }
    rmdir(folder);
}
