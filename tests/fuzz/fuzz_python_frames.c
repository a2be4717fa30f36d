// The input is a Python process's whole memory, torn in any way. Its first byte chooses the version.
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "probe/thread/interpreter.h"
#include "python/code.h"

struct image {
    const uint8_t *bytes;
    size_t size;
};

// Every address is valid and wraps around, so that walks get far and lists form rings.
static bool read_image(void *context, uint64_t address, void *bytes, size_t length) {
    const struct image *image = context;
    for (size_t i = 0; i < length; i++) ((uint8_t *)bytes)[i] = image->bytes[(address + i) % image->size];
    return address >> 63 == 0;
}

static bool read_table(void *table, uint64_t address, void *bytes, size_t length) {
    memcpy(bytes, (const char *)table + address, length);
    return true;
}

// From 3.13 the offsets come from the image too.
static bool layout_for(struct python_memory memory, int minor, struct python_layout *layout) {
    uint64_t table[128], symbols[PYTHON_SYMBOL_COUNT] = {0};
    memory.read(memory.context, 0, table, sizeof table);
    for (size_t i = 0; i < COUNT_OF(table); i++) table[i] %= 256;
    symbols[PYTHON_SYMBOL__PyRuntime] = symbols[PYTHON_SYMBOL_PyCode_Type] = sizeof *table;
    symbols[PYTHON_SYMBOL_Py_Version] = 2 * sizeof *table;
    memcpy(&table[1], "xdebugpy", sizeof *table);
    table[2] = 0x030000F0U | (unsigned)minor << 16;
    return python_layout_find((struct python_memory){read_table, table}, symbols, layout);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    struct image image = {data + 1, size - 1};
    struct python_memory memory = {read_image, &image};
    struct python_layout layout;
    if (!layout_for(memory, 8 + data[0] % 8, &layout)) abort();
    struct running_frame frames[4];
    size_t count = interpreter_frames(&layout, memory, 0, frames, COUNT_OF(frames));
    for (size_t i = 0; i < count; i++) {
        char text[32];
        python_code_identity(&layout, memory, frames[i].frame.code);
        python_text(&layout, memory, python_word(memory, frames[i].frame.code + layout.at.code_file), text,
                    sizeof text);
        if (strlen(text) >= sizeof text || python_frame_line(&layout, memory, frames[i].frame) < 0) abort();
    }
    return 0;
}
