// A job's ranks and other processes, side by side.
#include <stdlib.h>

#include "base/printable.h"
#include "base/strings.h"
#include "base/units.h"
#include "cli/top/drawing.h"
#include "schema/names.h"

enum { NARROW_NAME = 19, WIDE_NAME = 28, WIDE_SCREEN = 110, SHARE_WIDTH = 5, MOST_STEPPERS = 64 };
static const double LEAST_LIFE = 0.1;

// A place that is too long loses its start, as the line's number matters most.
static const char *fitted_place(const struct drawing *drawing, const struct frame *where) {
    const char *place = phrase_place(drawing->phrases, where);
    int room = drawing->terminal->style.width - drawing->terminal->column - SHARE_WIDTH;
    if (printed_width(place) <= room) return place;
    while (*place && printed_width(place) > room - (int)strlen("...")) utf8_next(&place);
    return phrase(drawing->phrases, "...%s", place);
}

static int name_width(const struct drawing *drawing) {
    return drawing->terminal->style.width < WIDE_SCREEN ? NARROW_NAME : WIDE_NAME;
}

static const struct frame *latest_place(const struct model *model, const struct process *process) {
    const struct row_activity *latest = NULL;
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        if (activity->is_main && activity->stack && (!latest || activity->to > latest->to)) latest = activity;
    }
    return latest ? stack_where(model_stack(model, latest->stack)) : NULL;
}

// The shares are those of its steps, so they say nothing of a process that has stopped taking any.
static const char *occupation_of(const struct drawing *drawing, const struct process *process, bool has_stopped) {
    const struct verdict *recent = &drawing->job->digest.recent;
    if (has_stopped) {
        const struct frame *where = latest_place(drawing->model, process);
        return where ? phrase(drawing->phrases, "now %s", fitted_place(drawing, where)) : "";
    }
    for (size_t i = 0; i < recent->paces.count; i++) {
        const struct pace *pace = &recent->paces.items[i];
        if (pace->location.process != process->row.id || !pace->line_count) continue;
        return phrase(drawing->phrases, "%.0f%% %s", 100 * pace->lines[0].share,
                      fitted_place(drawing, pace->lines[0].location.where));
    }
    return "";
}

static void put_process(const struct drawing *drawing, const struct process *process, const struct loop *loop) {
    struct page *page = drawing->page;
    struct phrases *phrases = drawing->phrases;
    double on_gpu = bytes_held_by(drawing, process, true, NULL), on_host = bytes_held_by(drawing, process, false, NULL);
    double cores =
        recent_rate(drawing, process, model_series(drawing->model, METRIC_CPU_SECONDS, process->row.id, NO_DEVICE));
    double rate = loop ? recent_rate(drawing, process, loop->turns) : NAN;
    page_link(page, LINK_PROCESS, drawing->job, process->row.pid);
    terminal_pad_to(drawing->terminal, MARGIN);
    page_put_cell(page, INK_PLAIN, -name_width(drawing), or_empty(process->row.name));
    page_put_cell(page, INK_PLAIN, 7, phrase(phrases, "%d", process->row.pid));
    // Its past figures would pass for present ones beside those of the others.
    if (!isnan(process->row.ended) && !job_is_over(drawing->job)) {
        terminal_clip(drawing->terminal, process->row.exit_code ? INK_YELLOW : INK_PLAIN,
                      phrase_ending(phrases, &process->row));
        page_end_line(page);
        return;
    }
    page_put_cell(page, INK_PLAIN, 7, brief_rate(phrases, rate));
    page_put_cell(page, INK_PLAIN, 8, on_gpu > 0 ? bytes_text(on_gpu).text : "");
    page_put_cell(page, INK_PLAIN, 8, on_host > 0 ? bytes_text(on_host).text : "");
    page_put_cell(page, INK_PLAIN, 5, isnan(cores) ? "" : phrase(phrases, "%.0f%%", 100 * cores));
    terminal_clip(drawing->terminal, INK_PLAIN, occupation_of(drawing, process, rate == 0));
    page_end_line(page);
}

static int by_rank(const void *left, const void *right) {
    const struct stepper *a = left, *b = right;
    double one = isnan(a->rank) ? INFINITY : a->rank, other = isnan(b->rank) ? INFINITY : b->rank;
    return one != other ? (one > other) - (one < other) : a->process - b->process;
}

// Once the job is over, those that lived only briefly are left out.
static bool is_other(const struct drawing *drawing, const struct process *process) {
    const struct model *model = drawing->model;
    bool is_present = job_is_over(drawing->job)
                          ? process_end(model, process) - process->row.started >= LEAST_LIFE * model->duration
                          : isnan(process->row.ended);
    return process->row.in_job && is_present && !digest_has_stepper(&drawing->job->digest, process->row.id);
}

// The ranks and all that run the main loop, and then as many of the others as there is room for.
void put_process_table(const struct drawing *drawing) {
    const struct model *model = drawing->model;
    const struct digest *digest = &drawing->job->digest;
    struct stepper steppers[MOST_STEPPERS];
    size_t count = 0, others = 0;
    for (; count < digest->steppers.count && count < MOST_STEPPERS; count++)
        steppers[count] = digest->steppers.items[count];
    qsort(steppers, count, sizeof *steppers, by_rank);
    for (size_t i = 0; i < model->processes.count; i++) others += is_other(drawing, model->processes.items[i]);
    size_t room = drawing->most_rows - (count > 0), shown = count + (others < room ? others : room);
    size_t all = digest->steppers.count + others;
    terminal_clip(drawing->terminal, INK_FAINT,
                  phrase(drawing->phrases, "  %-*s     pid steps/s      GPU     host   CPU busiest line",
                         name_width(drawing),
                         shown < all ? phrase(drawing->phrases, "%zu of %zu processes", shown, all) : "process"));
    page_end_line(drawing->page);
    for (size_t i = 0; i < count; i++)
        put_process(drawing, model_process(model, steppers[i].process), stepper_loop(model, steppers[i]));
    for (size_t i = 0; i < model->processes.count && room; i++) {
        if (!is_other(drawing, model->processes.items[i])) continue;
        put_process(drawing, model->processes.items[i], NULL);
        room--;
    }
}
