#include "store/tables.h"

#include <stdlib.h>

#include "base/alloc.h"

// Entry N takes a recording from version N to N + 1. Add entries; never change one.
static const char *const MIGRATIONS[FORMAT_VERSION] = {
    "CREATE TABLE clock (seconds REAL);"
    "CREATE TABLE fact (process INTEGER, key TEXT, value TEXT, PRIMARY KEY (process, key)) WITHOUT ROWID;"
    "CREATE TABLE device (id INTEGER PRIMARY KEY, uuid TEXT, name TEXT, total_bytes REAL, compute_capability INTEGER);"
    "CREATE TABLE process (id INTEGER PRIMARY KEY, pid INTEGER, parent INTEGER, in_job INTEGER, hooked INTEGER,"
    " started REAL, ended REAL, exit_code INTEGER, signal INTEGER, name TEXT, command TEXT, user TEXT);"
    "CREATE TABLE frame (id INTEGER PRIMARY KEY, function TEXT, file TEXT, line INTEGER, source TEXT, module TEXT,"
    " address INTEGER, is_python INTEGER, is_user INTEGER);"
    "CREATE TABLE packed_stack (id INTEGER PRIMARY KEY, frames TEXT);"
    "CREATE VIEW stack AS SELECT packed_stack.id, key AS depth, value AS frame FROM packed_stack, json_each(frames);"
    "CREATE TABLE site (id INTEGER PRIMARY KEY, process INTEGER, device INTEGER, stack INTEGER, kind TEXT, pool TEXT,"
    " library TEXT, in_backward INTEGER);"
    "CREATE TABLE series (id INTEGER PRIMARY KEY, process INTEGER, site INTEGER, device INTEGER, metric TEXT);"
    "CREATE TABLE old_sample (series INTEGER, time REAL, value REAL, low REAL, high REAL,"
    " PRIMARY KEY (series, time)) WITHOUT ROWID;"
    "CREATE TABLE new_sample (series INTEGER, time REAL, value REAL, low REAL, high REAL);"
    "CREATE VIEW sample AS SELECT series, time, value, ifnull(low, value) AS low, ifnull(high, value) AS high"
    " FROM (SELECT * FROM old_sample UNION ALL SELECT * FROM new_sample);"
    "CREATE TABLE event (id INTEGER PRIMARY KEY, process INTEGER, device INTEGER, stack INTEGER, time REAL, kind TEXT,"
    " name TEXT, text TEXT, code INTEGER, target INTEGER, bytes INTEGER, free_bytes REAL, total_bytes REAL,"
    " launches REAL);"
    "CREATE TABLE holding (event INTEGER, position INTEGER, site INTEGER, bytes REAL, count REAL,"
    " PRIMARY KEY (event, position)) WITHOUT ROWID;"
    "CREATE TABLE activity (id INTEGER PRIMARY KEY, process INTEGER, thread INTEGER, stack INTEGER, is_main INTEGER,"
    " thread_name TEXT, state TEXT, call TEXT, object TEXT, detail TEXT, peer INTEGER, from_time REAL, to_time REAL,"
    " seconds REAL);"
    "CREATE INDEX site_by_process ON site (process);"
    "CREATE INDEX series_by_process ON series (process);"
    "CREATE INDEX event_by_process ON event (process);"
    "CREATE INDEX activity_by_process ON activity (process);",

    "CREATE TABLE loop (id INTEGER PRIMARY KEY, process INTEGER, parent INTEGER, stack INTEGER, is_repeat INTEGER,"
    " has_forward INTEGER, has_backward INTEGER, has_optimizer INTEGER, has_launches INTEGER, calls_per_turn REAL);"
    "CREATE INDEX loop_by_process ON loop (process);"
    "ALTER TABLE series ADD COLUMN loop INTEGER;"
    "CREATE TABLE alert (id INTEGER PRIMARY KEY, time REAL, withdrawn REAL, finding TEXT, cause TEXT, summary TEXT,"
    " file TEXT, line INTEGER, reason TEXT);",

    "ALTER TABLE loop ADD COLUMN updates_per_turn REAL;"
    "CREATE TABLE holder (id INTEGER PRIMARY KEY, process INTEGER, parent INTEGER, stack INTEGER, path TEXT,"
    " classes TEXT, contents TEXT, form TEXT, objects REAL, max_items REAL, is_unused INTEGER);"
    "CREATE INDEX holder_by_process ON holder (process);"
    "ALTER TABLE series ADD COLUMN holder INTEGER;",
};

int schema_migrate(sqlite3 *database, int version) {
    int result = SQLITE_OK;
    for (; version < FORMAT_VERSION && result == SQLITE_OK; version++) {
        char *sql = xprintf("BEGIN; %s PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                            MIGRATIONS[version], APPLICATION_ID, version + 1);
        result = sqlite3_exec(database, sql, NULL, NULL, NULL);
        free(sql);
    }
    return result;
}

// clang-format off
#define NAMED(name, field, type) {name, COLUMN_##type, offsetof(struct row, field), 0}
#define ADDED(part, field, type, since) \
    {#field, COLUMN_##type, offsetof(struct row_##part, field) + offsetof(struct row, part), since}
#define FIELD(part, field, type) ADDED(part, field, type, 0)
#define TABLE(name, columns, most_rows, since) {name, columns, (int)COUNT_OF(columns), most_rows, since}
// clang-format on

static const struct column CLOCK[] = {NAMED("seconds", clock, REAL)};
static const struct column FACT[] = {FIELD(fact, process, INT), FIELD(fact, key, TEXT), FIELD(fact, value, TEXT)};
static const struct column DEVICE[] = {NAMED("id", device.index, INT), FIELD(device, uuid, TEXT),
                                       FIELD(device, name, TEXT), FIELD(device, total_bytes, REAL),
                                       FIELD(device, compute_capability, INT)};
static const struct column PROCESS[] = {
    FIELD(process, id, INT),      FIELD(process, pid, INT),       FIELD(process, parent, INT),
    FIELD(process, in_job, BOOL), FIELD(process, hooked, BOOL),   FIELD(process, started, REAL),
    FIELD(process, ended, REAL),  FIELD(process, exit_code, INT), FIELD(process, signal, INT),
    FIELD(process, name, TEXT),   FIELD(process, command, TEXT),  FIELD(process, user, TEXT)};
static const struct column FRAME[] = {FIELD(frame, id, INT),
                                      NAMED("function", frame.frame.function, TEXT),
                                      NAMED("file", frame.frame.file, TEXT),
                                      NAMED("line", frame.frame.line, INT),
                                      NAMED("source", frame.frame.source, TEXT),
                                      NAMED("module", frame.frame.module, TEXT),
                                      NAMED("address", frame.frame.offset, INT64),
                                      NAMED("is_python", frame.frame.is_python, BOOL),
                                      NAMED("is_user", frame.frame.is_user, BOOL)};
static const struct column SITE[] = {FIELD(site, id, INT),         FIELD(site, process, INT),
                                     FIELD(site, device, INT),     FIELD(site, stack, INT),
                                     FIELD(site, kind, SITE_KIND), FIELD(site, pool, TEXT),
                                     FIELD(site, library, TEXT),   FIELD(site, in_backward, BOOL)};
static const struct column SERIES[] = {
    FIELD(series, id, INT),      FIELD(series, process, INT), FIELD(series, site, INT),     FIELD(series, device, INT),
    FIELD(series, metric, TEXT), ADDED(series, loop, INT, 2), ADDED(series, holder, INT, 3)};
static const struct column HOLDER[] = {
    FIELD(holder, id, INT),         FIELD(holder, process, INT),   FIELD(holder, parent, INT),
    FIELD(holder, stack, INT),      FIELD(holder, path, TEXT),     FIELD(holder, classes, TEXT),
    FIELD(holder, contents, TEXT),  FIELD(holder, form, TEXT),     FIELD(holder, objects, REAL),
    FIELD(holder, max_items, REAL), FIELD(holder, is_unused, BOOL)};
static const struct column LOOP[] = {FIELD(loop, id, INT),
                                     FIELD(loop, process, INT),
                                     FIELD(loop, parent, INT),
                                     FIELD(loop, stack, INT),
                                     FIELD(loop, is_repeat, BOOL),
                                     FIELD(loop, has_forward, BOOL),
                                     FIELD(loop, has_backward, BOOL),
                                     FIELD(loop, has_optimizer, BOOL),
                                     FIELD(loop, has_launches, BOOL),
                                     FIELD(loop, calls_per_turn, REAL),
                                     ADDED(loop, updates_per_turn, REAL, 3)};
static const struct column ALERT[] = {
    FIELD(alert, id, INT),       FIELD(alert, time, REAL),  FIELD(alert, withdrawn, REAL),
    FIELD(alert, finding, TEXT), FIELD(alert, cause, TEXT), FIELD(alert, summary, TEXT),
    FIELD(alert, file, TEXT),    FIELD(alert, line, INT),   FIELD(alert, reason, TEXT)};
static const struct column EVENT[] = {
    FIELD(event, id, INT),           FIELD(event, process, INT),  FIELD(event, device, INT),
    FIELD(event, stack, INT),        FIELD(event, time, REAL),    FIELD(event, kind, TEXT),
    FIELD(event, name, TEXT),        FIELD(event, text, TEXT),    FIELD(event, code, INT64),
    FIELD(event, target, INT64),     FIELD(event, bytes, INT64),  FIELD(event, free_bytes, REAL),
    FIELD(event, total_bytes, REAL), FIELD(event, launches, REAL)};
static const struct column ACTIVITY[] = {FIELD(activity, id, INT),
                                         FIELD(activity, process, INT),
                                         FIELD(activity, thread, INT),
                                         FIELD(activity, stack, INT),
                                         FIELD(activity, is_main, BOOL),
                                         FIELD(activity, thread_name, TEXT),
                                         FIELD(activity, state, TEXT),
                                         FIELD(activity, call, TEXT),
                                         FIELD(activity, object, TEXT),
                                         FIELD(activity, detail, TEXT),
                                         FIELD(activity, peer, INT64),
                                         NAMED("from_time", activity.from, REAL),
                                         NAMED("to_time", activity.to, REAL),
                                         FIELD(activity, seconds, REAL)};

static const struct table TABLES[] = {
    [ROW_CLOCK] = TABLE("clock", CLOCK, 1, 1),
    [ROW_FACT] = TABLE("fact", FACT, 1000000, 1),
    [ROW_DEVICE] = TABLE("device", DEVICE, MAX_DEVICES, 1),
    [ROW_PROCESS] = TABLE("process", PROCESS, 100000, 1),
    [ROW_FRAME] = TABLE("frame", FRAME, 1000000, 1),
    [ROW_SITE] = TABLE("site", SITE, 1000000, 1),
    [ROW_LOOP] = TABLE("loop", LOOP, 1000000, 2),
    [ROW_HOLDER] = TABLE("holder", HOLDER, 1000000, 3),
    [ROW_ALERT] = TABLE("alert", ALERT, 1000, 2),
    [ROW_SERIES] = TABLE("series", SERIES, 2000000, 1),
    [ROW_EVENT] = TABLE("event", EVENT, 200000, 1),
    [ROW_ACTIVITY] = TABLE("activity", ACTIVITY, 1000000, 1),
};

const struct table *table_of(enum row_kind kind) {
    return (size_t)kind < COUNT_OF(TABLES) && TABLES[kind].name ? &TABLES[kind] : NULL;
}
