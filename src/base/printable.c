#include "base/printable.h"

#include <stdbool.h>

#include "base/alloc.h"
#include "base/strings.h"

struct code_range {
    uint32_t first, last;
};

static const struct code_range HIDDEN[] = {{0x00, 0x1f},     {0x7f, 0x9f},     {0x61c, 0x61c},   {0x200e, 0x200f},
                                           {0x2028, 0x202e}, {0x2066, 0x2069}, {0xfeff, 0xfeff}, {0xfffe, 0xffff}};

// wcwidth needs a UTF-8 locale to be installed, which clusters often lack. These are the common blocks.
static const struct code_range COMBINING[] = {
    {0x300, 0x36f}, {0x1ab0, 0x1aff}, {0x200b, 0x200d}, {0x20d0, 0x20ff}, {0xfe00, 0xfe0f}};
static const struct code_range WIDE[] = {{0x1100, 0x115f}, {0x2e80, 0xa4cf},   {0xac00, 0xd7a3},
                                         {0xf900, 0xfaff}, {0xfe30, 0xfe6f},   {0xff00, 0xff60},
                                         {0xffe0, 0xffe6}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd}};

static bool is_within(uint32_t code, const struct code_range *ranges, size_t count) {
    for (size_t i = 0; i < count && code >= ranges[i].first; i++)
        if (code <= ranges[i].last) return true;
    return false;
}

uint32_t utf8_next(const char **text) {
    static const uint32_t LEAST[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)*text;
    if (!bytes[0]) return 0;
    ++*text;
    if (bytes[0] < 0x80) return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4) return NOT_UTF8;
    int length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return NOT_UTF8;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    if (code < LEAST[length] || code >= NOT_UTF8 || (code >= 0xd800 && code <= 0xdfff)) return NOT_UTF8;
    *text += length - 1;
    return code;
}

void printable_add(struct buffer *buffer, const char *text) {
    for (text = or_empty(text); *text;) {
        const char *start = text;
        uint32_t code = utf8_next(&text);
        if (code != NOT_UTF8 && !is_within(code, HIDDEN, COUNT_OF(HIDDEN)))
            buffer_add(buffer, start, (size_t)(text - start));
        else if (code == '\n' || code == '\r' || code == '\t')
            buffer_add_text(buffer, code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t");
        else if (text - start == 1)
            buffer_printf(buffer, "\\x%02x", (unsigned char)*start);
        else
            buffer_printf(buffer, "\\u%04x", (unsigned)code);
    }
}

void utf8_add(struct buffer *buffer, const char *text) {
    for (text = or_empty(text); *text;) {
        const char *start = text;
        if (utf8_next(&text) == NOT_UTF8)
            buffer_add_text(buffer, "\xef\xbf\xbd");
        else
            buffer_add(buffer, start, (size_t)(text - start));
    }
}

int character_width(uint32_t code) {
    return is_within(code, COMBINING, COUNT_OF(COMBINING)) ? 0 : is_within(code, WIDE, COUNT_OF(WIDE)) ? 2 : 1;
}
