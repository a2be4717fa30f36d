// The call sites and the process tree.
#include <math.h>

#include "base/strings.h"
#include "base/units.h"
#include "report/figures/curve.h"
#include "report/figures/job.h"
#include "report/figures/sites.h"
#include "report/html/page.h"

enum {
    MOST_SITES = 15,
    MOST_PROCESSES = 300,
    DEEPEST_INDENT = 12,
    LONGEST_COMMAND = 300,
    SPARK_WIDTH = 48,
    SPARK_HEIGHT = 20
};

static const char *const SHAPE_NAMES[] = {[TREND_TOO_SHORT] = "too short to tell",
                                          [TREND_FLAT] = "steady",
                                          [TREND_LEVELLED] = "levelled off",
                                          [TREND_GROWING] = "rising"};

static struct figure or_blank(struct figure (*format)(double), double value) {
    return isnan(value) ? (struct figure){""} : format(value);
}

static void put_sparkline(struct page *page, const struct site_group *group) {
    struct axis axis = axis_even(&page->phrases.arena, 0, page->model->duration, SPARK_WIDTH + 1);
    double *values = curve_new(&page->phrases.arena, axis);
    curve_add(values, axis, &group->live, INFINITY, READ_MEAN);
    double high = fmax(curve_high(values, axis), 1);
    markup(page,
           "<svg class=\"spark %s\" viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\" aria-hidden=\"true\"><path "
           "d=\"M0 %d",
           group->is_blamed ? "blamed" : "owner0", SPARK_WIDTH, SPARK_HEIGHT, SPARK_HEIGHT);
    for (size_t i = 0; i < axis.count; i++)
        markup(page, " %zu %.1f", i, SPARK_HEIGHT * (1 - fmax(values[i], 0) / high));
    markup(page, "V%d\"/></svg>", SPARK_HEIGHT);
}

// The heap is sampled, so its sites have no true count of objects.
static void put_site(struct page *page, const struct site_group *group) {
    struct phrases *phrases = &page->phrases;
    const char *growth = SHAPE_NAMES[group->trend.shape];
    if (group->trend.shape == TREND_GROWING)
        growth = phrase(phrases, "+%s", (group->peak_bytes > 0 ? bytes_text : count_text)(group->trend.growth).text);
    markup(page, "<tr><td><code>%s</code><br><code class=\"quiet\">%s</code></td><td>%s</td><td>",
           group->where ? phrase_frame(phrases, group->where) : "no stack", phrase_source(phrases, group->where),
           group->memory == MEMORY_POOL ? "a framework's pool" : site_kind_plural(group->kind));
    put_sparkline(page, group);
    markup(page, "</td><td class=\"number %s\">%s</td><td class=\"number\">%s</td><td class=\"number\">%s</td></tr>\n",
           group->trend.shape == TREND_GROWING ? "strong" : "quiet", growth,
           or_blank(bytes_text, group->peak_bytes > 0 ? group->peak_bytes : NAN).text,
           or_blank(count_text, group->memory == MEMORY_HOST ? NAN : group->peak_count).text);
}

void put_sites(struct page *page) {
    site_groups groups = site_groups_of(page->model, page->verdict, ANY_DEVICE);
    if (!groups.count) return;
    site_groups_rank(&groups, page->model);
    markup(page, "<section id=\"sites\"><h2>Call sites by growth</h2><div class=\"card\"><table>\n"
                 "<tr><th>Place</th><th>Makes</th><th>Live, over the run</th><th class=\"number\">Growth</th>"
                 "<th class=\"number\">Peak</th><th class=\"number\">Objects</th></tr>\n");
    bool sees_into_pools = false;
    for (size_t i = 0; i < groups.count; i++) sees_into_pools |= groups.items[i].memory == MEMORY_IN_POOL;
    size_t shown = 0;
    for (size_t i = 0; i < groups.count && shown < MOST_SITES; i++) {
        // The line at which a pool happened to grow would only repeat, or contradict, the lines that fill it.
        if (groups.items[i].memory == MEMORY_POOL && sees_into_pools && !groups.items[i].is_blamed) continue;
        put_site(page, &groups.items[i]);
        shown++;
    }
    markup(page, "</table>");
    if (groups.count > shown) markup(page, "<p class=\"quiet\">The other sites are in <code>gpuwhy export</code>.</p>");
    markup(page, "</div></section>\n");
    site_groups_free(&groups);
}

static void put_process(struct page *page, const struct process *process, int depth) {
    const struct model *model = page->model;
    const struct row_process *row = &process->row;
    double gpu = NAN;
    for (size_t i = 0; i < model->devices.count; i++)
        gpu = add_known(
            gpu, series_high(process_gpu_bytes(model, process, model->devices.items[i].index), 0, model->duration));
    markup(page, "<tr><td style=\"padding-left:%dpx\">%s<code class=\"quiet command\">%s</code></td>", 20 * depth,
           row->name, phrase(&page->phrases, "%.*s", LONGEST_COMMAND, or_empty(row->command)));
    markup(page,
           "<td class=\"number\">%d</td><td class=\"number\">%s</td><td class=\"number\">%s</td><td "
           "class=\"number\">%s</td><td>%s</td></tr>\n",
           row->pid, seconds_text(process_end(model, process) - row->started).text, or_blank(bytes_text, gpu).text,
           or_blank(bytes_text, series_high(process_host_bytes(model, process), 0, model->duration)).text,
           row->in_job ? phrase_ending(&page->phrases, row) : "not part of the job");
}

// A parent has a lower id than its children; holding to that rules out a cycle in a damaged recording.
static int parent_of(const struct model *model, const struct process *process) {
    int parent = process->row.parent;
    return parent < process->row.id && model_process(model, parent) ? parent : 0;
}

static void put_children(struct page *page, int parent, int depth, size_t *shown) {
    const struct model *model = page->model;
    for (size_t i = 0; i < model->processes.count && *shown < MOST_PROCESSES; i++) {
        const struct process *process = model->processes.items[i];
        if (parent_of(model, process) != parent) continue;
        put_process(page, process, depth < DEEPEST_INDENT ? depth : DEEPEST_INDENT);
        ++*shown;
        put_children(page, process->row.id, depth + 1, shown);
    }
}

void put_processes(struct page *page) {
    size_t count = page->model->processes.count, shown = 0;
    if (!count) return;
    markup(page, "<section id=\"processes\"><h2>Processes</h2><div class=\"card\"><div class=\"scroll\"><table>\n"
                 "<tr><th>Process</th><th class=\"number\">Pid</th><th class=\"number\">Lived</th>"
                 "<th class=\"number\">GPU peak</th><th class=\"number\">Host peak</th><th>End</th></tr>\n");
    put_children(page, 0, 0, &shown);
    markup(page, "</table></div>");
    if (count > shown) markup(page, "<p class=\"quiet\">%zu more processes are not listed.</p>", count - shown);
    markup(page, "</div></section>\n");
}
