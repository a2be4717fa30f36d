// An SQLite connection for writing, which keeps its statements and remembers its first failure.
#pragma once
#include <sqlite3.h>

#include "base/error.h"
#include "store/pointer_map.h"

struct database {
    sqlite3 *handle;
    struct map statements; // by the address of their SQL
    bool failed;           // from then on nothing is run
    struct error cause;
};

// Opens an existing file by its absolute path, without following links, and gives an SQLite result. The handle must
// be closed in either case.
int database_connect(const char *path, int flags, sqlite3 **handle);

// Unless `durable`, commits survive the death of gpuwhy but not that of the machine.
void database_open(struct database *database, const char *path, bool durable);
void database_begin(struct database *database);
void database_close(struct database *database);             // what was not committed is undone
bool database_check(struct database *database, int result); // notes a failure; true if there has been none

// `key` stands for the SQL, which may be NULL to ask whether it is known.
// NULL after a failure, which SQLite's binds accept.
sqlite3_stmt *database_keyed_statement(struct database *database, const void *key, const char *sql);
sqlite3_stmt *database_statement(struct database *database, const char *constant_sql);
bool database_step(struct database *database, sqlite3_stmt *statement); // true for a row; else it is reset
void database_run(struct database *database, const char *constant_sql, int parameter);
