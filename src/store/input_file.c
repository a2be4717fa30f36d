#include "store/input_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "base/units.h"
#include "store/database.h"
#include "store/reader.h"
#include "store/recovery.h"
#include "store/tables.h"

enum { WRITER_PATIENCE_MS = 10000 };

// SQLite's file header, as in https://www.sqlite.org/fileformat2.html
enum { HEADER_BYTES = 100, AT_PAGE_SIZE = 16, AT_READ_VERSION = 19, AT_PAGES = 28, AT_APPLICATION_ID = 68 };
static const char MAGIC[] = "SQLite format 3";

struct header {
    unsigned char bytes[HEADER_BYTES];
    struct stat status;
};

static uint32_t header_number(const struct header *header, int at, int width) {
    uint32_t number = 0;
    for (int i = 0; i < width; i++) number = number << 8 | header->bytes[at + i];
    return number;
}

// The command that unpacks a file that starts with these bytes; NULL if it is not compressed.
static const char *unpacker_of(const unsigned char *bytes, size_t length) {
    static const char *const FORMATS[][2] = {{"\x1f\x8b", "gunzip"},
                                             {"\3757zXZ", "unxz"},
                                             {"\x28\xb5\x2f\xfd", "unzstd"},
                                             {"BZh", "bunzip2"},
                                             {"PK\3\4", "unzip"}};
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (length >= strlen(FORMATS[i][0]) && memcmp(bytes, FORMATS[i][0], strlen(FORMATS[i][0])) == 0)
            return FORMATS[i][1];
    return NULL;
}

static bool read_header(const char *path, struct header *header, struct error *error) {
    if (stat(path, &header->status) != 0) return fail(error, "cannot read %s: %s", path, strerror(errno));
    if (S_ISDIR(header->status.st_mode)) return fail(error, "%s is a folder, not a recording", path);
    if (!S_ISREG(header->status.st_mode)) return fail(error, "%s is not a regular file, so not a recording", path);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t length = descriptor < 0 ? -1 : read(descriptor, header->bytes, HEADER_BYTES);
    int number = errno;
    if (descriptor >= 0) close(descriptor);
    if (length < 0) return fail(error, "cannot read %s: %s", path, strerror(number));
    if (length == 0) return fail(error, "%s is empty, so not a recording", path);
    const char *unpacker = unpacker_of(header->bytes, (size_t)length);
    if (unpacker) return fail(error, "%s is compressed: unpack it first, with %s", path, unpacker);
    if (memcmp(header->bytes, MAGIC, (size_t)length < sizeof MAGIC ? (size_t)length : sizeof MAGIC) != 0)
        return fail(error, "%s is not a gpuwhy recording", path);
    if (length < HEADER_BYTES) return fail(error, "%s is truncated: it ends after %zd bytes", path, length);
    if (header_number(header, AT_APPLICATION_ID, 4) != APPLICATION_ID)
        return fail(error, "%s is not a gpuwhy recording: it is another program's SQLite database", path);
    return true;
}

bool is_recording(const char *path) {
    struct header header;
    struct error ignored;
    return read_header(path, &header, &ignored);
}

// Goes through SQLite's own descriptor: closing another one would drop its lock.
static bool is_truncated(const struct input_file *file, struct error *error) {
    sqlite3_file *handle = NULL;
    sqlite3_int64 size = 0;
    struct header header = {0};
    sqlite3_file_control(file->database, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&handle);
    if (!handle || !handle->pMethods || handle->pMethods->xFileSize(handle, &size) != SQLITE_OK ||
        handle->pMethods->xRead(handle, header.bytes, HEADER_BYTES, 0) != SQLITE_OK)
        return false;
    double whole = (double)header_number(&header, AT_PAGES, 4) * header_number(&header, AT_PAGE_SIZE, 2);
    if ((double)size >= whole) return false;
    fail(error, "%s is truncated: it has %s of its %s bytes", file->name, count_text((double)size).text,
         count_text(whole).text);
    return true;
}

bool input_file_fail(const struct input_file *file, int result, struct error *error) {
    switch (result & 0xFF) {
    case SQLITE_BUSY:
        return fail(error, "cannot read %s: another program keeps it locked", file->name);
    case SQLITE_INTERRUPT:
        return fail(error, "%s is damaged: it takes far more work to read than its size explains", file->name);
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
    case SQLITE_NOMEM:
        return fail(error, "cannot read %s: %s", file->name, sqlite3_errstr(result));
    default:
        if (is_truncated(file, error)) return false;
        return fail(error, "%s is damaged: %.200s", file->name, sqlite3_errmsg(file->database));
    }
}

// Damaged pages can point at each other so that a small file never ends.
static int spend_work(void *context) {
    struct input_file *file = context;
    return --file->work_left < 0;
}

static void restrict_database(struct input_file *file) {
    sqlite3 *database = file->database;
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_drop_modules(database, NULL);
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, 16 * MAX_TEXT_BYTES);
    sqlite3_limit(database, SQLITE_LIMIT_SQL_LENGTH, 10000);
    sqlite3_limit(database, SQLITE_LIMIT_COLUMN, 100);
    sqlite3_limit(database, SQLITE_LIMIT_EXPR_DEPTH, 20);
    sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_busy_timeout(database, WRITER_PATIENCE_MS);
    file->work_left = 10000 + file->size / 200;
    sqlite3_progress_handler(database, 1000, spend_work, file);
}

// Reads no table, so the schema is not parsed before the version is known.
static int begin_reading(struct input_file *file, const char *path, int flags, int *version) {
    sqlite3_close(file->database);
    int result = database_connect(path, flags, &file->database);
    if (result != SQLITE_OK) return result;
    restrict_database(file);
    sqlite3_stmt *statement = NULL;
    result = sqlite3_exec(file->database, "PRAGMA cell_size_check = ON; BEGIN", NULL, NULL, NULL);
    if (result == SQLITE_OK) result = sqlite3_prepare_v2(file->database, "PRAGMA user_version", -1, &statement, NULL);
    if (result == SQLITE_OK) result = sqlite3_step(statement);
    if (result == SQLITE_ROW) *version = sqlite3_column_int(statement, 0);
    sqlite3_finalize(statement);
    return result == SQLITE_ROW ? SQLITE_OK : result;
}

static bool open_database(struct input_file *file, const char *path, struct error *error) {
    int version = 0, result = begin_reading(file, path, SQLITE_OPEN_READONLY, &version);
    if (result == SQLITE_READONLY_ROLLBACK) {
        char *copy = recovery_copy(path, &file->copy_folder, error);
        if (!copy) return false;
        result = begin_reading(file, copy, SQLITE_OPEN_READWRITE, &version);
        free(copy);
    }
    if (result != SQLITE_OK) return input_file_fail(file, result, error);
    if (version > FORMAT_VERSION)
        return fail(error, "%s was made by a newer gpuwhy: its format is %d, and this one reads up to %d", file->name,
                    version, FORMAT_VERSION);
    if (version < 1) return fail(error, "%s is damaged: its format version is %d", file->name, version);
    file->version = version;
    // SQLite reads a last page that is cut short as if it ended in zeros.
    return !is_truncated(file, error);
}

bool input_file_open(struct input_file *file, const char *path, struct error *error) {
    *file = (struct input_file){.name = path};
    struct header header = {0};
    if (!read_header(path, &header, error)) return false;
    file->size = header.status.st_size;
    if (file->size > MOST_RECORDING_BYTES)
        return fail(error, "%s is too large: it has %s, and a recording has at most %s", path,
                    bytes_text((double)file->size).text, bytes_text(MOST_RECORDING_BYTES).text);
    // Even a reader makes files beside a database in this mode.
    if (header.bytes[AT_READ_VERSION] != 1)
        return fail(error, "%s was switched to a write-ahead log; undo that with PRAGMA journal_mode = DELETE", path);
    char *real = realpath(path, NULL);
    bool opened = real ? open_database(file, real, error) : fail(error, "cannot read %s: %s", path, strerror(errno));
    free(real);
    return opened;
}

void input_file_close(struct input_file *file) {
    sqlite3_close(file->database);
    if (file->copy_folder) recovery_remove(file->copy_folder);
    free(file->copy_folder);
}
