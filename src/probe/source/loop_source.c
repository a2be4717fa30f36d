#include "probe/source/loop_source.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/strings.h"

enum { LARGEST_SOURCE = 1 << 20, LONGEST_POLLING_LOOP = 12, LONGEST_TARGET_LIST = 200, DEEPEST_NESTING = 4 };

// clang-format off
static const char *const CHECKS[] = {
    "exists(", "isfile(", "is_file(", "isdir(", "is_dir(", "glob(", "listdir(", "access(", "stat(", "poll(", "is_set(",
    "is_alive(", "ready(", ".done(", "waiting", "Waiting", "retry", "retries", "attempt",
};
static const char *const ADVANCES[] = {
    ":=", "read(", "readline(", "readinto(", "recv(", "fgets(", "getline(", "next(", "step(", "tick(", "advance(",
};
static const char *const QUERIES[] = {
    "get", "stat", "load", "read", "open(", "query", "fetch", "describe", "check", "poll", "len(", "is_", "has_",
};
static const char *const CONNECTIVES[] = {" and ", " or ", "&&", "||"};
static const char *const CLOCKS[] = {"time(", "monotonic", "perf_counter", "now(", "elapsed"};
static const char *const EXITS[] = {"break", "return", "except", "catch", "exit(", "goto "};
static const char *const COUNTERS[] = {"+=", "++", "-="};
static const char *const ENDLESS[] = {
    "while True", "while 1", "while (1)", "while(1)", "while (true)", "while(true)", "(;;)",
};
static const char *const STOP_FLAGS[] = {
    "stop", "STOP", "Stop", "shutdown", "quit", "should_exit", "terminat", "cancel", "running:", "running)",
};
static const char *const FILLERS[] = {
    "sleep", "print(", "printf(", "println(", "puts(", "putc", "flush(", "stdout.write(", "stderr.write(", "cout", "cerr",
    " log(", "\tlog(", "self.log(", "syslog(", "info(", "debug(", "warn(", "warning(", ".error(", ".exception(", "INFO",
    "DEBUG", "WARN",
};
static const char *const BRANCHES[] = {"if", "elif", "else", "try", "except", "catch", "finally", "with"};
static const char *const LEAVES[] = {"break", "return", "raise", "throw", "goto"};
static const char *const NOTHINGS[] = {"pass", "continue", "assert"};
static const char *const WAITS[] = {".wait(", ".wait_for(", ".wait_until("};
static const char *const PATIENCE[] = {"wait", "delay", "pause", "elapsed", "timeout", "backoff", "interval", "remain"};
// clang-format on

static const char LETTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

#define MENTIONS(line, words) text_has_any(line, words, COUNT_OF(words))
#define STARTS_WITH(line, words) starts_with(line, words, COUNT_OF(words))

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
        if (strncmp(at, keyword, length) == 0 && strchr(" ({\r", at[length])) return true;
    }
    return false;
}

static bool starts_with(const char *line, const char *const *words, size_t count) {
    const char *first = line + indent_of(line);
    size_t length = strspn(first, LETTERS);
    for (size_t i = 0; i < count; i++)
        if (strlen(words[i]) == length && strncmp(first, words[i], length) == 0) return true;
    return false;
}

static bool starts_for(const char *line) {
    return has_statement(line, "for");
}

static bool starts_loop(const char *line) {
    return starts_for(line) || has_statement(line, "while") || has_statement(line, "do");
}

// As a variable: an attribute or a key of the same name is something else.
static bool uses_name(const char *text, const char *name, size_t length) {
    for (const char *at = text; *(at += strcspn(at, LETTERS)); at += strspn(at, LETTERS)) {
        bool is_variable = at == text || !strchr(".'\"", at[-1]);
        if (is_variable && strspn(at, LETTERS) == length && strncmp(at, name, length) == 0) return true;
    }
    return false;
}

// Of a Python `for`: whether the line uses one of the names that it binds.
static bool uses_item(const char *line, const char *header) {
    const char *at = strstr(header, "for "), *end = at ? strstr(at, " in ") : NULL;
    if (!end || end - at > LONGEST_TARGET_LIST) return false;
    for (at += strlen("for "); (at += strcspn(at, LETTERS)) < end; at += strspn(at, LETTERS))
        if (*at != '_' && uses_name(line, at, strspn(at, LETTERS))) return true;
    return false;
}

// As `loss *= 0.9` and `state = step(state)` do. Counting tries and lengthening a delay get nowhere.
static bool builds_on_last_turn(const char *line) {
    const char *name = line + indent_of(line), *sign = name + strspn(name, LETTERS);
    size_t length = (size_t)(sign - name);
    sign += indent_of(sign);
    if (!length || !*sign || MENTIONS(line, PATIENCE)) return false;
    if (strchr("*/", *sign)) return sign[1] == '=';
    return sign[0] == '=' && sign[1] != '=' && strchr(sign, '(') && uses_name(sign, name, length);
}

static bool only_waits(const char *line) {
    return MENTIONS(line, WAITS) && !text_has(line, " = ") && !starts_loop(line) && !has_statement(line, "if");
}

bool line_may_pause(const char *line) {
    return line && MENTIONS(line, WAITS) && (only_waits(line) || has_statement(line, "while"));
}

// Such a loop runs until it is told not to. That is not what it waits for.
static bool tests_stop_flag(const char *header) {
    return !starts_for(header) && MENTIONS(header, STOP_FLAGS) && !strchr(header, '=');
}

// Of the nearest loop that is indented less than `indent`; `count` if there is none.
static size_t header_above(char *const *lines, size_t count, size_t index, size_t indent) {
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
    bool may_work;  // by doing more than to test, to count and to keep time, too
    bool uses_items, builds;
};

static bool is_filler(const char *line) {
    const char *semicolon = strchr(line, ';');
    bool has_three_clauses = starts_for(line) && !text_has(line, " in ");
    for (int i = 0; i < 2 && semicolon && has_three_clauses; i++) semicolon = strchr(semicolon + 1, ';');
    bool has_two_statements = semicolon && is_code(semicolon + 1);
    return (MENTIONS(line, FILLERS) || only_waits(line)) && !has_two_statements;
}

// It gives plain names a value, by no call other than one that asks for something.
static bool only_asks(const char *line) {
    const char *at = line;
    while (*at && (strchr(LETTERS, *at) || strchr(" \t,*&", *at))) at++;
    if (at[0] != '=' || at[1] == '=' || at == line || at[-1] == '*') return false;
    return !strchr(at, '(') || MENTIONS(at, QUERIES) || MENTIONS(at, CLOCKS);
}

// A condition can be the work itself, but not by reading what it has just opened again.
static bool advances(const char *line) {
    return MENTIONS(line, ADVANCES) && !text_has(line, "open(");
}

// Of a line in a loop's body. What comes just before the way out is done once, or is what is being tried.
static bool may_be_work(const char *line, const char *next) {
    if (STARTS_WITH(line, LEAVES) || (indent_of(next) == indent_of(line) && STARTS_WITH(next, LEAVES))) return false;
    if (starts_loop(line) || builds_on_last_turn(line) || text_has(line, "step(")) return true;
    if (is_filler(line) || MENTIONS(line, CHECKS) || MENTIONS(line, PATIENCE)) return false;
    bool only_counts = MENTIONS(line, COUNTERS) && !strpbrk(line, "([");
    return !only_counts && !only_asks(line) && !STARTS_WITH(line, BRANCHES) && !STARTS_WITH(line, NOTHINGS);
}

// The loop is left as soon as what it tries does not fail.
static bool ends_a_try(const char *line, const char *next) {
    return (has_statement(line, "break") || has_statement(line, "return")) && text_has(next, "except");
}

// The line that has the condition, which for a `do` is its last.
static const char *condition_of(char *const *lines, size_t count, size_t header) {
    for (size_t i = header + 1; i < count && has_statement(lines[header], "do"); i++)
        if (indent_of(lines[i]) <= indent_of(lines[header]) && text_has(lines[i], "while")) return lines[i];
    return lines[header];
}

static struct loop read_loop(char *const *lines, size_t count, size_t header) {
    const char *condition = condition_of(lines, count, header);
    struct loop loop = {.checks = MENTIONS(condition, CHECKS) && !tests_stop_flag(condition),
                        .counts = MENTIONS(condition, COUNTERS),
                        .may_work = advances(condition)};
    for (size_t i = header; i < count; i++) {
        if (!is_code(lines[i])) continue;
        if (i > header && indent_of(lines[i]) <= indent_of(lines[header])) break;
        loop.length++;
        const char *next = i + 1 < count ? lines[i + 1] : "";
        loop.checks |= i > header && (MENTIONS(lines[i], CHECKS) || ends_a_try(lines[i], next));
        loop.counts |= MENTIONS(lines[i], COUNTERS) || (i > header && starts_loop(lines[i]));
        loop.exits |= MENTIONS(lines[i], EXITS);
        loop.reads_clock |= MENTIONS(lines[i], CLOCKS);
        loop.does_more |= (i > header || text_has(lines[i], "sleep")) && !is_filler(lines[i]);
        loop.may_work |= i > header ? may_be_work(lines[i], next) : loop.does_more;
        loop.uses_items |= i > header && !is_filler(lines[i]) && uses_item(lines[i], lines[header]);
        loop.builds |= builds_on_last_turn(lines[i]) && !MENTIONS(lines[i], QUERIES);
    }
    return loop;
}

static enum loop_kind kind_of(const char *header, struct loop loop) {
    bool is_endless = MENTIONS(header, ENDLESS) || tests_stop_flag(header), is_for = starts_for(header);
    bool is_bounded = !is_endless && (is_for || (strpbrk(header, "<>") && (MENTIONS(header, CLOCKS) || loop.counts)));
    // One that nothing can end is not waiting for anything either.
    bool awaits_nothing = loop.exits ? loop.reads_clock && !MENTIONS(header, CLOCKS) : is_bounded || is_endless;
    if ((awaits_nothing || loop.builds || loop.uses_items) && loop.does_more && !loop.checks) return LOOP_WORKS;
    if (loop.uses_items && !text_has(header, "range(")) return LOOP_WORKS; // each turn checks something new
    if (loop.may_work) return LOOP_UNCLEAR;
    if (is_for || loop.counts || loop.length > LONGEST_POLLING_LOOP) return LOOP_WAITS;
    bool only_tests_its_condition = !is_endless && !is_bounded && !loop.does_more;
    return loop.checks || only_tests_its_condition ? LOOP_POLLS : LOOP_WAITS;
}

static bool is_directly_under(char *const *lines, size_t header, size_t index) {
    for (size_t i = header + 1; i < index; i++)
        if (is_code(lines[i]) && indent_of(lines[i]) < indent_of(lines[index])) return false;
    return !has_statement(lines[index], "if");
}

// As `while time() < due: sleep(0.01)` is: one sleep, taken in pieces.
static bool is_one_sleep(const char *condition, struct loop loop) {
    return MENTIONS(condition, CLOCKS) && strpbrk(condition, "<>") && !MENTIONS(condition, CONNECTIVES) &&
           !loop.does_more && !loop.checks;
}

static struct loop_reading reading_at(char *const *lines, size_t count, size_t index, size_t header, int depth) {
    if (header == count || depth == DEEPEST_NESTING) return (struct loop_reading){0};
    const char *condition = condition_of(lines, count, header);
    struct loop loop = read_loop(lines, count, header);
    struct loop_reading reading = {.kind = kind_of(condition, loop),
                                   .is_every_turn = is_directly_under(lines, header, index)};
    reading.may_throttle =
        loop_only_waits(reading) && !loop.checks && strpbrk(condition, "<>") && !starts_for(condition);
    if (!reading.may_throttle) return reading;
    size_t above = header_above(lines, count, header, indent_of(lines[header]));
    struct loop_reading outer = reading_at(lines, count, header, above, depth + 1);
    return is_one_sleep(condition, loop) ? outer : loop_within(reading, outer);
}

struct loop_reading loop_within(struct loop_reading inner, struct loop_reading outer) {
    bool is_throttle = inner.may_throttle && outer.kind != LOOP_NONE && !loop_only_waits(outer);
    return is_throttle ? (struct loop_reading){.kind = LOOP_UNCLEAR} : inner;
}

struct loop_reading loop_in_text(const char *text, int line) {
    char *copy = xstrdup(text);
    LIST(char *) lines = {0};
    for (char *rest = copy; rest;) *LIST_PUSH(&lines) = strsep(&rest, "\n");
    struct loop_reading reading = {0};
    if (line > 0 && (size_t)line <= lines.count) {
        size_t index = (size_t)line - 1;
        size_t header = header_above(lines.items, lines.count, index, indent_of(lines.items[index]) + 1);
        reading = reading_at(lines.items, lines.count, index, header, 0);
    }
    free((void *)lines.items);
    free(copy);
    return reading;
}

struct loop_reading loop_in_file(const char *path, int line) {
    struct buffer text = {0};
    file_read_regular(&text, LARGEST_SOURCE, path);
    struct loop_reading reading = loop_in_text(buffer_text(&text), line);
    buffer_free(&text);
    return reading;
}
