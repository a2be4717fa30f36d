// Moves the fields of a row to and from an SQLite statement.
#include <limits.h>
#include <math.h>

#include "base/buffer.h"
#include "base/strings.h"
#include "store/tables.h"

char *column_names(const struct table *table, int version) {
    struct buffer names = {0};
    for (int i = 0; i < table->column_count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "",
                      table->columns[i].since > version ? "NULL" : table->columns[i].name);
    return names.data;
}

void columns_bind(sqlite3_stmt *statement, const struct row *row) {
    const struct table *table = table_of(row->kind);
    for (int i = 0; i < table->column_count; i++) {
        const void *field = (const char *)row + table->columns[i].offset;
        switch (table->columns[i].type) {
        case COLUMN_INT:
            sqlite3_bind_int(statement, i + 1, *(const int *)field);
            break;
        case COLUMN_INT64:
            sqlite3_bind_int64(statement, i + 1, *(const int64_t *)field);
            break;
        case COLUMN_BOOL:
            sqlite3_bind_int(statement, i + 1, *(const bool *)field);
            break;
        case COLUMN_REAL: // NAN becomes NULL
            sqlite3_bind_double(statement, i + 1, *(const double *)field);
            break;
        case COLUMN_TEXT:
            sqlite3_bind_text(statement, i + 1, *(const char *const *)field, -1, SQLITE_STATIC);
            break;
        case COLUMN_SITE_KIND:
            sqlite3_bind_text(statement, i + 1, site_kind_name(*(const enum site_kind *)field), -1, SQLITE_STATIC);
            break;
        }
    }
}

double column_real(sqlite3_stmt *statement, int column) {
    sqlite3_value *value = sqlite3_column_value(statement, column);
    int type = sqlite3_value_type(value);
    return type == SQLITE_FLOAT || type == SQLITE_INTEGER ? sqlite3_value_double(value) : NAN;
}

int column_int(sqlite3_stmt *statement, int column) {
    int64_t number = sqlite3_column_int64(statement, column);
    return number >= INT_MIN && number <= INT_MAX ? (int)number : -1;
}

static enum site_kind site_kind_named(const char *name) {
    enum site_kind kind = 0;
    while (kind < SITE_KIND_COUNT && !text_is(name, site_kind_name(kind))) kind++;
    return kind;
}

size_t columns_read(sqlite3_stmt *statement, struct row *row) {
    const struct table *table = table_of(row->kind);
    size_t bytes = 0;
    for (int i = 0; i < table->column_count; i++) {
        void *field = (char *)row + table->columns[i].offset;
        switch (table->columns[i].type) {
        case COLUMN_INT:
            *(int *)field = column_int(statement, i);
            break;
        case COLUMN_INT64:
            *(int64_t *)field = sqlite3_column_int64(statement, i);
            break;
        case COLUMN_BOOL:
            *(bool *)field = sqlite3_column_int64(statement, i) != 0;
            break;
        case COLUMN_REAL:
            *(double *)field = column_real(statement, i);
            break;
        case COLUMN_TEXT:
            *(const char **)field = (const char *)sqlite3_column_text(statement, i);
            bytes += (size_t)sqlite3_column_bytes(statement, i);
            break;
        case COLUMN_SITE_KIND:
            *(enum site_kind *)field = site_kind_named((const char *)sqlite3_column_text(statement, i));
            break;
        }
    }
    return bytes;
}

struct row_sample column_sample(sqlite3_stmt *statement) {
    return (struct row_sample){column_int(statement, 0), column_real(statement, 1), column_real(statement, 2),
                               column_real(statement, 3), column_real(statement, 4)};
}
