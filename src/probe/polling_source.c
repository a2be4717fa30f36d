#include "probe/polling_source.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/strings.h"

enum { LARGEST_SOURCE = 1 << 20, LONGEST_LOOP = 12 };

// The last is for the message, "Waiting" or "waiting".
static const char *const CHECKS[] = {"exists(", "isfile(", "is_file(", "isdir(",    "is_dir(", "glob(",  "listdir(",
                                     "access(", "poll(",   "is_set(",  "is_alive(", "ready(",  ".done(", "aiting"};

static size_t indent_of(const char *line) {
    return strspn(line, " \t");
}

static bool is_code(const char *line) {
    return !strchr("#\r", line[indent_of(line)]); // the NUL of an empty line is found too
}

// The number of lines if there is no loop around the line in its function.
static size_t loop_around(char *const *lines, size_t count, size_t index) {
    size_t indent = indent_of(lines[index]) + 1;
    for (size_t i = index + 1; i-- > 0;) {
        if (!is_code(lines[i]) || indent_of(lines[i]) >= indent) continue;
        indent = indent_of(lines[i]);
        const char *statement = lines[i] + indent;
        if (text_starts(statement, "while ")) return i;
        if (text_starts(statement, "for ") || text_starts(statement, "def ")) break;
    }
    return count;
}

static bool only_checks(char *const *lines, size_t count, size_t header) {
    bool checks = false;
    for (size_t i = header, length = 0; i < count; i++) {
        if (!is_code(lines[i])) continue;
        if (i > header && indent_of(lines[i]) <= indent_of(lines[header])) break;
        bool works = text_has(lines[i], "+=") || text_starts(lines[i] + indent_of(lines[i]), "for ");
        if (works || ++length > LONGEST_LOOP) return false;
        for (size_t j = 0; j < COUNT_OF(CHECKS); j++) checks |= text_has(lines[i], CHECKS[j]);
    }
    return checks;
}

bool source_is_polling(const char *text, int line) {
    char *copy = xstrdup(text);
    LIST(char *) lines = {0};
    for (char *rest = copy; rest;) *LIST_PUSH(&lines) = strsep(&rest, "\n");
    bool polls = line > 0 && (size_t)line <= lines.count &&
                 only_checks(lines.items, lines.count, loop_around(lines.items, lines.count, (size_t)line - 1));
    free((void *)lines.items);
    free(copy);
    return polls;
}

bool file_is_polling(const char *path, int line) {
    struct stat status;
    struct buffer text = {0};
    bool polls = stat(path, &status) == 0 && S_ISREG(status.st_mode) && file_read(&text, LARGEST_SOURCE, "%s", path) &&
                 source_is_polling(buffer_text(&text), line);
    buffer_free(&text);
    return polls;
}
