#include "report/html/html.h"

#include <stdlib.h>
#include <time.h>

#include "base/version.h"
#include "report/assets.h"
#include "report/environment.h"
#include "report/html/page.h"
#include "schema/names.h"

static const char *run_fact(const struct page *page, const char *key) {
    return page->model ? model_fact(page->model, 0, key) : NULL;
}

static void put_head(struct page *page) {
    const char *label = run_fact(page, FACT_LABEL);
    markup(page,
           "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
           "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; "
           "script-src 'unsafe-inline'; img-src data:\">\n"
           "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
           "<link rel=\"icon\" href=\"data:,\">\n<title>%s</title>\n",
           phrase_join(&page->phrases, "gpuwhy", ": ", label && *label ? label : run_fact(page, FACT_COMMAND)));
    fprintf(page->out, "<style>\n%s</style></head>\n", asset_text("report.css"));
}

static const char *start_date(struct page *page) {
    double started = model_fact_number(page->model, 0, FACT_STARTED);
    if (!(started > 0 && started < 1e11)) return NULL;
    time_t seconds = (time_t)started;
    struct tm date;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%d %H:%M UTC", gmtime_r(&seconds, &date));
    return phrase(&page->phrases, "%s", text);
}

static void put_header(struct page *page) {
    const struct model *model = page->model;
    markup(page, "<header><h1><b>gpuwhy</b> %s</h1>\n", phrase_tally(&page->phrases, page->model, page->verdict));
    if (model) {
        const char *parts[] = {run_fact(page, FACT_LABEL), phrase_outcome(&page->phrases, model),
                               model->devices.count ? model->devices.items[0].name : NULL, start_date(page)};
        markup(page, "<p class=\"run\"><code>%s</code>", run_fact(page, FACT_COMMAND));
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            if (*or_empty(parts[i])) markup(page, " <span>%s</span>", parts[i]);
        markup(page, "</p>");
    }
    markup(page, "</header>\n");
}

static void put_peaks(struct page *page) {
    if (!page->verdict->peaks.count) return;
    markup(page, "<section id=\"peaks\"><h2>Memory at its peak</h2><div class=\"card\">\n");
    for (size_t i = 0; i < page->verdict->peaks.count; i++) put_ledger(page, page->verdict->peaks.items[i], NULL);
    markup(page, "</div></section>\n");
}

static void put_gaps(struct page *page) {
    markup(page, "<section id=\"not-checked\"><h2>Not checked</h2><div class=\"card\">\n");
    if (!page->verdict->not_checked.count) markup(page, "<p class=\"quiet\">Every check could be made.</p>");
    for (size_t i = 0; i < page->verdict->not_checked.count; i++) {
        markup(page, "<p><b>%s:</b> ", page->verdict->not_checked.items[i].what);
        markup_prose(page, page->verdict->not_checked.items[i].why);
        markup(page, "</p>\n");
    }
    markup(page, "</div></section>\n");
}

static void put_environment(struct page *page) {
    setting_list settings = environment_of(&page->phrases, page->model);
    markup(page, "<section id=\"environment\"><h2>Environment</h2><div class=\"card\"><dl class=\"settings\">\n");
    for (size_t i = 0; i < settings.count; i++)
        markup(page, "<dt>%s</dt><dd><code>%s</code></dd>\n", settings.items[i].name, settings.items[i].value);
    markup(page, "</dl></div></section>\n");
    free(settings.items);
}

void report_html(FILE *out, const struct model *model, const struct verdict *verdict) {
    struct page page = {out, model, verdict, phrases_for(model)};
    put_head(&page);
    markup(&page, "<body><main>\n");
    put_header(&page);
    put_verdict(&page);
    if (model) put_timeline(&page);
    put_findings(&page);
    if (model) put_flame_graph(&page);
    put_peaks(&page);
    if (model) put_sites(&page);
    if (model) put_processes(&page);
    put_gaps(&page);
    if (model) put_environment(&page);
    markup(&page, "<footer>gpuwhy " GPUWHY_VERSION "</footer></main>\n");
    fprintf(out, "<script>\n%s</script></body></html>\n", asset_text("report.js"));
    phrases_free(&page.phrases);
}
