// Text and Markdown, which share a table.
#include "report/compare/print.h"

#include <math.h>

#include "base/strings.h"
#include "report/figures/panel.h"
#include "report/markdown_writer.h"
#include "report/terminal.h"

enum { COLUMNS = 9, GAP = 2, FIELD_COLUMN = 15 };

static const char *const HEADINGS[COLUMNS] = {"GPU growth/s", "per launch", "GPU peak", "host growth/s", "host peak",
                                              "step",         "launches",   "GPU idle", "findings"};
static const char UNKNOWN[] = "-";

struct table_row {
    const char *cells[COLUMNS];
};

struct table {
    struct table_row *rows;
    bool is_shown[COLUMNS]; // some run has a figure for it
};

static const char *growth_cell(struct phrases *phrases, const char *plus_minus, double bytes, double error) {
    if (!isfinite(bytes)) return UNKNOWN;
    const char *text = phrase(phrases, "%s", bytes_text(fabs(bytes) < 0.5 ? 0 : bytes).text);
    return isfinite(error) ? phrase(phrases, "%s %s %s", text, plus_minus, bytes_text(error).text) : text;
}

static const char *cell(struct phrases *phrases, enum unit unit, double value) {
    return isfinite(value) ? phrase(phrases, "%s", unit_text(unit, value).text) : UNKNOWN;
}

static const char *findings_cell(struct phrases *phrases, const struct verdict *verdict) {
    const char *ids = "";
    for (size_t i = 0; i < verdict->findings.count; i++) {
        const struct finding *finding = verdict->findings.items[i];
        if (finding->severity != SEVERITY_NOTE && !text_has(ids, finding->id))
            ids = phrase_join(phrases, ids, ", ", finding->id);
    }
    return *ids ? ids : "none";
}

static struct table table_of(struct phrases *phrases, const char *plus_minus, const struct compared_run *runs,
                             size_t count) {
    struct table table = {.rows = arena_alloc(&phrases->arena, count, sizeof *table.rows)};
    for (size_t i = 0; i < count; i++) {
        const struct job_figures *figures = &runs[i].figures;
        table.rows[i] = (struct table_row){{
            growth_cell(phrases, plus_minus, figures->gpu.per_second, figures->gpu.per_second_error),
            growth_cell(phrases, plus_minus, figures->gpu.per_launch, figures->gpu.per_launch_error),
            cell(phrases, UNIT_BYTES, figures->gpu_peak),
            growth_cell(phrases, plus_minus, figures->host.per_second, figures->host.per_second_error),
            cell(phrases, UNIT_BYTES, figures->host_peak),
            cell(phrases, UNIT_MILLISECONDS,
                 main_pace(runs[i].verdict) ? 1000 * main_pace(runs[i].verdict)->step_seconds : NAN),
            cell(phrases, UNIT_RATE, figures->launch_rate),
            cell(phrases, UNIT_SHARE, figures->idle_share),
            findings_cell(phrases, runs[i].verdict),
        }};
        for (size_t column = 0; column < COLUMNS; column++)
            table.is_shown[column] |= table.rows[i].cells[column] != UNKNOWN;
    }
    return table;
}

static int larger(int one, int other) {
    return one > other ? one : other;
}

// `starts` holds where each column of this part of the table starts, and 0 for the others.
static void put_line(struct terminal *terminal, const char *ink, const char *name, const char *const *cells,
                     const int *starts) {
    terminal_put(terminal, INK_BOLD, name);
    for (size_t column = 0; column < COLUMNS; column++) {
        if (!starts[column]) continue;
        terminal_pad_to(terminal, starts[column]);
        terminal_put(terminal, ink, cells[column]);
    }
    terminal_end_line(terminal);
}

// Columns that do not fit the width go on in a second table.
static void put_table(struct terminal *terminal, const struct compared_run *runs, size_t count) {
    struct table table = table_of(&terminal->phrases, terminal->style.unicode ? "±" : "+-", runs, count);
    int name_width = printed_width("run");
    for (size_t i = 0; i < count; i++) name_width = larger(name_width, printed_width(runs[i].name));
    for (size_t column = 0; column < COLUMNS;) {
        int starts[COLUMNS] = {0};
        for (int end = name_width; column < COLUMNS; column++) {
            if (!table.is_shown[column]) continue;
            int width = printed_width(HEADINGS[column]);
            for (size_t i = 0; i < count; i++) width = larger(width, printed_width(table.rows[i].cells[column]));
            if (terminal->style.width && end > name_width && end + GAP + width > terminal->style.width) break;
            starts[column] = end + GAP;
            end += GAP + width;
        }
        put_line(terminal, INK_BOLD, "run", HEADINGS, starts);
        for (size_t i = 0; i < count; i++) put_line(terminal, INK_PLAIN, runs[i].name, table.rows[i].cells, starts);
        if (column < COLUMNS) terminal_end_line(terminal);
    }
}

static const char *holder_path(const struct change *change) {
    return change->finding && change->finding->kept_by.count ? change->finding->kept_by.items[0].path : "";
}

static const char *change_text(struct phrases *phrases, const struct change *change, const char *place,
                               const char *holder) {
    const char *text = phrase_join(phrases, phrase(phrases, "%s: %s", change->how, change->what), " at ", place);
    text = phrase_join(phrases, text, ", kept by ", holder);
    return change->peak_bytes > 0 ? phrase(phrases, "%s (peak %s)", text, bytes_text(change->peak_bytes).text) : text;
}

static const char *line_change_text(struct phrases *phrases, const struct line_change *change) {
    return phrase_time_share(phrases, change->line,
                             phrase(phrases, "from %s to %s",
                                    change->before > 0 ? duration_text(change->before).text : "next to nothing",
                                    change->after > 0 ? duration_text(change->after).text : "next to nothing"));
}

static const char *value_text(const char *value) {
    return !value ? "(absent)" : *value ? value : "(empty)";
}

static void put_difference(struct terminal *terminal, const struct compared_run *first,
                           const struct compared_run *run) {
    struct phrases *phrases = &terminal->phrases;
    const char *ink = run->outcome <= OUTCOME_FIXED ? INK_GREEN : run->outcome == OUTCOME_WORSE ? INK_RED : INK_YELLOW;
    terminal_end_line(terminal);
    terminal_wrap(terminal, INK_BOLD, GAP, phrase(phrases, "%s against %s:", run->name, first->name));
    terminal_wrap(terminal, ink, GAP, phrase(phrases, " %s", outcome_sentence(run->outcome)));
    terminal_end_line(terminal);
    for (size_t i = 0; i < run->reasons.count; i++)
        terminal_field(terminal, INK_BOLD, i ? "" : "why", FIELD_COLUMN, run->reasons.items[i]);
    terminal_field(terminal, INK_BOLD, "speed", FIELD_COLUMN, run->speed.sentence);
    for (size_t i = 0; i < run->speed.line_count; i++)
        terminal_field(terminal, INK_BOLD, "", FIELD_COLUMN, line_change_text(phrases, &run->speed.lines[i]));
    for (size_t i = 0; i < run->findings.count; i++)
        terminal_field(terminal, INK_BOLD, i ? "" : "findings", FIELD_COLUMN,
                       change_text(phrases, &run->findings.items[i], run->findings.items[i].place,
                                   holder_path(&run->findings.items[i])));
    for (size_t i = 0; i < run->sites.count; i++)
        terminal_field(terminal, INK_BOLD, i ? "" : "call sites", FIELD_COLUMN,
                       change_text(phrases, &run->sites.items[i], run->sites.items[i].place, ""));
    if (!run->settings.count) terminal_field(terminal, INK_BOLD, "environment", FIELD_COLUMN, "the same");
    for (size_t i = 0; i < run->settings.count; i++) {
        const struct setting_change *change = &run->settings.items[i];
        terminal_field(
            terminal, INK_BOLD, i ? "" : "environment", FIELD_COLUMN,
            phrase(phrases, "%s: %s -> %s", change->name, value_text(change->before), value_text(change->after)));
    }
}

void comparison_text(FILE *out, struct text_style style, const struct compared_run *runs, size_t count) {
    struct terminal terminal = {.style = style};
    put_table(&terminal, runs, count);
    for (size_t i = 1; i < count; i++) put_difference(&terminal, runs, &runs[i]);
    terminal_finish(&terminal, out);
}

static void put_markdown_row(FILE *out, const struct table *table, const char *name, const char *const *cells) {
    fprintf(out, "| %s |", name);
    for (size_t column = 0; column < COLUMNS; column++)
        if (table->is_shown[column]) fprintf(out, " %s |", cells ? cells[column] : "---");
    fputc('\n', out);
}

static void put_markdown_changes(FILE *out, struct markdown *markdown, const char *name, const struct change *changes,
                                 size_t count) {
    if (count) fprintf(out, "- **%s:**\n", name);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "  - %s\n",
                change_text(&markdown->phrases, &changes[i], markdown_code(markdown, changes[i].place),
                            markdown_code(markdown, holder_path(&changes[i]))));
}

static void put_markdown_difference(FILE *out, struct markdown *markdown, const struct compared_run *first,
                                    const struct compared_run *run) {
    fprintf(out, "\n### %s against %s: %s\n\n", markdown_code(markdown, run->name),
            markdown_code(markdown, first->name), outcome_sentence(run->outcome));
    for (size_t i = 0; i < run->reasons.count; i++)
        fprintf(out, "- %s\n", markdown_prose(markdown, run->reasons.items[i]));
    if (run->speed.sentence) fprintf(out, "- **Speed:** %s\n", run->speed.sentence);
    for (size_t i = 0; i < run->speed.line_count; i++)
        fprintf(out, "  - %s\n", markdown_prose(markdown, line_change_text(&markdown->phrases, &run->speed.lines[i])));
    put_markdown_changes(out, markdown, "Findings", run->findings.items, run->findings.count);
    put_markdown_changes(out, markdown, "Call sites", run->sites.items, run->sites.count);
    fprintf(out, "- **Environment:**%s\n", run->settings.count ? "" : " the same");
    for (size_t i = 0; i < run->settings.count; i++) {
        const struct setting_change *change = &run->settings.items[i];
        fprintf(out, "  - %s", markdown_prose(markdown, change->name));
        if (change->names_hosts)
            fputs(" differs\n", out);
        else
            fprintf(out, ": %s to %s\n", markdown_code(markdown, value_text(change->before)),
                    markdown_code(markdown, value_text(change->after)));
    }
}

void comparison_markdown(FILE *out, const struct private_names *hidden, const struct compared_run *runs, size_t count) {
    struct markdown markdown = {.hidden = hidden};
    struct table table = table_of(&markdown.phrases, "±", runs, count);
    put_markdown_row(out, &table, "run", HEADINGS);
    put_markdown_row(out, &table, "---", NULL);
    for (size_t i = 0; i < count; i++)
        put_markdown_row(out, &table, markdown_cell(&markdown, markdown_code(&markdown, runs[i].name)),
                         table.rows[i].cells);
    for (size_t i = 1; i < count; i++) put_markdown_difference(out, &markdown, runs, &runs[i]);
    phrases_free(&markdown.phrases);
}
