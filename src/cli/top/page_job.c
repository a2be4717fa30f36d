// One job's part of the overview.
#include <stdlib.h>

#include "base/printable.h"
#include "base/strings.h"
#include "base/units.h"
#include "cli/top/drawing.h"
#include "report/figures/job.h"
#include "report/text_chart.h"
#include "schema/names.h"
#include "schema/names_threads.h"

enum { NAME_WIDTH = 5, FIGURE_WIDTH = 9, TEXT_COLUMN = MARGIN + NAME_WIDTH + 1, MOST_FINDINGS = 8 };
static const double RATE_SECONDS = 10, STALE_SECONDS = 15, LEAST_CHANGE = 0.001;

// Wrapped text takes lines that page_end_line does not count.
static void wrap(const struct drawing *drawing, const char *ink, int indent, const char *text) {
    size_t before = drawing->terminal->text.length;
    terminal_wrap(drawing->terminal, ink, indent, text);
    for (const char *at = buffer_text(&drawing->terminal->text) + before; *at; at++)
        drawing->page->lines += *at == '\n';
}

static void put_wrapped(const struct drawing *drawing, const char *ink, int indent, const char *text) {
    wrap(drawing, ink, indent, text);
    page_end_line(drawing->page);
}

// NULL unless the recording breaks off, so that all else on view is of the past.
static const char *lapse_text(const struct drawing *drawing) {
    const struct model *model = drawing->model;
    struct figure length = seconds_text(floor(model->duration));
    double silence = clock_wall() - model_fact_number(model, 0, FACT_STARTED) - model->duration;
    if (job_is_over(drawing->job)) return NULL;
    if (*drawing->job->error.text) return phrase(drawing->phrases, "not read beyond %s", length.text);
    if (drawing->job->gone_since) return phrase(drawing->phrases, "gpuwhy was killed after %s", length.text);
    if (!(silence > STALE_SECONDS)) return NULL;
    return phrase(drawing->phrases, "not written for %s, after %s", seconds_text(floor(silence)).text, length.text);
}

static void put_heading(const struct drawing *drawing) {
    const struct model *model = drawing->model;
    const struct digest *digest = &drawing->job->digest;
    struct phrases *phrases = drawing->phrases;
    const struct finding *worst = verdict_alarm(&digest->verdict, NULL);
    const char *label = model_fact(model, 0, FACT_LABEL), *lapse = lapse_text(drawing);
    const char *tally = phrase_tally(phrases, model, &digest->verdict), *state = "";
    const char *ink = job_failed(model) || digest->verdict.findings.count ? INK_BOLD : INK_GREEN;
    double age = model->duration - digest->time;
    double quiet = series_last(model_series(model, METRIC_QUIET_SECONDS, 0, NO_DEVICE));
    if (age > STALE_SECONDS) tally = phrase(phrases, "%s as of %s ago", tally, seconds_text(floor(age)).text);
    if (job_is_over(drawing->job)) {
        state = phrase(phrases, "; %s", phrase_outcome(phrases, model));
    } else if (lapse) {
        ink = INK_YELLOW;
        tally = phrase(phrases, "%s; until then: %s", lapse, tally);
    } else {
        state = phrase(phrases, "; running for %s", seconds_text(floor(model->duration)).text);
        // A job that has hung should not look well until it counts as stalled.
        const char *pause = quiet >= 1 ? phrase(phrases, "no progress for %s", seconds_text(floor(quiet)).text) : NULL;
        if (pause)
            ink = INK_YELLOW, tally = digest->verdict.findings.count ? phrase_join(phrases, tally, "; ", pause) : pause;
    }
    page_link(drawing->page, LINK_JOB, drawing->job, 0);
    terminal_clip(drawing->terminal, INK_BOLD, label ? label : model_fact(model, 0, FACT_COMMAND));
    page_end_line(drawing->page);
    terminal_pad_to(drawing->terminal, MARGIN);
    wrap(drawing, worst ? severity_ink(worst->severity) : ink, MARGIN, tally);
    put_wrapped(drawing, INK_PLAIN, MARGIN, state);
}

static void put_findings(const struct drawing *drawing) {
    const struct verdict *verdict = &drawing->job->digest.verdict;
    for (size_t i = 0; i < verdict->findings.count && i < MOST_FINDINGS; i++) {
        const struct finding *finding = verdict->findings.items[i];
        const struct frame *where = finding->location.where;
        page_link(drawing->page, LINK_FINDING, drawing->job, (int)i);
        terminal_pad_to(drawing->terminal, MARGIN);
        terminal_alarm(drawing->terminal, finding);
        const char *text = phrase(drawing->phrases, " %s%s%s", where ? phrase_place(drawing->phrases, where) : "",
                                  where ? ": " : "", finding->summary);
        if (i < drawing->most_rows / 3) {
            put_wrapped(drawing, INK_PLAIN, 2 * MARGIN, text);
            continue;
        }
        terminal_clip(drawing->terminal, INK_PLAIN, text);
        page_end_line(drawing->page);
    }
    if (verdict->findings.count <= MOST_FINDINGS) return;
    page_link(drawing->page, LINK_JOB, drawing->job, 0);
    terminal_clip(drawing->terminal, INK_FAINT,
                  phrase(drawing->phrases, "  and %zu more", verdict->findings.count - MOST_FINDINGS));
    page_end_line(drawing->page);
}

static void put_name(const struct drawing *drawing, const char *name) {
    terminal_pad_to(drawing->terminal, MARGIN);
    page_put_cell(drawing->page, INK_BOLD, -NAME_WIDTH, name);
}

static void put_figure(const struct drawing *drawing, const char *name, const char *figure, const double *trend,
                       const char *text) {
    put_name(drawing, name);
    page_put_cell(drawing->page, *name ? INK_BOLD : INK_PLAIN, FIGURE_WIDTH, figure);
    terminal_sparkline(drawing->terminal, trend, TREND_POINTS);
    terminal_pad_to(drawing->terminal, drawing->terminal->column + 1);
    terminal_clip(drawing->terminal, INK_PLAIN, text);
    page_end_line(drawing->page);
}

const struct loop *stepper_loop(const struct model *model, struct stepper stepper) {
    const struct process *process = model_process(model, stepper.process);
    for (size_t i = 0; i < process->loops.count; i++)
        if (process->loops.items[i]->row.id == stepper.loop) return process->loops.items[i];
    return NULL;
}

// Of the last seconds, reaching back for a few slow steps. For a process that has ended, it is of all that it counted.
double recent_rate(const struct drawing *drawing, const struct process *process, const struct series *counter) {
    enum { LEAST_COUNT = 3 };
    if (!counter || counter->points.count < 2) return NAN;
    const struct point *first = counter->points.items, *last = first + counter->points.count - 1, *start = last - 1;
    double now = isnan(process->row.ended) ? drawing->model->duration : last->time;
    while (start > first && (!isnan(process->row.ended) || start->time > now - RATE_SECONDS ||
                             (counter->key.loop && last->value - start->value < LEAST_COUNT)))
        start--;
    double rate = (last->value - start->value) / (last->time - start->time), pause = now - last->time;
    return pause > fmax(RATE_SECONDS / 2, LEAST_COUNT / rate) || (!counter->key.loop && pause > RATE_SECONDS) ? 0
                                                                                                              : rate;
}

const char *brief_rate(struct phrases *phrases, double rate) {
    if (isnan(rate)) return "";
    return rate >= 100 ? phrase(phrases, "%s", count_text(round(rate)).text) : phrase(phrases, "%.3g", rate);
}

// The first of all, if none lives.
static struct stepper first_living_stepper(const struct drawing *drawing) {
    const struct digest *digest = &drawing->job->digest;
    for (size_t i = 0; i < digest->steppers.count; i++)
        if (isnan(model_process(drawing->model, digest->steppers.items[i].process)->row.ended))
            return digest->steppers.items[i];
    return digest->steppers.items[0];
}

// Gives true if its loop has stopped.
static bool put_steps(const struct drawing *drawing) {
    const struct digest *digest = &drawing->job->digest;
    if (!digest->steppers.count) return false;
    struct phrases *phrases = drawing->phrases;
    struct stepper stepper = first_living_stepper(drawing);
    const struct process *process = model_process(drawing->model, stepper.process);
    const struct loop *loop = stepper_loop(drawing->model, stepper);
    const struct series *counter =
        loop ? loop->turns : model_series(drawing->model, METRIC_LAUNCHES, process->row.id, NO_DEVICE);
    double rate = recent_rate(drawing, process, counter), *trend = curve_new(&phrases->arena, drawing->axis);
    if (isnan(rate)) return false;
    curve_add(trend, drawing->axis, counter, INFINITY, READ_RATE);
    const struct frame *where = loop ? stack_where(model_stack(drawing->model, loop->row.stack)) : NULL;
    const char *text = phrase(phrases, "%s %s", count_text(series_last(counter)).text,
                              loop                        ? "in all"
                              : series_last(counter) == 1 ? "launch"
                                                          : "launches");
    if (where) text = phrase(phrases, "%s, at %s", text, phrase_place(phrases, where));
    double pause = drawing->model->duration - counter->points.items[counter->points.count - 1].time;
    if (!rate) text = phrase(phrases, "none for %s; %s", seconds_text(floor(pause)).text, text);
    put_figure(drawing, loop ? "steps" : "work", phrase(phrases, "%s/s", brief_rate(phrases, rate)), trend, text);
    return loop && !rate;
}

// The bytes that a process holds now, or held at most if it has ended. Its past is added to `trend`, unless NULL.
double bytes_held_by(const struct drawing *drawing, const struct process *process, bool on_gpu, double *trend) {
    const struct model *model = drawing->model;
    double bytes = NAN;
    for (size_t i = 0; i < (on_gpu ? model->devices.count : 1); i++) {
        const struct series *series = on_gpu ? process_gpu_bytes(model, process, model->devices.items[i].index)
                                             : process_host_bytes(model, process);
        bytes = add_known(bytes, isnan(process->row.ended) ? series_last(series) : series_high(series, 0, INFINITY));
        if (trend) curve_add(trend, drawing->axis, series, process_last_moment(process), READ_HIGH);
    }
    return bytes;
}

// The change is over the later half, which leaves out a job's start.
static const char *change_text(const struct drawing *drawing, const double *trend) {
    double change = trend[TREND_POINTS - 1] - trend[TREND_POINTS / 2 - 1];
    double seconds = drawing->axis.edges[TREND_POINTS] - drawing->axis.edges[TREND_POINTS / 2];
    if (isnan(change)) return "";
    if (fabs(change) < LEAST_CHANGE * trend[TREND_POINTS - 1]) return "steady";
    return phrase(drawing->phrases, "%s %s in %s", change > 0 ? "up" : "down", bytes_text(fabs(change)).text,
                  seconds_text(round(seconds)).text);
}

static void put_memory(const struct drawing *drawing, bool on_gpu) {
    const struct model *model = drawing->model;
    const struct digest *digest = &drawing->job->digest;
    double bytes = NAN, *trend = curve_new(&drawing->phrases->arena, drawing->axis);
    size_t holders = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        double held = process->row.in_job ? bytes_held_by(drawing, process, on_gpu, trend) : NAN;
        holders += held > 0;
        if (isnan(process->row.ended)) bytes = add_known(bytes, held);
    }
    bool is_over = job_is_over(drawing->job);
    if (is_over) bytes = on_gpu ? job_gpu_peak(model) : job_host_peak(model);
    if (!(bytes > 0)) return;
    const memory_rows *rows = on_gpu ? &digest->gpu : &digest->host;
    const char *text = is_over ? "at its peak" : change_text(drawing, trend);
    if (rows->count && holders > 1)
        text =
            phrase_join(drawing->phrases, text, "; ",
                        phrase(drawing->phrases, "in %s:", or_empty(model_process(model, digest->holder)->row.name)));
    put_figure(drawing, on_gpu ? "GPU" : "host", bytes_text(bytes).text, trend, text);
    for (size_t i = 0; i < rows->count && i < drawing->most_rows; i++)
        put_figure(drawing, "", bytes_text(rows->items[i].bytes).text, rows->items[i].trend, rows->items[i].label);
}

static void put_time(const struct drawing *drawing, bool has_stopped) {
    const char *text = phrase_time(drawing->phrases, &drawing->job->digest.recent);
    if (!*text) return;
    if (has_stopped) text = phrase(drawing->phrases, "before it stopped, %s", text);
    put_name(drawing, "time");
    if (drawing->most_rows > 1)
        wrap(drawing, INK_PLAIN, TEXT_COLUMN, text);
    else
        terminal_clip(drawing->terminal, INK_PLAIN, text);
    page_end_line(drawing->page);
}

void page_put_job(struct page *page, const struct job *job, bool is_brief) {
    struct phrases phrases = phrases_for(job->model);
    struct drawing drawing = {page, &page->terminal, &phrases, job, job->model, .most_rows = page->most_rows};
    if (*job->error.text) put_wrapped(&drawing, INK_YELLOW, MARGIN, job->error.text);
    if (job->model) {
        put_heading(&drawing);
        put_findings(&drawing);
    }
    if (job->model && !is_brief) {
        struct span span = job_trend_span(job);
        drawing.axis = axis_even(&phrases.arena, span.from, fmax(span.to, 1), TREND_POINTS);
        bool has_stopped = put_steps(&drawing);
        put_time(&drawing, has_stopped);
        put_memory(&drawing, true);
        put_memory(&drawing, false);
        if (job->model->processes.count) put_process_table(&drawing);
    }
    phrases_free(&phrases);
}
