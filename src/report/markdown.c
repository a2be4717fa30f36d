#include "report/markdown.h"

#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "report/environment.h"
#include "report/markdown_writer.h"
#include "schema/names.h"

enum { MOST_FRAMES = 40 };

static void put_item(FILE *out, struct markdown *markdown, const char *name, const char *text) {
    if (*or_empty(text)) fprintf(out, "- **%s:** %s\n", name, markdown_prose(markdown, text));
}

static void put_items(FILE *out, struct markdown *markdown, const char *name, const text_list *list) {
    if (list->count == 1) put_item(out, markdown, name, list->items[0]);
    if (list->count < 2) return;
    fprintf(out, "- **%s:**\n", name);
    for (size_t i = 0; i < list->count; i++) fprintf(out, "  - %s\n", markdown_prose(markdown, list->items[i]));
}

static void put_location(FILE *out, struct markdown *markdown, const struct location *location) {
    struct phrases *phrases = &markdown->phrases;
    const char *text = location->where ? markdown_code(markdown, phrase_frame(phrases, location->where)) : "";
    text = phrase_join(phrases, text, ", ", markdown_prose(markdown, phrase_owner(phrases, location)));
    if (!*text) return;
    fprintf(out, "%s: %s\n\n", markdown_prose(markdown, location->label ? location->label : "Where"), text);
    const char *source = phrase_source(phrases, location->where);
    if (source) fprintf(out, "%s\n", markdown_block(markdown, &(text_list){&source, 1, 1}));
}

static void put_stack(FILE *out, struct markdown *markdown, const struct location *location) {
    if (location->depth < 2) return;
    text_list lines = {0};
    for (size_t i = 0; i < location->depth && i < MOST_FRAMES; i++)
        *LIST_PUSH(&lines) = phrase_frame(&markdown->phrases, &location->stack[i]);
    if (location->depth > MOST_FRAMES)
        *LIST_PUSH(&lines) = phrase(&markdown->phrases, "and %zu more", location->depth - MOST_FRAMES);
    fprintf(out, "<details><summary>Stack, innermost call first</summary>\n\n%s\n</details>\n\n",
            markdown_block(markdown, &lines));
    free(lines.items);
}

static void put_ledger(FILE *out, struct markdown *markdown, const struct ledger *ledger) {
    fprintf(out, "| %s | size |\n| --- | ---: |\n", phrase_ledger(&markdown->phrases, ledger));
    for (size_t i = 0; i < ledger->rows.count; i++) {
        const char *label = markdown_prose(markdown, phrase_ledger_row(&markdown->phrases, &ledger->rows.items[i]));
        fprintf(out, "| %s | %s |\n", markdown_cell(markdown, label), bytes_text(ledger->rows.items[i].bytes).text);
    }
    fputc('\n', out);
}

static void put_finding(FILE *out, struct markdown *markdown, const struct finding *finding) {
    fprintf(out, "### %s[%s]: %s\n\n", severity_name(finding->severity), finding->id,
            markdown_prose(markdown, finding->summary));
    put_location(out, markdown, &finding->location);
    for (size_t i = 0; i < finding->related.count; i++) put_location(out, markdown, &finding->related.items[i]);
    fprintf(out, "- **Cause:** `%s`\n", finding->cause);
    put_item(out, markdown, "Ranks", finding->ranks);
    put_item(out, markdown, "Through", phrase_library_frame(&markdown->phrases, finding));
    text_list holders = phrase_kept_by(&markdown->phrases, finding);
    text_list parts = finding->ledger ? phrase_parts(&markdown->phrases, &finding->ledger->parts) : (text_list){0};
    put_items(out, markdown, "Kept by", &holders);
    put_items(out, markdown, "Evidence", &finding->details);
    put_items(out, markdown, "By name", &parts);
    free(holders.items);
    free(parts.items);
    put_items(out, markdown, "Note", &finding->notes);
    put_item(out, markdown, "Fix", finding->fix);
    fputc('\n', out);
    if (finding->ledger) put_ledger(out, markdown, finding->ledger);
    put_stack(out, markdown, &finding->location);
}

static void put_summary(FILE *out, struct markdown *markdown, const struct model *model,
                        const struct verdict *verdict) {
    struct phrases *phrases = &markdown->phrases;
    text_list peaks = phrase_peaks(phrases, model, verdict), gaps = phrase_gaps(phrases, verdict);
    if (verdict->findings.count) fputs("### The run\n\n", out);
    text_list alerts = phrase_alerts(phrases, verdict, false), steps = phrase_steps(phrases, verdict);
    text_list excused = phrase_excused(phrases, verdict);
    put_items(out, markdown, "Alerts", &alerts);
    put_item(out, markdown, "Last seen", phrase_last_seen(phrases, verdict));
    put_items(out, markdown, "Steps", &steps);
    put_item(out, markdown, "Time", phrase_time(phrases, verdict));
    put_items(out, markdown, "Peak", &peaks);
    put_item(out, markdown, "Checked", phrase_list(phrases, &verdict->checked));
    put_items(out, markdown, "Harmless", &verdict->cleared);
    put_items(out, markdown, "Why not", &excused);
    put_items(out, markdown, "Not checked", &gaps);
    free(alerts.items);
    free(steps.items);
    free(excused.items);
    free(peaks.items);
    free(gaps.items);
}

static void put_environment(FILE *out, struct markdown *markdown, const struct model *model) {
    setting_list settings = environment_of(&markdown->phrases, model);
    fputs("\n<details><summary>Environment</summary>\n\n| name | value |\n| --- | --- |\n", out);
    for (size_t i = 0; i < settings.count; i++) {
        const struct setting *setting = &settings.items[i];
        if (!setting->names_hosts)
            fprintf(out, "| %s | %s |\n", markdown_cell(markdown, markdown_prose(markdown, setting->name)),
                    markdown_cell(markdown, markdown_code(markdown, setting->value)));
    }
    fputs("\n</details>\n", out);
    free(settings.items);
}

void report_markdown(FILE *out, const struct model *model, const struct verdict *verdict,
                     const struct private_names *hidden) {
    struct markdown markdown = {phrases_for(model), hidden};
    fprintf(out, "## gpuwhy: %s\n\n", phrase_tally(&markdown.phrases, model, verdict));
    if (model) {
        const char *command = markdown_code(&markdown, model_fact(model, 0, FACT_COMMAND));
        const char *label = markdown_code(&markdown, model_fact(model, 0, FACT_LABEL));
        const char *run = phrase_join(&markdown.phrases, command, ", labelled ", label);
        fprintf(out, "Run%s%s: %s.\n\n", *run ? " of " : "", run, phrase_outcome(&markdown.phrases, model));
    }
    for (size_t i = 0; i < verdict->findings.count; i++) put_finding(out, &markdown, verdict->findings.items[i]);
    put_summary(out, &markdown, model, verdict);
    if (model) put_environment(out, &markdown, model);
    phrases_free(&markdown.phrases);
}
