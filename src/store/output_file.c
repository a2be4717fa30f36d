#include "store/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "store/database.h"
#include "store/reader.h"
#include "store/tables.h"

enum { EMPTY_RECORDING_BYTES = 128 << 10, READER_PATIENCE_MS = 10000 };

// The job may change directory, and a link in the folder's path may change later.
static char *absolute_path(const char *path) {
    const char *name = path_name(path);
    char *folder = xprintf("%.*s.", (int)(name - path), path);
    char *real = realpath(folder, NULL);
    char *absolute = real ? xprintf("%s/%s", text_is(real, "/") ? "" : real, name) : NULL;
    free(folder);
    free(real);
    return absolute;
}

static void remove_journal(const char *path) {
    char *journal = xprintf("%s-journal", path);
    unlink(journal);
    free(journal);
}

static int create_draft(struct output_file *file) {
    file->draft = xprintf("%.*s.gpuwhy-XXXXXX", (int)(path_name(file->path) - file->path), file->path);
    return mkostemp(file->draft, O_CLOEXEC);
}

static bool create_empty(struct output_file *file, const char *shown, bool force, struct error *error) {
    int descriptor = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600); // O_EXCL follows no link
    struct stat status;
    if (descriptor < 0 && errno == EEXIST && lstat(file->path, &status) == 0) {
        if (S_ISDIR(status.st_mode)) return fail(error, "cannot write %s: it is a folder", shown);
        if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
            return fail(error, "cannot write %s: a recording must be a regular file", shown);
        if (!force)
            return fail(error, "%s already exists%s; choose another name with -o, or replace it with --force", shown,
                        is_recording(file->path) ? "" : " and is not a recording");
        descriptor = create_draft(file);
    }
    if (descriptor < 0) return fail(error, "cannot write %s: %s", shown, strerror(errno));
    fchmod(descriptor, 0600); // whatever the umask
    close(descriptor);
    return true;
}

static bool write_schema(const char *path, const char *shown, struct error *error) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < EMPTY_RECORDING_BYTES) // rather than die of SIGXFSZ
        return fail(error, "cannot write %s: the limit on file size (ulimit -f) is too low", shown);
    struct database database = {0};
    database_open(&database, path, false);
    if (!database.failed) sqlite3_busy_timeout(database.handle, READER_PATIENCE_MS); // one may be waiting for the file
    if (!database.failed) database_check(&database, schema_migrate(database.handle, 0));
    database_close(&database);
    return !database.failed || fail(error, "cannot write %s: %s", shown, database.cause.text);
}

bool output_file_create(struct output_file *file, const char *path, bool force, struct error *error) {
    if (!*path) return fail(error, "the name of the recording is empty");
    *file = (struct output_file){.path = absolute_path(path)};
    if (!file->path) return fail(error, "cannot write %s: %s", path, strerror(errno));
    if (create_empty(file, path, force, error)) {
        if (write_schema(file->draft ? file->draft : file->path, path, error)) return true;
        output_file_remove(file);
    }
    output_file_free(file);
    return false;
}

bool output_file_install(struct output_file *file, struct error *error) {
    if (!file->draft) return true;
    remove_journal(file->path); // SQLite would play the old file's journal into the new one
    bool moved = rename(file->draft, file->path) == 0 || fail(error, "%s", strerror(errno));
    if (!moved) unlink(file->draft);
    free(file->draft);
    file->draft = NULL;
    return moved;
}

bool output_file_replace(struct output_file *file, const void *bytes, size_t size, struct error *error) {
    int descriptor = create_draft(file);
    if (descriptor < 0) return fail(error, "%s", strerror(errno));
    size_t done = 0;
    for (ssize_t wrote; done < size && (wrote = write(descriptor, (const char *)bytes + done, size - done)) > 0;)
        done += (size_t)wrote;
    bool whole = (done == size && fsync(descriptor) == 0) || fail(error, "%s", strerror(errno));
    close(descriptor);
    if (!whole) unlink(file->draft);
    return whole && output_file_install(file, error);
}

void output_file_remove(struct output_file *file) {
    const char *own = file->draft ? file->draft : file->path;
    unlink(own);
    remove_journal(own);
}

void output_file_free(struct output_file *file) {
    free(file->path);
    free(file->draft);
    *file = (struct output_file){0};
}
