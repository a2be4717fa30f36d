#include <string.h>

#include "python/code.h"

enum { COMPACT = 1 << 3, ASCII = 1 << 4, KIND_MASK = 7, UTF8_FIELDS = 16, WIDE_LENGTH_FIELD = 8 };

static size_t encode(uint32_t point, char bytes[4]) {
    bool is_escaped_byte = point >= 0xDC80 && point <= 0xDCFF;
    if (point < 0x80 || is_escaped_byte) {
        bytes[0] = (char)(point & 0xFF);
        return 1;
    }
    if (point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF)) point = 0xFFFD;
    static const uint8_t LEAD[] = {[2] = 0xC0, [3] = 0xE0, [4] = 0xF0};
    size_t length = 2 + (size_t)(point >= 0x800) + (size_t)(point >= 0x10000);
    for (size_t i = length - 1; i > 0; i--, point >>= 6) bytes[i] = (char)(0x80 | (point & 0x3F));
    bytes[0] = (char)(LEAD[length] | point);
    return length;
}

static uint64_t characters_of(const struct python_layout *layout, struct python_memory memory, uint64_t object,
                              uint32_t state) {
    uint64_t address = object + layout->at.text_ascii_data;
    if ((state & COMPACT) && (state & ASCII)) return address;
    address += UTF8_FIELDS + (layout->minor < 12 ? WIDE_LENGTH_FIELD : 0);
    return state & COMPACT ? address : python_word(memory, address); // a subclass of str keeps them apart
}

bool python_text(const struct python_layout *layout, struct python_memory memory, uint64_t object, char *text,
                 size_t capacity) {
    text[0] = '\0';
    if (!object) return false;
    uint32_t state = (uint32_t)python_int(memory, object + layout->at.text_state) >> layout->at.text_kind_bit;
    size_t width = state & KIND_MASK;
    if (width != 1 && width != 2 && width != 4) return false;
    uint64_t length = python_word(memory, object + layout->at.text_length);
    uint64_t characters = characters_of(layout, memory, object, state);
    if (!characters) return false;
    size_t used = 0;
    for (uint64_t i = 0; i < length; i++) {
        uint32_t point = 0; // both supported processors are little-endian
        char bytes[4];
        if (!memory.read(memory.context, characters + i * width, &point, width)) return false;
        size_t count = encode(point, bytes);
        if (used + count >= capacity) break;
        memcpy(text + used, bytes, count);
        used += count;
        text[used] = '\0';
    }
    return true;
}
