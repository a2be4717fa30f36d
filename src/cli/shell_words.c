#include "cli/shell_words.h"

#include <string.h>
#include <wordexp.h>

#include "base/buffer.h"

// wordexp would match these against files, expand them or refuse them, so it sees a control code for each.
static const char HIDDEN[] = "*?[~{}", STAND_INS[] = "\1\2\3\4\5\6";
// A dollar sign before this starts no expansion. WRDE_NOCMD is not enough: before glibc 2.21, a command inside
// $((...)) is run in spite of it.
static const char AFTER_DOLLAR = '\7';

static bool hide(struct buffer *hidden, const char *text) {
    size_t length = strlen(text);
    while (length && text[length - 1] == '\n') length--; // YAML's blocks end in one
    for (const char *at = text; at < text + length; at++) {
        if (strchr(STAND_INS, *at) || *at == AFTER_DOLLAR) return false;
        const char *special = strchr(HIDDEN, *at);
        buffer_add(hidden, special ? &STAND_INS[special - HIDDEN] : at, 1);
        if (*at == '$') buffer_add(hidden, &AFTER_DOLLAR, 1);
    }
    return true;
}

static char *revealed(struct arena *arena, const char *word) {
    char *text = arena_alloc(arena, strlen(word) + 1, 1), *end = text;
    for (; *word; word++) {
        const char *stand_in = strchr(STAND_INS, *word);
        if (*word != AFTER_DOLLAR) *end++ = *(stand_in ? &HIDDEN[stand_in - STAND_INS] : word);
    }
    return text;
}

static const char *problem_of(int result) {
    switch (result) {
    case WRDE_SYNTAX:
        return "has an unbalanced quote, or ends in a backslash";
    case WRDE_BADCHAR:
        return "has a line break or one of |&;<>() outside quotes";
    case WRDE_CMDSUB:
        return "has a backquote outside single quotes, and no command is substituted";
    case WRDE_NOSPACE:
        return "is too long";
    default:
        return "has a control code";
    }
}

char **shell_words(struct arena *arena, const char *name, const char *text, int *count, struct error *error) {
    struct buffer hidden = {0};
    wordexp_t found = {0};
    int result = hide(&hidden, text) ? wordexp(buffer_text(&hidden), &found, WRDE_NOCMD) : -1;
    buffer_free(&hidden);
    if (result != 0) {
        fail(error, "%s %s: %s", name, problem_of(result), text);
        return NULL;
    }
    char **words = arena_alloc(arena, found.we_wordc + 2, sizeof *words);
    words[0] = arena_strdup(arena, name);
    for (size_t i = 0; i < found.we_wordc; i++) words[i + 1] = revealed(arena, found.we_wordv[i]);
    *count = (int)found.we_wordc + 1;
    wordfree(&found);
    return words;
}
