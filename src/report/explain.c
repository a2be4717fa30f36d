#include "report/explain.h"

#include "report/assets.h"
#include "report/terminal.h"

static const char CAUSE_HEADING[] = "\n### ";

static const char *first_line(struct phrases *phrases, const char *text) {
    return phrase(phrases, "%.*s", (int)strcspn(text, "\n"), text);
}

// NULL if the asset is no finding's page.
static const char *id_of(struct phrases *phrases, const struct asset *asset) {
    if (!text_ends(asset->name, ".md")) return NULL;
    return phrase(phrases, "%.*s", (int)(strlen(asset->name) - strlen(".md")), asset->name);
}

static const char *cause_of(struct phrases *phrases, const char *heading) {
    const char *name = heading + strlen(CAUSE_HEADING);
    name += *name == '`';
    return phrase(phrases, "%.*s", (int)strcspn(name, "`: \n"), name);
}

static const char *list_causes(struct phrases *phrases, const char *page) {
    const char *list = "";
    for (const char *heading = page; (heading = strstr(heading, CAUSE_HEADING)); heading++)
        list = phrase_join(phrases, list, ", ", cause_of(phrases, heading));
    return list;
}

static const char *section_end(const char *section) {
    bool in_code = false;
    for (const char *line = section; (line = strchr(line + 1, '\n'));) {
        in_code ^= text_starts(line, "\n```");
        if (!in_code && (text_starts(line, "\n## ") || text_starts(line, CAUSE_HEADING))) return line;
    }
    return section + strlen(section);
}

static const char *excerpt(struct phrases *phrases, const char *page, const char *cause) {
    for (const char *heading = page; (heading = strstr(heading, CAUSE_HEADING)); heading++)
        if (text_is(cause_of(phrases, heading), cause))
            return phrase(phrases, "%s\n%.*s", first_line(phrases, page), (int)(section_end(heading) - heading),
                          heading);
    return NULL;
}

static bool starts_block(const char *line) {
    size_t digits = strspn(line, "0123456789");
    return strchr("#|\n", *line) || text_starts(line, "- ") || text_starts(line, "```") ||
           (digits && text_starts(line + digits, ". "));
}

// Paragraphs are filled to the width. Code keeps its lines, and a table its rows.
static void put_page(struct terminal *terminal, const char *page) {
    struct phrases *phrases = &terminal->phrases;
    bool in_code = false;
    while (*page) {
        const char *line = first_line(phrases, page);
        page += strlen(line) + (page[strlen(line)] == '\n');
        if (text_starts(line, "```")) {
            in_code = !in_code;
            continue;
        }
        if (in_code || !*line || text_starts(line, "    ")) {
            terminal_pad_to(terminal, in_code ? 4 : 0);
            terminal_put(terminal, INK_CYAN, line);
        } else if (*line == '|') {
            if (!line[strspn(line, "|-: ")]) continue;
            terminal_wrap(terminal, text_starts(page, "| --") ? INK_BOLD : INK_PLAIN, 4, line);
        } else if (*line == '#') {
            terminal_wrap(terminal, INK_BOLD, 0, line + strspn(line, "# "));
        } else {
            while (!starts_block(page)) {
                const char *next = first_line(phrases, page);
                page += strlen(next) + (page[strlen(next)] == '\n');
                line = phrase_join(phrases, line, " ", next + strspn(next, " "));
            }
            terminal_wrap(terminal, INK_PLAIN, text_starts(line, "- ") ? 2 : 0, line);
        }
        terminal_end_line(terminal);
    }
}

void explain_list(FILE *out, struct text_style style) {
    enum { TITLE_COLUMN = 13 };
    struct terminal terminal = {.style = style};
    for (const struct asset *asset = ASSETS; asset->name; asset++) {
        const char *id = id_of(&terminal.phrases, asset);
        if (!id) continue;
        const char *title = first_line(&terminal.phrases, asset->text + strspn(asset->text, "# `"));
        if (text_starts(title, id)) title += strlen(id) + strspn(title + strlen(id), "`: ");
        terminal_put(&terminal, INK_BOLD, id);
        terminal_pad_to(&terminal, TITLE_COLUMN);
        terminal_wrap(&terminal, INK_PLAIN, TITLE_COLUMN, title);
        if (*title) terminal_end_line(&terminal);
        terminal_pad_to(&terminal, TITLE_COLUMN);
        terminal_wrap(&terminal, INK_FAINT, TITLE_COLUMN,
                      phrase(&terminal.phrases, "causes: %s", list_causes(&terminal.phrases, asset->text)));
        terminal_end_line(&terminal);
    }
    terminal_finish(&terminal, out);
}

static const char *find_text(struct phrases *phrases, const char *name, struct error *error) {
    const char *slash = strchr(name, '/');
    const char *id = phrase(phrases, "%.*s", (int)strcspn(name, "/"), name);
    const char *page = asset_text(phrase(phrases, "%s.md", id));
    if (!page) {
        const char *ids = "";
        for (const struct asset *asset = ASSETS; asset->name; asset++)
            ids = phrase_join(phrases, ids, ", ", id_of(phrases, asset));
        fail(error, "there is no finding '%.80s'; the findings are %s", id, ids);
        return NULL;
    }
    const char *text = slash ? excerpt(phrases, page, slash + 1) : page;
    if (!text && text_is(slash + 1, "unknown")) return page;
    if (!text) fail(error, "%s has no cause '%.80s'; its causes are %s", id, slash + 1, list_causes(phrases, page));
    return text;
}

bool explain_finding(FILE *out, struct text_style style, const char *name, struct error *error) {
    struct terminal terminal = {.style = style};
    const char *text = find_text(&terminal.phrases, name, error);
    if (text && style.width)
        put_page(&terminal, text);
    else if (text)
        fputs(text, out);
    terminal_finish(&terminal, out);
    return text != NULL;
}
