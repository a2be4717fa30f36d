#include "probe/loop_source.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/strings.h"

enum { LARGEST_SOURCE = 1 << 20, LONGEST_POLLING_LOOP = 12 };

// clang-format off
static const char *const CHECKS[] = {
    "exists(", "isfile(", "is_file(", "isdir(", "is_dir(", "glob(", "listdir(", "access(", "stat(", "poll(", "is_set(",
    "is_alive(", "ready(", ".done(", "waiting", "Waiting", "retry", "retries", "attempt",
};
static const char *const ADVANCES[] = {
    ":=", "read(", "readline(", "readinto(", "recv(", "fgets(", "getline(", "next(", "step(",
};
static const char *const CLOCKS[] = {"time(", "monotonic", "perf_counter", "now(", "elapsed"};
static const char *const EXITS[] = {"break", "return", "except", "catch", "exit(", "goto "};
static const char *const COUNTERS[] = {"+=", "++", "-="};
static const char *const ENDLESS[] = {"while True", "while 1", "while (1)", "while(1)", "while (true)", "while(true)", "(;;)"};
static const char *const STOP_FLAGS[] = {
    "stop", "STOP", "Stop", "shutdown", "quit", "should_exit", "terminat", "cancel", "running:", "running)",
};
static const char *const FILLERS[] = {"sleep", "print", "puts(", "flush(", "log"};
// clang-format on

#define MENTIONS(line, words) mentions(line, words, COUNT_OF(words))

static bool mentions(const char *line, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (text_has(line, words[i])) return true;
    return false;
}

static size_t indent_of(const char *line) {
    return strspn(line, " \t");
}

static bool is_code(const char *line) {
    return !strchr("#/{})\r", line[indent_of(line)]); // the NUL of an empty line is found too
}

// At the start of the line, or of a block that opens on it.
static bool has_statement(const char *line, const char *keyword) {
    size_t length = strlen(keyword);
    for (const char *at = line; at; at = strchr(at, '{')) {
        at += strspn(at, "{ \t");
        if (strncmp(at, keyword, length) == 0 && (at[length] == ' ' || at[length] == '(')) return true;
    }
    return false;
}

static bool starts_for(const char *line) {
    return has_statement(line, "for");
}

static bool starts_loop(const char *line) {
    return starts_for(line) || has_statement(line, "while");
}

// Such a loop runs until it is told not to. That is not what it waits for.
static bool tests_stop_flag(const char *header) {
    return !starts_for(header) && MENTIONS(header, STOP_FLAGS) && !strchr(header, '=');
}

// `count` if there is none.
static size_t header_above(char *const *lines, size_t count, size_t index) {
    size_t indent = indent_of(lines[index]) + 1;
    for (size_t i = index + 1; i-- > 0;) {
        if (!is_code(lines[i]) || indent_of(lines[i]) >= indent) continue;
        indent = indent_of(lines[i]);
        if (starts_loop(lines[i])) return i;
        if (text_has(lines[i], "def ")) break;
    }
    return count;
}

struct loop {
    size_t length;
    bool checks, counts, exits, reads_clock;
    bool does_more; // than to sleep and to say so
};

static bool is_filler(const char *line) {
    const char *semicolon = strchr(line, ';');
    for (int i = 0; i < 2 && semicolon && starts_for(line); i++) semicolon = strchr(semicolon + 1, ';');
    bool has_two_statements = semicolon && is_code(semicolon + 1);
    return MENTIONS(line, FILLERS) && !has_two_statements;
}

static struct loop read_loop(char *const *lines, size_t count, size_t header) {
    struct loop loop = {0};
    for (size_t i = header; i < count; i++) {
        if (!is_code(lines[i])) continue;
        if (i > header && indent_of(lines[i]) <= indent_of(lines[header])) break;
        loop.length++;
        loop.checks |= MENTIONS(lines[i], CHECKS) && (i > header || !tests_stop_flag(lines[i]));
        loop.counts |= MENTIONS(lines[i], COUNTERS) || (i > header && starts_loop(lines[i]));
        loop.exits |= MENTIONS(lines[i], EXITS);
        loop.reads_clock |= MENTIONS(lines[i], CLOCKS);
        loop.does_more |= (i > header || text_has(lines[i], "sleep")) && !is_filler(lines[i]);
    }
    return loop;
}

static enum loop_kind kind_of(const char *header, struct loop loop) {
    bool is_endless = MENTIONS(header, ENDLESS) || tests_stop_flag(header), is_for = starts_for(header);
    bool is_bounded = !is_endless && (is_for || (strpbrk(header, "<>") && (MENTIONS(header, CLOCKS) || loop.counts)));
    // One that nothing can end is not waiting for anything either.
    bool awaits_nothing = loop.exits ? loop.reads_clock && !MENTIONS(header, CLOCKS) : is_bounded || is_endless;
    if (awaits_nothing && loop.does_more && !loop.checks) return LOOP_WORKS;
    if (is_for || loop.counts || loop.length > LONGEST_POLLING_LOOP) return LOOP_UNCLEAR;
    // A condition can be the work itself, but not by reading what it has just opened again.
    bool advances = MENTIONS(header, ADVANCES) && !text_has(header, "open(");
    bool only_tests_its_condition = !is_endless && !is_bounded && !loop.does_more && !advances;
    return loop.checks || only_tests_its_condition ? LOOP_POLLS : LOOP_UNCLEAR;
}

enum loop_kind loop_in_text(const char *text, int line) {
    char *copy = xstrdup(text);
    LIST(char *) lines = {0};
    for (char *rest = copy; rest;) *LIST_PUSH(&lines) = strsep(&rest, "\n");
    bool exists = line > 0 && (size_t)line <= lines.count;
    size_t header = exists ? header_above(lines.items, lines.count, (size_t)line - 1) : lines.count;
    enum loop_kind kind = LOOP_NONE;
    if (header < lines.count) kind = kind_of(lines.items[header], read_loop(lines.items, lines.count, header));
    free((void *)lines.items);
    free(copy);
    return kind;
}

enum loop_kind loop_in_file(const char *path, int line) {
    struct stat status;
    struct buffer text = {0};
    bool is_read = stat(path, &status) == 0 && S_ISREG(status.st_mode) && file_read(&text, LARGEST_SOURCE, "%s", path);
    enum loop_kind kind = is_read ? loop_in_text(buffer_text(&text), line) : LOOP_NONE;
    buffer_free(&text);
    return kind;
}
