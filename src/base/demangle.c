#include "base/demangle.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/strings.h"

enum { LONGEST_SYMBOL = 4096, LONGEST_NAME = 300, LONGEST_TEMPLATE_ARGUMENTS = 24 };

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the C++ runtime has no C header
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

// The length of the bracketed group that starts here.
static size_t group_length(const char *text) {
    size_t length = 0;
    int depth = 0;
    do {
        if (strchr("<({", text[length])) depth++;
        if (strchr(">)}", text[length])) depth--;
        length++;
    } while (depth > 0 && text[length]);
    return length;
}

// The length of "operator<<", "operator()" or "operator new", whose signs are no brackets and whose space ends nothing.
static size_t operator_length(const char *text) {
    size_t length = strlen("operator");
    if (!text_starts(text, "operator") || isalnum((unsigned char)text[length]) || text[length] == '_') return 0;
    if (text_starts(text + length, "()")) return length + 2;
    length += strspn(text + length, "<>=!+-*/%&|^~,[]");
    return length + (text[length] == ' ');
}

static void shorten(struct buffer *name, const char *text) {
    while (*text) {
        size_t length = operator_length(text);
        if (length) {
            buffer_add(name, text, length);
        } else if (*text == '(') {
            length = group_length(text);
            if (text_starts(text, "(anonymous"))
                buffer_add(name, text, length);
            else if (text_starts(text + length, " const::"))
                length += strlen(" const");
            else if (!text_starts(text + length, "::") && !text_is(name->data, "decltype"))
                return;
        } else if (*text == '<' || *text == '{') {
            length = group_length(text);
            if (length <= LONGEST_TEMPLATE_ARGUMENTS)
                buffer_add(name, text, length);
            else
                buffer_add_text(name, *text == '<' ? "<...>" : "{lambda}");
        } else if (text_starts(text, "[abi:")) {
            length = strcspn(text, "]");
            length += text[length] == ']';
        } else {
            length = 1;
            if (*text != ' ')
                buffer_add(name, text, 1);
            else if (!text_is(name->data, "decltype"))
                buffer_clear(name); // that was the return type
        }
        text += length;
    }
}

const char *demangle(struct arena *arena, const char *symbol) {
    if (!symbol) return NULL;
    char plain[LONGEST_SYMBOL];
    size_t length = *symbol ? 1 + strcspn(symbol + 1, "@") : 0;
    if (length >= sizeof plain) length = sizeof plain - 1;
    memcpy(plain, symbol, length);
    plain[length] = '\0';
    static const char *const CLONES[] = {".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", ".local"};
    for (size_t i = 0; i < sizeof CLONES / sizeof *CLONES; i++) {
        char *suffix = strstr(plain, CLONES[i]);
        if (suffix) *suffix = '\0';
    }

    int status = 0;
    char *full = text_starts(plain, "_Z") ? __cxa_demangle(plain, NULL, NULL, &status) : NULL;
    struct buffer name = {0};
    if (full) shorten(&name, full);
    const char *result = arena_printf(arena, "%.*s", LONGEST_NAME, name.length ? name.data : plain);
    buffer_free(&name);
    free(full);
    return result;
}
