#include "report/private_names.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/strings.h"
#include "schema/names.h"

static void add_name(struct private_names *names, const char *name, size_t length, const char *stand_in) {
    if (!length) return;
    for (size_t i = 0; i < names->names.count; i++) {
        const char *known = names->names.items[i].name;
        if (strncmp(known, name, length) == 0 && !known[length]) return;
    }
    *LIST_PUSH(&names->names) = (struct private_name){arena_printf(&names->arena, "%.*s", (int)length, name), stand_in};
}

void private_names_add(struct private_names *names, const char *home, const char *user, const char *host) {
    size_t home_length = strlen(or_empty(home));
    while (home_length && home[home_length - 1] == '/') home_length--;
    add_name(names, home, home_length, "~");
    // A container's user often has only a number, which would match figures and gives nothing away.
    if (user && user[strspn(user, "0123456789")]) add_name(names, user, strlen(user), "<user>");
    add_name(names, host, strlen(or_empty(host)), "<host>");
    if (host && !isdigit((unsigned char)*host)) add_name(names, host, strcspn(host, "."), "<host>");
}

void private_names_add_run(struct private_names *names, const struct model *model) {
    private_names_add(names, model_fact(model, 0, FACT_HOME), model_fact(model, 0, FACT_USER),
                      model_fact(model, 0, FACT_HOST));
    for (size_t i = 0; i < model->processes.count; i++)
        private_names_add(names, NULL, model->processes.items[i]->row.user, NULL);
}

void private_names_free(struct private_names *names) {
    free(names->names.items);
    arena_free(&names->arena);
    *names = (struct private_names){0};
}

static bool is_in_word(char character) {
    return isalnum((unsigned char)character);
}

static const struct private_name *longest_at(const struct private_names *names, const char *text) {
    const struct private_name *longest = NULL;
    for (size_t i = 0; i < names->names.count; i++) {
        const struct private_name *candidate = &names->names.items[i];
        if (*text != *candidate->name || !text_starts(text, candidate->name)) continue;
        size_t length = strlen(candidate->name);
        if (!is_in_word(text[length]) && (!longest || length > strlen(longest->name))) longest = candidate;
    }
    return longest;
}

void private_names_hide(const struct private_names *names, struct buffer *out, const char *text) {
    bool after_word = false;
    for (text = or_empty(text); *text;) {
        const struct private_name *found = after_word && *text != '/' ? NULL : longest_at(names, text);
        after_word = is_in_word(*text);
        if (found)
            buffer_add_text(out, found->stand_in);
        else
            buffer_add(out, text, 1);
        text += found ? strlen(found->name) : 1;
    }
}
