#include "probe/source/traceback.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

#include "base/strings.h"

enum { LONGEST_MESSAGE = 4096, LONGEST_CLASS = 200 };
static const char HEADER[] = "Traceback (most recent call last)", FILE_START[] = "File \"", LINE_START[] = "\", line ";

// Exceptions go by their place in the list, from 1.
struct parser {
    struct traceback *out;
    const char *prefix; // what stood before the first header
    size_t own, remote, earlier, quoted;
    bool is_chained, is_caused, is_nested, in_frames, in_message, has_ended;
};

static void drop_colours(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++) {
        size_t digits = text_starts(from, "\033[") ? strspn(from + 2, "0123456789;") : 0;
        if (digits && from[2 + digits] == 'm')
            from += 2 + digits;
        else if (*from != '\r')
            *to++ = *from;
    }
    *to = '\0';
}

static char *without_margin(const struct parser *parser, char *line) {
    if (parser->prefix && text_starts(line, parser->prefix)) line += strlen(parser->prefix);
    char *bar = line + strspn(line, " "); // a group's members are drawn in boxes
    return bar != line && text_starts(bar, "| ") ? bar + 2 : line;
}

static bool read_frame(char *line, struct printed_frame *frame) {
    char *file = line + strspn(line, " "), *end = strstr(file, LINE_START), *rest;
    if (file == line || !text_starts(file, FILE_START) || !end || end < file + strlen(FILE_START)) return false;
    long number = strtol(end + strlen(LINE_START), &rest, 10);
    *end = '\0';
    *frame = (struct printed_frame){file + strlen(FILE_START), text_starts(rest, ", in ") ? rest + 5 : "<module>",
                                    number > 0 && number < INT_MAX ? (int)number : 0};
    return true;
}

// A traceback that follows an exception with no word of a chain is part of its message.
static void end_frames(struct parser *parser) {
    size_t place = parser->out->all.count;
    parser->is_nested |= parser->own && !parser->is_chained;
    if (parser->is_nested) {
        parser->remote = place;
    } else {
        if (!parser->earlier) parser->earlier = parser->own;
        parser->own = place;
        if (parser->quoted || !parser->is_caused) parser->remote = parser->quoted;
        parser->quoted = 0;
    }
    parser->is_chained = parser->in_frames = false;
    parser->in_message = true;
}

static void read_class(struct parser *parser, struct printed_exception *exception, char *line) {
    size_t length = strcspn(line, ": ");
    if (!length || length > LONGEST_CLASS || line[length] == ' ' || (ispunct((unsigned char)*line) && *line != '_'))
        return;
    if (line[length]) buffer_add_text(&exception->message, line + length + 1 + (line[length + 1] == ' '));
    line[length] = '\0';
    exception->class_name = line;
    end_frames(parser);
}

// A pool quotes its worker's traceback as the cause of the exception that it raises again.
static void end_quotation(struct parser *parser) {
    if (parser->own) parser->quoted = parser->remote ? parser->remote : parser->own;
    parser->own = parser->remote = parser->earlier = 0;
    parser->is_nested = parser->in_message = false;
}

// Python goes on with these as it ends.
static bool starts_another_report(const char *line) {
    return text_starts(line, "Exception ignored ") || text_starts(line, "Error in atexit.") ||
           text_is(line, "Original exception was:");
}

static void read_line(struct parser *parser, char *line) {
    struct traceback *out = parser->out;
    const char *header = strstr(line, HEADER);
    if (header && !parser->prefix) parser->prefix = arena_printf(&out->arena, "%.*s", (int)(header - line), line);
    line = without_margin(parser, line);
    struct printed_exception *last = out->all.count ? &out->all.items[out->all.count - 1] : NULL;
    struct printed_frame frame;
    parser->has_ended |= parser->own && starts_another_report(line);
    if (parser->has_ended) return;
    if (read_frame(line, &frame)) {
        if (!last || !parser->in_frames) last = LIST_PUSH(&out->all);
        *LIST_PUSH(&last->frames) = frame;
        parser->in_frames = true;
        parser->in_message = false;
    } else if (text_starts(line, "During handling of the above") || text_starts(line, "The above exception was")) {
        parser->is_chained = true;
        parser->is_caused = text_starts(line, "The above");
        parser->in_message = false;
    } else if (text_is(line, "\"\"\"")) {
        end_quotation(parser);
    } else if (last && parser->in_frames && !header) {
        read_class(parser, last, line);
    } else if (header || text_starts(line + strspn(line, " "), "+-")) {
        parser->in_message = false;
    } else if (last && parser->in_message && *line && last->message.length < LONGEST_MESSAGE) {
        buffer_printf(&last->message, "%s%s", last->message.length ? "\n" : "", line);
    }
}

struct traceback traceback_parse(const char *text, size_t length) {
    struct traceback out = {0};
    struct parser parser = {.out = &out};
    char *rest = arena_alloc(&out.arena, length + 1, 1);
    for (size_t i = 0; i < length; i++) rest[i] = (char)(text[i] ? text[i] : ' ');
    rest[length] = '\0';
    drop_colours(rest);
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (!rest) parser.in_message = false; // Python ends every line, so this is something else, as in a pickle
        read_line(&parser, line);
    }
    size_t own = parser.own ? parser.own : parser.quoted;
    out.own = own ? &out.all.items[own - 1] : NULL;
    out.remote = parser.remote ? &out.all.items[parser.remote - 1] : NULL;
    out.earlier = parser.earlier ? &out.all.items[parser.earlier - 1] : NULL;
    return out;
}

void traceback_free(struct traceback *traceback) {
    for (size_t i = 0; i < traceback->all.count; i++) {
        buffer_free(&traceback->all.items[i].message);
        free(traceback->all.items[i].frames.items);
    }
    free(traceback->all.items);
    arena_free(&traceback->arena);
}
