#include "probe/source/usage.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/strings.h"

struct line {
    const char *code;
    size_t indent, length;
};

static bool is_in_word(char character) {
    return isalnum((unsigned char)character) || character == '_' || !isascii(character);
}

static bool mentions(struct line line, const char *name) {
    size_t length = strlen(name);
    for (const char *at = line.code, *end = at + line.length; (at = memmem(at, (size_t)(end - at), name, length)); at++)
        if ((at == line.code || (!is_in_word(at[-1]) && at[-1] != '.')) && !is_in_word(at[length])) return true;
    return false;
}

static bool defines(struct line line) {
    return text_starts(line.code, "def ") || text_starts(line.code, "async def ") || text_starts(line.code, "class ");
}

static bool is_statement(struct line line) {
    return line.length && !strchr("#\r)]}", *line.code);
}

// The first line that can run again. A `for` evaluates its header once, and a `while` at each turn.
static size_t first_reachable(const struct line *lines, size_t current, size_t *definition) {
    size_t first = current, inner = lines[current].indent;
    for (size_t i = current; inner && i--;) {
        if (!is_statement(lines[i]) || lines[i].indent >= inner) continue;
        inner = lines[i].indent;
        if (defines(lines[i])) {
            *definition = i;
            break;
        }
        if (text_starts(lines[i].code, "for ") || text_starts(lines[i].code, "async for ")) first = i + 1;
        if (text_starts(lines[i].code, "while")) first = i;
    }
    return first;
}

bool variable_may_be_used(const char *text, int line, const char *name) {
    LIST(struct line) lines = {0};
    for (; text && *text; text += strcspn(text, "\n"), text += *text != 0) {
        size_t indent = strspn(text, " \t");
        *LIST_PUSH(&lines) = (struct line){text + indent, indent, strcspn(text + indent, "\n")};
    }
    bool is_used = line < 1 || (size_t)line > lines.count || !*name;
    size_t definition = SIZE_MAX, first = is_used ? 0 : first_reachable(lines.items, (size_t)line - 1, &definition);
    bool is_local = definition != SIZE_MAX;
    size_t defined_at = SIZE_MAX; // the indentation of the definition that the line is in
    for (size_t i = is_local ? definition + 1 : 0; i < lines.count && !is_used; i++) {
        struct line next = lines.items[i];
        if (!is_statement(next) && next.length <= 1) continue;
        if (is_local && i >= first && is_statement(next) && next.indent <= lines.items[definition].indent) break;
        if (is_statement(next) && next.indent <= defined_at) defined_at = defines(next) ? next.indent : SIZE_MAX;
        bool may_run = i >= first || defined_at != SIZE_MAX || mentions(next, "lambda");
        is_used = may_run && *next.code != '#' && mentions(next, name);
    }
    free(lines.items);
    return is_used;
}
