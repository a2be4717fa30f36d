// Which panels the timeline has, and what is marked across them.
#include <math.h>

#include "base/strings.h"
#include "report/figures/job.h"
#include "report/html/plot.h"
#include "schema/names.h"

enum { INTERVALS = 600, MOST_GPUS = 8, MOST_TALL_GPUS = 2, MOST_GROWTH_PANELS = 3, MOST_MARKS = 40, LABEL_ROWS = 2 };

struct marks {
    double duration;
    int count, labelled;
};

static void put_mark(struct page *page, struct marks *marks, const char *tone, double from, double to,
                     const char *label, const char *title) {
    if (!(from <= to) || marks->count++ >= MOST_MARKS) return;
    from = fmin(fmax(from, 0), marks->duration);
    to = fmin(fmax(to, 0), marks->duration);
    double left = from / marks->duration * 100;
    markup(page,
           "<div class=\"mark %s\" data-from=\"%g\" data-to=\"%g\" style=\"left:%.2f%%;width:%.2f%%\" title=\"%s\">",
           tone, from, to, left, (to - from) / marks->duration * 100, title);
    if (label && marks->labelled < LABEL_ROWS)
        markup(page, "<b class=\"%s\">%s</b>", marks->labelled++ ? "lower" : "upper", label);
    markup(page, "</div>\n");
}

static void put_finding_marks(struct page *page, struct marks *marks) {
    for (size_t i = 0; i < page->verdict->findings.count; i++) {
        const struct finding *finding = page->verdict->findings.items[i];
        // Growth has its own panel. Where it ended in a failure, that moment is marked.
        bool only_end = finding->fit.metric != NULL;
        if (finding->severity == SEVERITY_NOTE || (only_end && finding->severity != SEVERITY_ERROR)) continue;
        double to = only_end && finding->ledger ? finding->ledger->time : finding->to;
        put_mark(page, marks, severity_name(finding->severity), only_end ? to : finding->from, to, finding->id,
                 finding->summary);
    }
}

static void put_event_marks(struct page *page, struct marks *marks) {
    const struct model *model = page->model;
    for (size_t i = 0; i < model->events.count; i++) {
        const struct row_event *event = model->events.items[i];
        const char *title =
            text_is(event->kind, EVENT_POOL_OOM)
                ? phrase(&page->phrases, "a request for %s failed", bytes_text((double)event->bytes).text)
            : text_is(event->kind, EVENT_SIGNAL) ? phrase(&page->phrases, "signal %lld", (long long)event->code)
                                                 : NULL;
        if (title) put_mark(page, marks, "event", event->time, event->time, NULL, title);
    }
}

static bool is_in_finding(const struct verdict *verdict, int device) {
    for (size_t i = 0; i < verdict->findings.count; i++)
        if (verdict->findings.items[i]->location.device == device) return true;
    return false;
}

// Gives the number left out.
static size_t put_gpus(struct page *page, const struct charting *charting) {
    const struct model *model = page->model;
    int devices[MOST_GPUS];
    size_t count = 0;
    for (int pass = 0; pass < 2; pass++) { // those with findings first
        for (size_t i = 0; i < model->devices.count; i++) {
            int device = model->devices.items[i].index;
            if (is_in_finding(page->verdict, device) ? pass : !pass || !job_uses_device(model, device)) continue;
            if (count < MOST_GPUS) devices[count] = device;
            count++;
        }
    }
    for (size_t i = 0; i < count && i < MOST_GPUS; i++) {
        struct panel panel = panel_gpu_memory(charting, devices[i]);
        put_panel(page, charting, &panel, count <= MOST_TALL_GPUS || is_in_finding(page->verdict, devices[i]));
    }
    return count > MOST_GPUS ? count - MOST_GPUS : 0;
}

static void put_growth(struct page *page, const struct charting *charting) {
    const char *last_name = NULL; // a leak and the failure that it led to show the same thing
    for (size_t i = 0, count = 0; i < page->verdict->findings.count && count < MOST_GROWTH_PANELS; i++) {
        struct panel panel = panel_growth(charting, page->verdict->findings.items[i]);
        if (!panel.layer_count || text_is(panel.layers[0].name, last_name)) continue;
        put_panel(page, charting, &panel, false);
        last_name = panel.layers[0].name;
        count++;
    }
}

void put_timeline(struct page *page) {
    struct charting charting = {page->model, page->verdict, &page->phrases,
                                axis_finer_at_end(&page->phrases.arena, page->model->duration, INTERVALS)};
    struct axis axis = charting.axis;
    struct panel host = panel_host_memory(&charting);
    struct panel activity[] = {panel_utilization(&charting), panel_launch_rate(&charting), panel_cpu(&charting)};
    double unit = axis.edges[axis.count] < 100 ? 1e-5 : 0.01;
    markup(page,
           "<section id=\"timeline\"><h2>Timeline</h2><div class=\"card\"><div class=\"chart\" data-unit=\"%g\" "
           "data-values=\"",
           unit);
    put_differences(page, axis.edges, axis.count + 1, unit);
    markup(page, "\"><p class=\"hint\"><span></span><output>highest</output></p>\n");
    size_t left_out = put_gpus(page, &charting);
    bool has_gpu = job_gpu_peak(page->model) > 0;
    if (has_gpu) put_growth(page, &charting);
    put_panel(page, &charting, &host, !activity[1].layer_count || verdict_has(page->verdict, TRAIT_HOST));
    if (!has_gpu) put_growth(page, &charting);
    struct panel steps = panel_step_time(&charting);
    put_panel(page, &charting, &steps, false);
    for (size_t i = 0; i < COUNT_OF(activity); i++) put_panel(page, &charting, &activity[i], false);
    put_time_axis(page, axis);
    struct marks marks = {.duration = axis.edges[axis.count]};
    markup(page, "<div class=\"marks\">");
    put_finding_marks(page, &marks);
    put_event_marks(page, &marks);
    markup(page, "</div></div>");
    if (left_out) markup(page, "<p class=\"quiet\">%zu more GPUs are not drawn.</p>", left_out);
    if (!host.layer_count && !activity[0].layer_count)
        markup(page, "<p class=\"quiet\">The run was too short to sample.</p>");
    markup(page, "</div></section>\n");
}
