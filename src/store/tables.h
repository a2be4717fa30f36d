// The recording's tables, and which field of a row each column holds. docs/recording.md describes them.
#pragma once
#include <sqlite3.h>

#include "schema/rows.h"

enum { APPLICATION_ID = 0x47505759 /* "GPWY" */, FORMAT_VERSION = 3 };

enum column_type { COLUMN_INT, COLUMN_INT64, COLUMN_BOOL, COLUMN_REAL, COLUMN_TEXT, COLUMN_SITE_KIND };

struct column {
    const char *name;
    enum column_type type;
    size_t offset; // in struct row
    int since;     // the format that added it to its table, or 0
};

struct table {
    const char *name;
    const struct column *columns;
    int column_count;
    int most_rows; // a reader refuses more
    int since;     // the format that added it
};

const struct table *table_of(enum row_kind kind); // NULL for stacks, samples and ROW_FORGET
// Brings a database to FORMAT_VERSION from an earlier version, where 0 is an empty one. Gives an SQLite result.
int schema_migrate(sqlite3 *database, int version);

// The table's column names, parted by commas, with NULL for those that this format lacks. Release it with free.
char *column_names(const struct table *table, int version);
void columns_bind(sqlite3_stmt *statement, const struct row *row);
// Fills in a row whose kind is set, and gives the bytes of text that it borrows from the statement.
size_t columns_read(sqlite3_stmt *statement, struct row *row);
double column_real(sqlite3_stmt *statement, int column);  // NAN unless it is a number
int column_int(sqlite3_stmt *statement, int column);      // -1 if it does not fit
struct row_sample column_sample(sqlite3_stmt *statement); // from series, time, value, low, high
