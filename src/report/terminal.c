#include "report/terminal.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/printable.h"
#include "base/strings.h"

enum { NARROWEST = 40, WIDEST = 120 };

static bool locale_is_utf8(void) {
    static const char *const VARIABLES[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++) {
        const char *value = or_empty(getenv(VARIABLES[i]));
        if (*value) return strcasestr(value, "utf-8") || strcasestr(value, "utf8");
    }
    return false;
}

struct text_style text_style_for(FILE *stream) {
    struct winsize window = {0};
    bool is_terminal = isatty(fileno(stream));
    long width = strtol(or_empty(getenv("COLUMNS")), NULL, 10);
    if (width <= 0 && is_terminal) width = ioctl(fileno(stream), TIOCGWINSZ, &window) == 0 ? window.ws_col : 0;
    if (width <= 0) width = is_terminal ? 80 : 0;
    if (width) width = width < NARROWEST ? NARROWEST : width > WIDEST ? WIDEST : width;
    return (struct text_style){.width = (int)width,
                               .colour =
                                   is_terminal && !*or_empty(getenv("NO_COLOR")) && !text_is(getenv("TERM"), "dumb"),
                               .unicode = locale_is_utf8()};
}

// Scripts search logs for "error[...]", which is also an everyday piece of source code: it gets a space.
static struct buffer harmless(const char *text) {
    struct buffer printable = {0}, safe = {0};
    printable_add(&printable, text);
    for (const char *at = buffer_text(&printable); *at; at++) {
        const char *end = buffer_text(&safe) + safe.length;
        bool follows_severity =
            (safe.length >= 5 && text_is(end - 5, "error")) || (safe.length >= 7 && text_is(end - 7, "warning"));
        if (*at == '[' && follows_severity) buffer_add_text(&safe, " ");
        buffer_add(&safe, at, 1);
    }
    buffer_free(&printable);
    return safe;
}

static int width_of(const char *text, const char *end) {
    int width = 0;
    while (text < end) width += character_width(utf8_next(&text));
    return width;
}

// The end of the longest start of the text that fits.
static const char *fitting_end(const char *text, int room) {
    for (const char *next = text; *text; text = next) {
        room -= character_width(utf8_next(&next));
        if (room < 0) break;
    }
    return text;
}

int printed_width(const char *text) {
    struct buffer safe = harmless(text);
    int width = width_of(buffer_text(&safe), buffer_text(&safe) + safe.length);
    buffer_free(&safe);
    return width;
}

static void put_raw(struct terminal *terminal, const char *ink, const char *text, const char *end) {
    bool is_inked = terminal->style.colour && *ink && text < end;
    if (is_inked) buffer_printf(&terminal->text, "\033[%sm", ink);
    buffer_add(&terminal->text, text, (size_t)(end - text));
    if (is_inked) buffer_add_text(&terminal->text, "\033[0m");
    terminal->column += width_of(text, end);
}

void terminal_put(struct terminal *terminal, const char *ink, const char *text) {
    struct buffer safe = harmless(text);
    put_raw(terminal, ink, buffer_text(&safe), buffer_text(&safe) + safe.length);
    buffer_free(&safe);
}

void terminal_wrap(struct terminal *terminal, const char *ink, int indent, const char *text) {
    struct buffer safe = harmless(text);
    for (const char *line = buffer_text(&safe); *line;) {
        int width = terminal->style.width;
        const char *end = width ? fitting_end(line, width - terminal->column) : line + strlen(line);
        const char *space = *end ? memrchr(line, ' ', (size_t)(end - line) + 1) : NULL;
        if (space)
            end = space;
        else if (*end) // a word too long for any line, such as a path, is left whole so that it can be copied
            end = terminal->column > indent ? line : line + strcspn(line, " ");
        put_raw(terminal, ink, line, end);
        line = end + strspn(end, " ");
        if (!*line) break;
        terminal_end_line(terminal);
        terminal_pad_to(terminal, indent);
    }
    buffer_free(&safe);
}

int terminal_room(const struct terminal *terminal) {
    enum { LONGEST_IN_A_LOG = 240 };
    return (terminal->style.width ? terminal->style.width : LONGEST_IN_A_LOG) - terminal->column;
}

void terminal_clip(struct terminal *terminal, const char *ink, const char *text) {
    struct buffer safe = harmless(text);
    const char *line = buffer_text(&safe);
    int room = terminal_room(terminal);
    bool fits = !*fitting_end(line, room);
    put_raw(terminal, ink, line, fitting_end(line, fits ? room : room - 3));
    if (!fits) terminal_put(terminal, INK_FAINT, "...");
    buffer_free(&safe);
}

void terminal_pad_to(struct terminal *terminal, int column) {
    for (; terminal->column < column; terminal->column++) buffer_add_text(&terminal->text, " ");
}

void terminal_end_line(struct terminal *terminal) {
    struct buffer *text = &terminal->text;
    while (text->length && text->data[text->length - 1] == ' ') text->length--;
    buffer_add_text(text, "\n");
    terminal->column = 0;
}

void terminal_field(struct terminal *terminal, const char *ink, const char *name, int column, const char *text) {
    if (!*or_empty(text)) return;
    terminal_pad_to(terminal, MARGIN);
    if (*name) terminal_put(terminal, ink, phrase(&terminal->phrases, "%s: ", name));
    terminal_pad_to(terminal, column);
    terminal_wrap(terminal, INK_PLAIN, column, text);
    terminal_end_line(terminal);
}

const char *severity_ink(enum severity severity) {
    return severity == SEVERITY_ERROR ? INK_RED : severity == SEVERITY_WARNING ? INK_YELLOW : INK_BLUE;
}

void terminal_alarm(struct terminal *terminal, const struct finding *finding) {
    const char *text = phrase(&terminal->phrases, "%s[%s]", severity_name(finding->severity), finding->id);
    put_raw(terminal, severity_ink(finding->severity), text, text + strlen(text));
}

void terminal_finish(struct terminal *terminal, FILE *out) {
    fputs(buffer_text(&terminal->text), out);
    fflush(out);
    buffer_free(&terminal->text);
    phrases_free(&terminal->phrases);
}
