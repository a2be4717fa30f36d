// The verdict at the top of the page, and each finding in full.
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "report/figures/sites.h"
#include "report/html/page.h"

enum { MOST_FRAMES = 64, FRAMES_UNFOLDED = 8, HEADLINE_DETAILS = 3 };

static const struct {
    const char *group, *tone;
} LEDGER_TONES[] = {
    {"cache", "cache"},           {"driver", "driver"},        {"free", "free"},
    {"other-process", "foreign"}, {"unattributed", "unknown"},
};

static void put_field(struct page *page, const char *name, const char *const *texts, size_t count) {
    if (!count || !*or_empty(texts[0])) return;
    markup(page, "<dt>%s</dt><dd>", name);
    for (size_t i = 0; i < count; i++) {
        markup(page, "<p>");
        markup_prose(page, texts[i]);
        markup(page, "</p>");
    }
    markup(page, "</dd>\n");
}

static void put_and_free(struct page *page, const char *name, text_list list) {
    put_field(page, name, list.items, list.count);
    free(list.items);
}

static void put_holders(struct page *page, const struct finding *finding) {
    const char *through = phrase_library_frame(&page->phrases, finding);
    put_field(page, "Through", &through, 1);
    put_and_free(page, "Kept by", phrase_kept_by(&page->phrases, finding));
}

static void put_headline(struct page *page, const struct finding *finding) {
    markup(page, "<h3><span class=\"badge\">%s[%s]</span> ", severity_name(finding->severity), finding->id);
    markup_prose(page, finding->summary);
    markup(page, "</h3>\n");
}

static void put_location(struct page *page, const struct location *location) {
    struct phrases *phrases = &page->phrases;
    const char *owner = phrase_owner(phrases, location), *source = phrase_source(phrases, location->where);
    if (!location->where && !*owner) return;
    markup(page, "<div class=\"place\"><p>");
    if (location->label) markup(page, "%s: ", location->label);
    if (location->where) markup(page, "<code>%s</code> ", phrase_frame(phrases, location->where));
    markup(page, "<span class=\"quiet\">%s</span></p>", owner);
    if (location->where && source) markup(page, "<pre><i>%d</i>%s</pre>", location->where->line, source);
    markup(page, "</div>\n");
}

static void put_stack(struct page *page, const struct location *location) {
    if (location->depth < 2) return;
    markup(page, "<details%s><summary>Stack, innermost call first</summary><ol class=\"stack\">\n",
           location->depth <= FRAMES_UNFOLDED ? " open" : "");
    for (size_t i = 0; i < location->depth && i < MOST_FRAMES; i++) {
        const struct frame *frame = &location->stack[i];
        const char *source = phrase_source(&page->phrases, frame);
        markup(page, "<li class=\"%s\">%s",
               frame == location->where ? "here"
               : frame->is_user         ? "own"
                                        : "quiet",
               phrase_frame(&page->phrases, frame));
        if (source) markup(page, "<span>%s</span>", source);
        markup(page, "</li>\n");
    }
    if (location->depth > MOST_FRAMES)
        markup(page, "<li class=\"quiet\">and %zu more</li>", location->depth - MOST_FRAMES);
    markup(page, "</ol></details>\n");
}

static const char *row_tone(struct page *page, const struct ledger_row *row, const struct frame *blamed,
                            size_t *owners) {
    if (blamed && row->where && row->where->line == blamed->line && is_same_code(row->where, blamed)) return "blamed";
    for (size_t i = 0; i < COUNT_OF(LEDGER_TONES); i++)
        if (text_is(row->group, LEDGER_TONES[i].group)) return LEDGER_TONES[i].tone;
    return markup_tone(page, "owner", owners);
}

void put_ledger(struct page *page, const struct ledger *ledger, const struct frame *blamed) {
    double total = 0;
    for (size_t i = 0; i < ledger->rows.count; i++) total += fmax(ledger->rows.items[i].bytes, 0);
    if (!(total > 0)) return;
    markup(page, "<figure class=\"ledger\"><figcaption>%s</figcaption><div class=\"bar\">",
           phrase_ledger(&page->phrases, ledger));
    for (size_t i = 0, owners = 0; i < ledger->rows.count; i++) {
        const struct ledger_row *row = &ledger->rows.items[i];
        markup(page, "<i class=\"%s\" style=\"width:%.2f%%\" title=\"%s: %s\"></i>",
               row_tone(page, row, blamed, &owners), fmax(row->bytes, 0) / total * 100,
               phrase_ledger_row(&page->phrases, row), bytes_text(row->bytes).text);
    }
    markup(page, "</div><table>\n");
    for (size_t i = 0, owners = 0; i < ledger->rows.count; i++) {
        const struct ledger_row *row = &ledger->rows.items[i];
        markup(page, "<tr><td><i class=\"swatch %s\"></i>", row_tone(page, row, blamed, &owners));
        markup_prose(page, phrase_ledger_row(&page->phrases, row));
        markup(page,
               "</td><td><code class=\"quiet\">%s</code></td><td class=\"number\">%s</td><td class=\"number "
               "quiet\">%.1f%%</td></tr>\n",
               phrase_source(&page->phrases, row->where), bytes_text(row->bytes).text,
               fmax(row->bytes, 0) / total * 100);
    }
    markup(page, "</table><dl>");
    put_and_free(page, "By name", phrase_parts(&page->phrases, &ledger->parts));
    markup(page, "</dl></figure>\n");
}

static void put_judging(struct page *page) {
    const char *last_seen = phrase_last_seen(&page->phrases, page->verdict);
    put_field(page, "Last seen", &last_seen, 1);
    put_and_free(page, "Alerts", phrase_alerts(&page->phrases, page->verdict, false));
    put_and_free(page, "Steps", phrase_steps(&page->phrases, page->verdict));
    const char *time = phrase_time(&page->phrases, page->verdict);
    put_field(page, "Time", &time, 1);
    put_field(page, "Harmless", page->verdict->cleared.items, page->verdict->cleared.count);
    put_and_free(page, "Why not", phrase_excused(&page->phrases, page->verdict));
}

static void put_all_clear(struct page *page) {
    const char *checked = phrase_list(&page->phrases, &page->verdict->checked), *gaps = "";
    for (size_t i = 0; i < page->verdict->not_checked.count; i++)
        gaps = phrase_join(&page->phrases, gaps, "; ", page->verdict->not_checked.items[i].what);
    bool failed = job_failed(page->model);
    char *tally = arena_strdup(&page->phrases.arena, phrase_tally(&page->phrases, page->model, page->verdict));
    *tally = (char)toupper((unsigned char)*tally);
    markup(page, "<article class=\"card finding %s\"><h3>%s</h3><dl>\n", failed ? "unexplained" : "clear",
           failed ? "The job failed for a reason that gpuwhy does not look for" : tally);
    put_field(page, "Checked", &checked, 1);
    put_field(page, "Not checked", &gaps, 1);
    put_and_free(page, "Peak", phrase_peaks(&page->phrases, page->model, page->verdict));
    put_judging(page);
    markup(page, "</dl></article>\n");
}

void put_verdict(struct page *page) {
    markup(page, "<section id=\"verdict\">\n");
    if (!verdict_alarm(page->verdict, NULL)) put_all_clear(page);
    for (size_t i = 0; i < page->verdict->findings.count; i++) {
        const struct finding *finding = page->verdict->findings.items[i];
        if (finding->severity == SEVERITY_NOTE) continue;
        const char *ranks = phrase_ranks(&page->phrases, finding);
        markup(page, "<article class=\"card finding %s\"><a class=\"more\" href=\"#finding-%zu\">details</a>",
               severity_name(finding->severity), i);
        put_headline(page, finding);
        put_location(page, &finding->location);
        markup(page, "<dl>");
        put_field(page, "Seen in", &ranks, 1);
        put_holders(page, finding);
        put_field(page, "Evidence", finding->details.items,
                  finding->details.count < HEADLINE_DETAILS ? finding->details.count : HEADLINE_DETAILS);
        put_field(page, "Fix", &finding->fix, 1);
        markup(page, "</dl></article>\n");
    }
    markup(page, "</section>\n");
}

static void put_finding(struct page *page, const struct finding *finding, size_t position) {
    const char *ranks = phrase_ranks(&page->phrases, finding);
    markup(page, "<article class=\"card finding %s\" id=\"finding-%zu\">", severity_name(finding->severity), position);
    put_headline(page, finding);
    put_location(page, &finding->location);
    put_stack(page, &finding->location);
    for (size_t i = 0; i < finding->related.count; i++) {
        put_location(page, &finding->related.items[i]);
        put_stack(page, &finding->related.items[i]);
    }
    markup(page, "<dl>");
    put_field(page, "Seen in", &ranks, 1);
    put_holders(page, finding);
    put_field(page, "Evidence", finding->details.items, finding->details.count);
    put_field(page, "Note", finding->notes.items, finding->notes.count);
    put_field(page, "Fix", &finding->fix, 1);
    markup(page, "<dt>More</dt><dd><code>gpuwhy explain %s/%s</code></dd></dl>\n", finding->id, finding->cause);
    if (finding->ledger) put_ledger(page, finding->ledger, finding->fit.metric ? finding->location.where : NULL);
    markup(page, "</article>\n");
}

void put_findings(struct page *page) {
    const struct verdict *verdict = page->verdict;
    if (!verdict->findings.count) return;
    markup(page, "<section id=\"findings\"><h2>Findings</h2>\n");
    for (size_t i = 0; i < verdict->findings.count; i++) put_finding(page, verdict->findings.items[i], i);
    if (verdict_alarm(verdict, NULL) && (verdict->checked.count || verdict->cleared.count)) {
        const char *checked = phrase_list(&page->phrases, &verdict->checked);
        markup(page, "<div class=\"card\"><dl>");
        put_field(page, "Checked", &checked, 1);
        put_judging(page);
        markup(page, "</dl></div>");
    }
    markup(page, "</section>\n");
}
