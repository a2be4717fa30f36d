#include "report/text.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/strings.h"
#include "base/units.h"
#include "report/terminal.h"
#include "report/text_chart.h"

enum { FINDING_COLUMN = 12, SUMMARY_COLUMN = 15, MOST_CALLERS = 3 };

static void put_list(struct terminal *terminal, const char *name, int column, const text_list *list) {
    for (size_t i = 0; i < list->count; i++) terminal_field(terminal, INK_BOLD, i ? "" : name, column, list->items[i]);
}

static void put_and_free(struct terminal *terminal, const char *name, int column, text_list list) {
    put_list(terminal, name, column, &list);
    free(list.items);
}

static void put_location(struct terminal *terminal, const struct location *location) {
    struct phrases *phrases = &terminal->phrases;
    const char *text = phrase_owner(phrases, location);
    if (location->where)
        text = phrase_join(phrases, phrase_frame(phrases, location->where), " ",
                           *text ? phrase(phrases, "(%s)", text) : "");
    text = phrase_join(phrases, location->label, ": ", text);
    if (!*text) return;
    terminal_put(terminal, INK_BLUE, "  --> ");
    terminal_wrap(terminal, INK_PLAIN, terminal->column, text);
    terminal_end_line(terminal);
    const char *source = phrase_source(phrases, location->where);
    if (!location->where || !source) return;
    terminal_put(terminal, INK_BLUE, phrase(phrases, " %4d | ", location->where->line));
    terminal_clip(terminal, INK_BOLD, source);
    terminal_end_line(terminal);
}

// The user's own callers, or any callers where none of the code is the user's.
static void put_callers(struct terminal *terminal, const struct location *location) {
    int shown = 0;
    bool is_outside = false;
    for (size_t i = 0; i < location->depth && shown < MOST_CALLERS; i++) {
        const struct frame *frame = &location->stack[i];
        if (is_outside && (location->where->is_user ? frame->is_user && frame->file : frame->function != NULL))
            terminal_field(terminal, INK_BOLD, shown++ ? "" : "from", FINDING_COLUMN,
                           phrase_frame(&terminal->phrases, frame));
        is_outside |= frame == location->where;
    }
}

static void put_ledger(struct terminal *terminal, const struct ledger *ledger) {
    struct phrases *phrases = &terminal->phrases;
    bool is_roomy = !terminal->style.width || terminal->style.width >= 72;
    terminal_field(terminal, INK_BOLD, "ledger", FINDING_COLUMN, phrase_ledger(phrases, ledger));
    for (size_t i = 0; i < ledger->rows.count; i++) {
        const struct ledger_row *row = &ledger->rows.items[i];
        terminal_pad_to(terminal, is_roomy ? FINDING_COLUMN : MARGIN);
        terminal_put(terminal, INK_PLAIN, phrase(phrases, "%9s ", bytes_text(row->bytes).text));
        if (is_roomy)
            terminal_bar(terminal, text_is(row->group, "free") ? INK_FAINT : INK_CYAN,
                         row->bytes / ledger->total_bytes);
        terminal_wrap(terminal, INK_PLAIN, terminal->column, phrase_ledger_row(phrases, row));
        terminal_end_line(terminal);
    }
    put_and_free(terminal, "by name", FINDING_COLUMN, phrase_parts(phrases, &ledger->parts));
}

// Without a model there is no chart.
static void put_finding(struct terminal *terminal, const struct model *model, const struct finding *finding) {
    struct phrases *phrases = &terminal->phrases;
    bool is_alarm = finding->severity != SEVERITY_NOTE;
    terminal_alarm(terminal, finding);
    terminal_put(terminal, INK_BOLD, ": ");
    terminal_wrap(terminal, INK_BOLD, MARGIN, finding->summary);
    terminal_end_line(terminal);
    put_location(terminal, &finding->location);
    bool is_brief = finding_is(finding, TRAIT_JUST_PRINTED) && !finding->ranks;
    if (is_alarm && !is_brief) put_callers(terminal, &finding->location);
    terminal_field(terminal, INK_BOLD, "through", FINDING_COLUMN, phrase_library_frame(phrases, finding));
    for (size_t i = 0; i < finding->related.count; i++) put_location(terminal, &finding->related.items[i]);
    terminal_field(terminal, INK_BOLD, "seen in", FINDING_COLUMN, phrase_ranks(phrases, finding));
    put_and_free(terminal, "kept by", FINDING_COLUMN, phrase_kept_by(phrases, finding));
    put_list(terminal, "evidence", FINDING_COLUMN, &finding->details);
    if (model && is_alarm) terminal_chart(terminal, FINDING_COLUMN, model, finding);
    if (finding->ledger && is_alarm) put_ledger(terminal, finding->ledger);
    for (size_t i = 0; i < finding->notes.count; i++)
        terminal_field(terminal, INK_BOLD, "note", FINDING_COLUMN, finding->notes.items[i]);
    terminal_field(terminal, INK_GREEN, "fix", FINDING_COLUMN, finding->fix);
    if (is_alarm && !is_brief)
        terminal_field(terminal, INK_BOLD, "more", FINDING_COLUMN,
                       phrase(phrases, "gpuwhy explain %s/%s", finding->id, finding->cause));
}

static void put_summary(struct terminal *terminal, const struct model *model, const struct verdict *verdict) {
    struct phrases *phrases = &terminal->phrases;
    const struct finding *worst = verdict_alarm(verdict, NULL);
    const char *calm = job_failed(model) ? INK_BOLD : INK_GREEN;
    terminal_put(terminal, INK_BOLD, "gpuwhy: ");
    terminal_wrap(terminal, worst ? severity_ink(worst->severity) : calm, MARGIN,
                  phrase_tally(phrases, model, verdict));
    if (model) terminal_wrap(terminal, INK_PLAIN, MARGIN, phrase(phrases, "; %s", phrase_outcome(phrases, model)));
    terminal_end_line(terminal);
    terminal_field(terminal, INK_BOLD, "last seen", SUMMARY_COLUMN, phrase_last_seen(phrases, verdict));
    put_and_free(terminal, "alerts", SUMMARY_COLUMN, phrase_alerts(phrases, verdict, false));
    put_and_free(terminal, "steps", SUMMARY_COLUMN, phrase_steps(phrases, verdict));
    terminal_field(terminal, INK_BOLD, "time", SUMMARY_COLUMN, phrase_time(phrases, verdict));
    put_and_free(terminal, "peak", SUMMARY_COLUMN, phrase_peaks(phrases, model, verdict));
    terminal_field(terminal, INK_BOLD, "checked", SUMMARY_COLUMN, phrase_list(phrases, &verdict->checked));
    put_list(terminal, "harmless", SUMMARY_COLUMN, &verdict->cleared);
    put_and_free(terminal, "why not", SUMMARY_COLUMN, phrase_excused(phrases, verdict));
    put_and_free(terminal, "not checked", SUMMARY_COLUMN, phrase_gaps(phrases, verdict));
}

void report_text(FILE *out, struct text_style style, const struct model *model, const struct verdict *verdict) {
    struct terminal terminal = {.style = style, .phrases = phrases_for(model)};
    for (size_t i = 0; i < verdict->findings.count; i++) {
        put_finding(&terminal, model, verdict->findings.items[i]);
        terminal_end_line(&terminal);
    }
    put_summary(&terminal, model, verdict);
    terminal_finish(&terminal, out);
}

void report_text_in_full(FILE *out, struct text_style style, const struct model *model, const struct finding *finding) {
    struct terminal terminal = {.style = style, .phrases = phrases_for(model)};
    put_finding(&terminal, model, finding);
    terminal_finish(&terminal, out);
}

void report_text_finding(FILE *out, struct text_style style, const struct finding *finding) {
    char directory[PATH_MAX];
    struct terminal terminal = {.style = style, .phrases.directory = getcwd(directory, sizeof directory)};
    put_finding(&terminal, NULL, finding);
    terminal_finish(&terminal, out);
}

void report_text_withdrawals(FILE *out, struct text_style style, const struct verdict *verdict) {
    struct terminal terminal = {.style = style};
    put_and_free(&terminal, "alerts", SUMMARY_COLUMN, phrase_alerts(&terminal.phrases, verdict, true));
    terminal_finish(&terminal, out);
}
