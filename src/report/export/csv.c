// Every sample, a row each.
#include <math.h>
#include <string.h>

#include "base/printable.h"
#include "report/export/export.h"
#include "report/phrases.h"
#include "schema/names.h"

// A spreadsheet would run text that starts like a formula; an apostrophe keeps it text.
static void add_text(struct buffer *row, const char *text) {
    struct buffer printable = {0};
    printable_add(&printable, text);
    const char *at = buffer_text(&printable);
    char first = at[strspn(at, " ")];
    buffer_add_text(row, first && strchr("=+-@", first) ? ",\"'" : ",\"");
    for (; *at; at++) buffer_add(row, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    buffer_add_text(row, "\"");
    buffer_free(&printable);
}

static void add_number(struct buffer *row, bool is_known, int number) {
    buffer_add_text(row, ",");
    if (is_known) buffer_printf(row, "%d", number);
}

static void put_series(FILE *out, const struct model *model, const struct series *series) {
    if (!series) return;
    const struct site *site = model_site(model, series->key.site);
    const struct process *process = model_process(model, site ? site->row.process : series->key.process);
    const struct frame *where = site ? stack_where(model_stack(model, site->row.stack)) : NULL;
    int device = site ? site->row.device : series->key.device;
    struct phrases phrases = phrases_for(model);
    struct buffer labels = {0};
    add_text(&labels, series->key.metric);
    add_number(&labels, process, process ? process->row.pid : 0);
    add_text(&labels, process ? process->row.name : NULL);
    add_number(&labels, device >= 0, device);
    add_number(&labels, site, series->key.site);
    add_text(&labels, site ? site_kind_name(site->row.kind) : NULL);
    add_text(&labels, where ? phrase_frame(&phrases, where) : NULL);
    double started = model_fact_number(model, 0, FACT_STARTED);
    for (size_t i = 0; i < series->points.count; i++) {
        const struct point *point = &series->points.items[i];
        fprintf(out, "%.3f,", point->time);
        if (isfinite(started)) fprintf(out, "%.3f", started + point->time);
        fprintf(out, "%s,%.15g,%.15g,%.15g\n", buffer_text(&labels), point->value, point->low, point->high);
    }
    buffer_free(&labels);
    phrases_free(&phrases);
}

void export_csv(FILE *out, const struct model *model) {
    fputs("time,unix_time,metric,pid,process,device,site,kind,place,value,low,high\n", out);
    for (size_t i = 0; i < model->series.count; i++) put_series(out, model, model->series.items[i]);
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        for (size_t j = 0; j < process->series.count; j++) put_series(out, model, process->series.items[j]);
        for (size_t j = 0; j < process->sites.count; j++) {
            put_series(out, model, process->sites.items[j]->bytes);
            put_series(out, model, process->sites.items[j]->count);
            put_series(out, model, process->sites.items[j]->created);
        }
    }
}
