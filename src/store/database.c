#include "store/database.h"

#include <errno.h>
#include <string.h>

// Readers never keep a transaction from starting, but someone who changes the file by hand does.
enum { WRITER_PATIENCE_MS = 10000 };

// Lustre without the flock option and NFS without a lock daemon refuse every lock.
static bool locks_work(sqlite3 *handle) {
    int result = sqlite3_exec(handle, "PRAGMA schema_version", NULL, NULL, NULL);
    if (result == SQLITE_OK) return true;
    sqlite3_file *file = NULL;
    int reserved = 0;
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    return !file || !file->pMethods || file->pMethods->xCheckReservedLock(file, &reserved) == SQLITE_OK;
}

int database_connect(const char *path, int flags, sqlite3 **handle) {
    flags |= SQLITE_OPEN_NOFOLLOW | SQLITE_OPEN_NOMUTEX;
    int result = sqlite3_open_v2(path, handle, flags, NULL);
    if (result == SQLITE_OK && !locks_work(*handle)) {
        sqlite3_close(*handle);
        result = sqlite3_open_v2(path, handle, flags, "unix-none");
    }
    if (result == SQLITE_OK) sqlite3_extended_result_codes(*handle, 1);
    return result;
}

bool database_check(struct database *database, int result) {
    if (database->failed) return false;
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return true;
    int number = sqlite3_system_errno(database->handle), kind = result & 0xFF;
    const char *cause = sqlite3_errstr(result);
    if (kind == SQLITE_FULL) cause = strerror(ENOSPC);
    if ((kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN) && number) cause = strerror(number);
    if (result == SQLITE_READONLY_DBMOVED) cause = "the file was moved or removed";
    database->failed = true;
    return fail(&database->cause, "%s", cause);
}

void database_open(struct database *database, const char *path, bool durable) {
    if (!database_check(database, database_connect(path, SQLITE_OPEN_READWRITE, &database->handle))) return;
    sqlite3_busy_timeout(database->handle, WRITER_PATIENCE_MS);
    const char *sync = durable ? "PRAGMA synchronous = NORMAL" : "PRAGMA synchronous = OFF";
    database_check(database, sqlite3_exec(database->handle, sync, NULL, NULL, NULL));
    database_check(database,
                   sqlite3_exec(database->handle,
                                "PRAGMA mmap_size = 0; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF", NULL,
                                NULL, NULL));
    sqlite3_busy_timeout(database->handle, 0);
}

void database_begin(struct database *database) {
    sqlite3_busy_timeout(database->handle, WRITER_PATIENCE_MS);
    database_run(database, "BEGIN IMMEDIATE", 0);
    sqlite3_busy_timeout(database->handle, 0);
}

void database_close(struct database *database) {
    sqlite3_stmt *statement;
    while (database->handle && (statement = sqlite3_next_stmt(database->handle, NULL))) sqlite3_finalize(statement);
    sqlite3_close(database->handle);
    database->handle = NULL;
    map_free(&database->statements);
}

sqlite3_stmt *database_keyed_statement(struct database *database, const void *key, const char *sql) {
    if (database->failed) return NULL;
    sqlite3_stmt *statement = map_get_pointer(&database->statements, (uintptr_t)key);
    if (!statement && sql && database_check(database, sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL)))
        map_set(&database->statements, (uintptr_t)key, (uintptr_t)statement);
    return statement;
}

sqlite3_stmt *database_statement(struct database *database, const char *constant_sql) {
    return database_keyed_statement(database, constant_sql, constant_sql);
}

bool database_step(struct database *database, sqlite3_stmt *statement) {
    if (database->failed) return false;
    int result = sqlite3_step(statement);
    if (result == SQLITE_ROW) return true;
    database_check(database, result);
    sqlite3_reset(statement);
    return false;
}

void database_run(struct database *database, const char *constant_sql, int parameter) {
    sqlite3_stmt *statement = database_statement(database, constant_sql);
    if (sqlite3_bind_parameter_count(statement)) sqlite3_bind_int(statement, 1, parameter);
    database_step(database, statement);
}
