#include "store/insert.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "store/tables.h"

static void replace_row(struct database *database, const struct row *row) {
    const struct table *table = table_of(row->kind);
    sqlite3_stmt *statement = database_keyed_statement(database, table, NULL);
    if (!statement) {
        struct buffer sql = {0};
        char *names = column_names(table, FORMAT_VERSION);
        buffer_printf(&sql, "REPLACE INTO %s (%s) VALUES (", table->name, names);
        for (int i = 1; i <= table->column_count; i++) buffer_add_text(&sql, i < table->column_count ? "?, " : "?)");
        statement = database_keyed_statement(database, table, sql.data);
        free(names);
        buffer_free(&sql);
    }
    columns_bind(statement, row);
    database_step(database, statement);
}

// PyTorch's stacks are a hundred frames deep: a row for each frame would be most of the file.
static void replace_stack(struct database *database, const struct row_stack *stack) {
    struct buffer frames = {0};
    buffer_add_text(&frames, "[");
    for (size_t depth = 0; depth < stack->count && depth < MAX_STACK_FRAMES; depth++)
        buffer_printf(&frames, depth ? ",%d" : "%d", stack->frames[depth]);
    buffer_add_text(&frames, "]");
    sqlite3_stmt *replace = database_statement(database, "REPLACE INTO packed_stack VALUES (?, ?)");
    sqlite3_bind_int(replace, 1, stack->id);
    sqlite3_bind_text(replace, 2, frames.data, -1, SQLITE_STATIC);
    database_step(database, replace);
    buffer_free(&frames);
}

static void replace_holdings(struct database *database, const struct row_event *event) {
    database_run(database, "DELETE FROM holding WHERE event = ?", event->id);
    sqlite3_stmt *insert = database_statement(database, "INSERT INTO holding VALUES (?, ?, ?, ?, ?)");
    for (size_t i = 0; i < event->holding_count; i++) {
        sqlite3_bind_int(insert, 1, event->id);
        sqlite3_bind_int(insert, 2, (int)i);
        sqlite3_bind_int(insert, 3, event->holdings[i].site);
        sqlite3_bind_double(insert, 4, event->holdings[i].bytes);
        sqlite3_bind_double(insert, 5, event->holdings[i].count);
        database_step(database, insert);
    }
}

static void forget(struct database *database, struct samples *samples, int process) {
    static const char *const STEPS[] = {
        "UPDATE process SET parent = (SELECT parent FROM process WHERE id = ?1) WHERE id > ?1 AND parent = ?1",
        "DELETE FROM holding WHERE event IN (SELECT id FROM event WHERE process = ?)",
        "DELETE FROM event WHERE process = ?",
        "DELETE FROM activity WHERE process = ?",
        "DELETE FROM series WHERE process = ?",
        "DELETE FROM loop WHERE process = ?",
        "DELETE FROM holder WHERE process = ?",
        "DELETE FROM site WHERE process = ?",
        "DELETE FROM fact WHERE process = ?",
        "DELETE FROM process WHERE id = ?",
    };
    if (process <= 0) return;
    samples_forget_process(samples, database, process);
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) database_run(database, STEPS[i], process);
}

static void insert_row(struct database *database, struct samples *samples, const struct row *row) {
    if (row->kind == ROW_FORGET)
        forget(database, samples, row->forgotten_process);
    else if (row->kind == ROW_STACK)
        replace_stack(database, &row->stack);
    else if (row->kind == ROW_ACTIVITY && !(row->activity.seconds > 0))
        database_run(database, "DELETE FROM activity WHERE id = ?", row->activity.id);
    else if (row->kind != ROW_FACT || row->fact.key)
        replace_row(database, row);

    if (row->kind == ROW_SERIES) samples_add_series(samples, &row->series);
    if (row->kind == ROW_EVENT) replace_holdings(database, &row->event);
}

void insert_batch(struct database *database, struct samples *samples, struct batch *batch) {
    for (size_t i = 0; i < batch->rows.count; i++) insert_row(database, samples, batch->rows.items[i]);
    samples_append(samples, database, &batch->samples);
    if (!(batch->clock > 0)) return;
    database_run(database, "DELETE FROM clock", 0);
    replace_row(database, &(struct row){.kind = ROW_CLOCK, .clock = batch->clock});
}
