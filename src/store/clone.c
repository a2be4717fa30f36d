#include <string.h>

#include "base/alloc.h"
#include "schema/rows.h"
#include "store/tables.h"

static size_t list_bytes(const struct row *row) {
    if (row->kind == ROW_STACK) return row->stack.count * sizeof *row->stack.frames;
    return row->kind == ROW_EVENT ? row->event.holding_count * sizeof *row->event.holdings : 0;
}

static size_t text_bytes(const struct row *row, const struct column *column) {
    if (column->type != COLUMN_TEXT) return 0;
    const char *text = *(const char *const *)((const char *)row + column->offset);
    return text ? strnlen(text, MAX_TEXT_BYTES) + 1 : 0;
}

struct row *row_clone(const struct row *row) {
    const struct table *table = table_of(row->kind);
    size_t list = list_bytes(row), size = sizeof *row + list;
    for (int i = 0; table && i < table->column_count; i++) size += text_bytes(row, &table->columns[i]);

    struct row *clone = xcalloc(1, size);
    *clone = *row;
    if (list && row->kind == ROW_STACK) clone->stack.frames = memcpy(clone + 1, row->stack.frames, list);
    if (list && row->kind == ROW_EVENT) clone->event.holdings = memcpy(clone + 1, row->event.holdings, list);

    char *spare = (char *)(clone + 1) + list;
    for (int i = 0; table && i < table->column_count; i++) {
        size_t bytes = text_bytes(row, &table->columns[i]);
        if (!bytes) continue;
        const char **text = (const char **)((char *)clone + table->columns[i].offset);
        *text = memcpy(spare, *text, bytes - 1);
        spare += bytes;
    }
    return clone;
}
