#include "report/markdown_writer.h"

#include <ctype.h>

#include "base/printable.h"
#include "base/strings.h"

static const char *keep(struct markdown *markdown, struct buffer *buffer) {
    const char *text = arena_strdup(&markdown->phrases.arena, buffer_text(buffer));
    buffer_free(buffer);
    return text;
}

static const char *visible(struct markdown *markdown, const char *text) {
    struct buffer public = {0}, printable = {0};
    private_names_hide(markdown->hidden, &public, text);
    printable_add(&printable, buffer_text(&public));
    buffer_free(&public);
    return keep(markdown, &printable);
}

// More backticks than the text has in a row.
static const char *fence_for(struct markdown *markdown, const char *text, size_t least) {
    for (; (text = strchr(text, '`')); text += strspn(text, "`"))
        if (strspn(text, "`") >= least) least = strspn(text, "`") + 1;
    return memset(arena_alloc(&markdown->phrases.arena, least + 1, 1), '`', least);
}

static bool needs_escape(const char *text, const char *at) {
    if (*at == '_') return at == text || !isalnum((unsigned char)at[-1]) || !isalnum((unsigned char)at[1]);
    if (at == text) return ispunct((unsigned char)*at);
    bool ends_list_marker =
        (*at == '.' || *at == ')') && strspn(text, "0123456789") == (size_t)(at - text) && at[1] == ' ';
    return ends_list_marker || strchr("\\`*[]<>&~$#", *at);
}

// An address would become a link, and a mention would notify a stranger. Only a code span prevents both.
static bool is_link(const char *word, size_t length) {
    return !memchr(word, '`', length) &&
           (memchr(word, '@', length) || memmem(word, length, "://", 3) || memmem(word, length, "www.", 4));
}

const char *markdown_prose(struct markdown *markdown, const char *text) {
    struct buffer out = {0};
    text = visible(markdown, text);
    text += strspn(text, " ");
    for (const char *at = text; *at;) {
        bool after_code = out.length && out.data[out.length - 1] == '`';
        const char *code_end = *at == '`' && at[1] != '`' && !after_code ? strchr(at + 1, '`') : NULL;
        size_t length = at == text || at[-1] == ' ' ? strcspn(at, " ") : 0;
        if (code_end && code_end[1] != '`') {
            length = (size_t)(code_end + 1 - at);
            buffer_add(&out, at, length);
        } else if (is_link(at, length)) {
            buffer_printf(&out, "`%.*s`", (int)length, at);
        } else {
            length = 1;
            if (*at == '`') // an escaped backtick could still close a code span
                buffer_add_text(&out, "&#96;");
            else
                buffer_printf(&out, "%s%c", needs_escape(text, at) ? "\\" : "", *at);
        }
        at += length;
    }
    return keep(markdown, &out);
}

const char *markdown_code(struct markdown *markdown, const char *text) {
    text = visible(markdown, text);
    if (!*text) return "";
    const char *fence = fence_for(markdown, text, 1), *space = fence[1] ? " " : "";
    return phrase(&markdown->phrases, "%s%s%s%s%s", fence, space, text, space, fence);
}

const char *markdown_cell(struct markdown *markdown, const char *escaped) {
    struct buffer out = {0};
    for (; *escaped; escaped++) buffer_printf(&out, "%s%c", *escaped == '|' ? "\\" : "", *escaped);
    return keep(markdown, &out);
}

const char *markdown_block(struct markdown *markdown, const text_list *lines) {
    struct buffer body = {0};
    for (size_t i = 0; i < lines->count; i++) buffer_printf(&body, "%s\n", visible(markdown, lines->items[i]));
    const char *text = keep(markdown, &body), *fence = fence_for(markdown, text, 3);
    return phrase(&markdown->phrases, "%stext\n%s%s\n", fence, text, fence);
}
