// CPython's three line tables, as Objects/lnotab_notes.txt and InternalDocs/code_objects.md describe them.
#include "python/code.h"

enum { LARGEST_TABLE = 4 << 20 };

struct table {
    struct python_memory memory;
    uint64_t address, left; // what has not been fetched yet
    uint8_t bytes[128];
    size_t next, count;
};

// -1 at the end.
static int next_byte(struct table *table) {
    if (table->next == table->count) {
        size_t count = table->left < sizeof table->bytes ? table->left : sizeof table->bytes;
        if (!count || !table->memory.read(table->memory.context, table->address, table->bytes, count)) return -1;
        table->address += count;
        table->left -= count;
        table->next = 0;
        table->count = count;
    }
    return table->bytes[table->next++];
}

// To 3.9: pairs of a step in the bytecode and then a step in lines.
static int64_t lines_by_steps(struct table *table, uint64_t instruction) {
    int64_t line = 0;
    uint64_t address = 0;
    for (int step; (step = next_byte(table)) >= 0;) {
        address += (uint64_t)step;
        if (address > instruction) break;
        line += (int8_t)next_byte(table);
    }
    return line;
}

// 3.10: pairs of a range's length and its step in lines.
static int64_t lines_by_ranges(struct table *table, uint64_t instruction) {
    enum { NO_LINE = -128 };
    int64_t line = 0;
    uint64_t end = 0;
    for (int length; end <= instruction && (length = next_byte(table)) >= 0;) {
        int8_t step = (int8_t)next_byte(table);
        if (step != NO_LINE) line += step;
        end += (uint64_t)length;
    }
    return line;
}

static int64_t signed_varint(struct table *table) {
    enum { MORE = 64, BITS = 6, MOST_BITS = 36 };
    int64_t value = 0;
    int byte = MORE;
    for (int shift = 0; (byte & MORE) && shift < MOST_BITS && (byte = next_byte(table)) >= 0; shift += BITS)
        value |= (int64_t)(byte & (MORE - 1)) << shift;
    return value & 1 ? -(value >> 1) : value >> 1;
}

// From 3.11: entries of varying length, which also hold columns. Only an entry's first byte has its top bit set.
static int64_t lines_by_locations(struct table *table, uint64_t instruction) {
    enum { ENTRY_START = 0x80, SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14 };
    int64_t line = 0;
    uint64_t end = 0;
    for (int byte; end <= instruction && (byte = next_byte(table)) >= 0;) {
        if (!(byte & ENTRY_START)) continue;
        int form = byte >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_varint(table);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        end += 2 * (uint64_t)((byte & 7) + 1);
    }
    return line;
}

int python_frame_line(const struct python_layout *layout, struct python_memory memory, struct python_frame frame) {
    uint64_t object = python_word(memory, frame.code + layout->at.code_lines);
    if (!object) return 0;
    struct table table = {.memory = memory,
                          .address = object + layout->at.bytes_data,
                          .left = python_word(memory, object + layout->at.bytes_size)};
    if (table.left > LARGEST_TABLE) return 0;
    int64_t line = python_int(memory, frame.code + layout->at.code_first_line);
    if (layout->minor <= 9)
        line += lines_by_steps(&table, frame.instruction);
    else if (layout->minor == 10)
        line += lines_by_ranges(&table, frame.instruction);
    else
        line += lines_by_locations(&table, frame.instruction);
    return line > 0 && line <= INT32_MAX ? (int)line : 0;
}
