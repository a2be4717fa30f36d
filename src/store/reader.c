#include "store/reader.h"

#include <limits.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "store/input_file.h"
#include "store/tables.h"

enum { MOST_STACKS = 1000000, MOST_LIST_ROWS = 20000000, HIDDEN_COLUMN = 6, DISORDER_SECONDS = 10 };

struct reading {
    struct input_file file;
    struct row_sink sink;
    struct error *error;
    bool failed;
    int64_t text_left; // damaged rows can share their pages, and so hold more text than the file does
};

struct cursor {
    const char *table;
    sqlite3_stmt *statement;
    int rows, most_rows;
};

static bool check(struct reading *reading, int result) {
    if (!reading->failed && result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE) {
        input_file_fail(&reading->file, result, reading->error);
        reading->failed = true;
    }
    return !reading->failed;
}

static void refuse(struct reading *reading, const char *table, const char *fault) {
    fail(reading->error, "%s is damaged: its table %s %s", reading->file.name, table, fault);
    reading->failed = true;
}

// Takes over the SQL.
static sqlite3_stmt *prepare(struct reading *reading, char *sql) {
    sqlite3_stmt *statement = NULL;
    if (!reading->failed) check(reading, sqlite3_prepare_v2(reading->file.database, sql, -1, &statement, NULL));
    free(sql);
    return statement;
}

static bool next_row(struct reading *reading, struct cursor *cursor) {
    if (reading->failed) return false;
    int result = sqlite3_step(cursor->statement);
    if (!check(reading, result) || result != SQLITE_ROW) return false;
    if (++cursor->rows <= cursor->most_rows) return true;
    reading->failed = true;
    return fail(reading->error, "%s is too large: its table %s has more rows than the limit of %s", reading->file.name,
                cursor->table, count_text(cursor->most_rows).text);
}

// Rows come in the order of the table's key. Views and virtual tables are switched off, which leaves a generated
// column as the one way for a file to have its own SQL run.
static struct cursor open_cursor(struct reading *reading, const char *table, const char *columns, int most_rows,
                                 const char *condition) {
    struct cursor cursor = {table, prepare(reading, xprintf("PRAGMA table_xinfo(%s)", table)), 0, most_rows + 1000};
    while (next_row(reading, &cursor))
        if (sqlite3_column_int(cursor.statement, HIDDEN_COLUMN)) refuse(reading, table, "has a computed column");
    sqlite3_finalize(cursor.statement);
    char *sql = xprintf("SELECT %s FROM %s NOT INDEXED %s", columns, table, condition);
    return (struct cursor){table, prepare(reading, sql), 0, most_rows};
}

static void send_row(const struct reading *reading, const struct row *row) {
    if (!reading->failed) reading->sink.put(reading->sink.context, row);
}

static struct cursor open_table(struct reading *reading, enum row_kind kind) {
    const struct table *table = table_of(kind);
    char *names = column_names(table, reading->file.version);
    struct cursor cursor = open_cursor(reading, table->name, names, table->most_rows, "");
    free(names);
    return cursor;
}

static void count_text_read(struct reading *reading, const struct cursor *cursor, size_t bytes) {
    reading->text_left -= (int64_t)bytes;
    if (reading->text_left < 0) refuse(reading, cursor->table, "holds more text than the file has room for");
}

static bool read_row(struct reading *reading, struct cursor *cursor, struct row *row) {
    if (!next_row(reading, cursor)) return false;
    count_text_read(reading, cursor, columns_read(cursor->statement, row));
    return !reading->failed;
}

static void read_table(struct reading *reading, enum row_kind kind) {
    if (table_of(kind)->since > reading->file.version) return;
    struct cursor cursor = open_table(reading, kind);
    for (struct row row = {.kind = kind}; read_row(reading, &cursor, &row);) send_row(reading, &row);
    sqlite3_finalize(cursor.statement);
}

// Takes the numbers of a JSON array, and stops at anything else.
static size_t parse_frames(const char *text, int frames[MAX_STACK_FRAMES]) {
    size_t count = 0;
    for (char *end; text && (*text == '[' || *text == ',') && count < MAX_STACK_FRAMES; text = end) {
        long id = strtol(text + 1, &end, 10);
        if (id <= 0 || id > INT_MAX) break;
        frames[count++] = (int)id;
    }
    return count;
}

static void read_stacks(struct reading *reading) {
    struct cursor cursor = open_cursor(reading, "packed_stack", "id, frames", MOST_STACKS, "");
    int frames[MAX_STACK_FRAMES];
    while (next_row(reading, &cursor)) {
        size_t count = parse_frames((const char *)sqlite3_column_text(cursor.statement, 1), frames);
        count_text_read(reading, &cursor, (size_t)sqlite3_column_bytes(cursor.statement, 1));
        send_row(reading, &(struct row){ROW_STACK, .stack = {column_int(cursor.statement, 0), count, frames}});
    }
    sqlite3_finalize(cursor.statement);
}

static void read_samples(struct reading *reading, const char *table, const char *condition) {
    struct cursor cursor = open_cursor(reading, table, "series, time, value, low, high", MOST_LIST_ROWS, condition);
    for (struct row row = {.kind = ROW_SAMPLE}; next_row(reading, &cursor);) {
        row.sample = column_sample(cursor.statement);
        send_row(reading, &row);
    }
    sqlite3_finalize(cursor.statement);
}

// Both tables are in the order of events' ids, so they are walked side by side.
static void read_events(struct reading *reading) {
    struct cursor events = open_table(reading, ROW_EVENT);
    struct cursor held = open_cursor(reading, "holding", "event, site, bytes, count", MOST_LIST_ROWS, "");
    LIST(struct holding) holdings = {0};
    bool more = next_row(reading, &held);
    for (struct row row = {.kind = ROW_EVENT}; read_row(reading, &events, &row);) {
        holdings.count = 0;
        for (; more && column_int(held.statement, 0) <= row.event.id; more = next_row(reading, &held))
            if (column_int(held.statement, 0) == row.event.id)
                *LIST_PUSH(&holdings) = (struct holding){column_int(held.statement, 1), column_real(held.statement, 2),
                                                         column_real(held.statement, 3)};
        row.event.holdings = holdings.items;
        row.event.holding_count = holdings.count;
        send_row(reading, &row);
    }
    free(holdings.items);
    sqlite3_finalize(events.statement);
    sqlite3_finalize(held.statement);
}

static void begin(struct reading *reading, const char *path) {
    reading->failed = !input_file_open(&reading->file, path, reading->error);
    reading->text_left = 2 * reading->file.size + (64 << 20); // it may have grown since it was measured
}

// Rows are appended nearly in time order, so a search from the end spares most of the table.
bool recording_read_since(const char *path, double time, struct row_sink sink, struct error *error) {
    struct reading reading = {.sink = sink, .error = error};
    char *condition = xprintf("WHERE time > %.6f AND rowid > coalesce((SELECT rowid FROM new_sample WHERE time < %.6f "
                              "ORDER BY rowid DESC LIMIT 1), 0)",
                              time, time - DISORDER_SECONDS);
    begin(&reading, path);
    read_samples(&reading, "new_sample", condition);
    read_table(&reading, ROW_CLOCK);
    input_file_close(&reading.file);
    free(condition);
    return !reading.failed;
}

bool recording_read(const char *path, struct row_sink sink, struct error *error) {
    struct reading reading = {.sink = sink, .error = error};
    begin(&reading, path);
    read_table(&reading, ROW_DEVICE);
    read_table(&reading, ROW_PROCESS);
    read_table(&reading, ROW_FACT);
    read_table(&reading, ROW_FRAME);
    read_stacks(&reading);
    read_table(&reading, ROW_SITE);
    read_table(&reading, ROW_LOOP);
    read_table(&reading, ROW_HOLDER);
    read_table(&reading, ROW_SERIES);
    read_samples(&reading, "old_sample", "");
    read_samples(&reading, "new_sample", "");
    read_events(&reading);
    read_table(&reading, ROW_ACTIVITY);
    read_table(&reading, ROW_ALERT);
    read_table(&reading, ROW_CLOCK);
    input_file_close(&reading.file);
    return !reading.failed;
}
