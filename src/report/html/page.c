#include "report/html/page.h"

#include "base/printable.h"
#include "base/strings.h"

enum { LONGEST_TEXT = 2000, OWNER_COLOURS = 6 };

static void put_escaped(FILE *out, const char *text) {
    struct buffer printable = {0};
    printable_add(&printable, text);
    const char *start = buffer_text(&printable), *at = start;
    while (*at && at - start < LONGEST_TEXT) {
        const char *character = at;
        utf8_next(&at);
        if (strchr("&<>\"'", *character))
            fprintf(out, "&#%d;", *character);
        else
            fwrite(character, 1, (size_t)(at - character), out);
    }
    if (*at) fputs("&hellip;", out);
    buffer_free(&printable);
}

void markup(struct page *page, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (const char *percent; (percent = strchr(format, '%'));) {
        fwrite(format, 1, (size_t)(percent - format), page->out);
        const char *conversion = percent + 1 + strspn(percent + 1, ".0123456789z");
        if (*conversion == 's')
            put_escaped(page->out, va_arg(arguments, const char *));
        else if (*conversion == 'd')
            fprintf(page->out, "%d", va_arg(arguments, int));
        else if (*conversion == 'u')
            fprintf(page->out, "%zu", va_arg(arguments, size_t));
        else if (*conversion == 'g')
            fprintf(page->out, "%.10g", va_arg(arguments, double));
        else if (*conversion == 'f')
            fprintf(page->out, "%.*f", conversion[-1] - '0', va_arg(arguments, double));
        else
            fputc('%', page->out);
        format = conversion + 1;
    }
    fputs(format, page->out);
    va_end(arguments);
}

void markup_prose(struct page *page, const char *text) {
    text = or_empty(text);
    for (const char *open, *close; (open = strchr(text, '`')) && (close = strchr(open + 1, '`')); text = close + 1)
        markup(page, "%s<code>%s</code>", phrase(&page->phrases, "%.*s", (int)(open - text), text),
               phrase(&page->phrases, "%.*s", (int)(close - open - 1), open + 1));
    markup(page, "%s", text);
}

const char *markup_tone(struct page *page, const char *tone, size_t *owners) {
    return text_is(tone, "owner") ? phrase(&page->phrases, "owner%zu", (*owners)++ % OWNER_COLOURS) : tone;
}
