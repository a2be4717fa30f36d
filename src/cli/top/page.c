// The overview: the GPUs, then each job, then the GPUs' other processes.
#include "cli/top/page.h"

#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "report/figures/job.h"
#include "report/text_chart.h"
#include "schema/names_nvml.h"

enum {
    MOST_ROWS = 8,
    FEWEST_ROWS = 1,
    CRAMPED_ROWS = 4,
    BRIEF_GPU_WIDTH = 20,
    IDLE_SECONDS = 5,
    LONG_IDLE_SECONDS = 600
};
static const double NEARLY_FULL = 0.9;

void page_link(struct page *page, enum link_kind kind, const struct job *job, int number) {
    *LIST_PUSH(&page->links) = (struct link){kind, job, number, page->lines};
}

void page_end_line(struct page *page) {
    terminal_end_line(&page->terminal);
    page->lines++;
}

void page_put_cell(struct page *page, const char *ink, int width, const char *text) {
    struct terminal *terminal = &page->terminal;
    int whole = terminal->style.width, end = terminal->column + abs(width);
    if (width > 0) terminal_pad_to(terminal, end - printed_width(text));
    terminal->style.width = end;
    terminal_clip(terminal, ink, text);
    terminal->style.width = whole;
    terminal_pad_to(terminal, end + 1);
}

static void end_open_line(struct page *page) {
    if (page->terminal.column) page_end_line(page);
}

// Several go on a line, which is left open.
static void put_brief_gpu(struct page *page, int index, struct gpu_state state, double total) {
    struct terminal *terminal = &page->terminal;
    if (terminal->column + BRIEF_GPU_WIDTH > terminal->style.width) end_open_line(page);
    page_put_cell(page, INK_BOLD, -5, phrase(&terminal->phrases, index < 10 ? "GPU %d" : "GPU%d", index));
    page_put_cell(page, INK_PLAIN, 4,
                  isnan(state.utilization) ? "" : phrase(&terminal->phrases, "%.0f%%", 100 * state.utilization));
    page_put_cell(page, state.used_bytes > NEARLY_FULL * total ? INK_YELLOW : INK_PLAIN, -8,
                  bytes_text(state.used_bytes).text);
}

static void put_gpu(struct page *page, int index, const char *name, struct gpu_state state, double total,
                    size_t gpu_count) {
    struct terminal *terminal = &page->terminal;
    if (gpu_count > 2 && page->most_rows <= CRAMPED_ROWS) {
        put_brief_gpu(page, index, state, total);
        return;
    }
    page_put_cell(page, INK_BOLD, -6, phrase(&terminal->phrases, "GPU %d", index));
    page_put_cell(page, INK_PLAIN, -14, text_starts(name, "NVIDIA ") ? name + strlen("NVIDIA ") : name);
    page_put_cell(page, INK_PLAIN, 9,
                  isnan(state.utilization) ? "" : phrase(&terminal->phrases, "busy %3.0f%%", 100 * state.utilization));
    terminal_bar(terminal, INK_CYAN, state.utilization);
    page_put_cell(page, INK_PLAIN, 21,
                  phrase(&terminal->phrases, "%s of %s", bytes_text(state.used_bytes).text, bytes_text(total).text));
    terminal_bar(terminal, state.used_bytes > NEARLY_FULL * total ? INK_YELLOW : INK_CYAN, state.used_bytes / total);
    page_end_line(page);
}

static void put_line(struct page *page, const char *ink, const char *text) {
    end_open_line(page);
    terminal_clip(&page->terminal, ink, text);
    page_end_line(page);
}

static void put_gpus(struct page *page, const struct gpus *gpus) {
    if (gpus_are_silent(gpus)) put_line(page, INK_YELLOW, "NVML does not answer");
    if (!gpus->inventory) return;
    if (gpus->inventory->problem)
        put_line(page, INK_FAINT, phrase(&page->terminal.phrases, "no GPUs: %s", gpus->inventory->problem));
    for (int i = 0; gpus->has_answer && i < gpus->inventory->count; i++) {
        const struct gpu *gpu = &gpus->inventory->gpus[i];
        if (gpu->is_readable)
            put_gpu(page, i, gpu->name, gpus->states[i], gpu->total_bytes, (size_t)gpus->inventory->count);
        else
            put_line(page, INK_YELLOW, phrase(&page->terminal.phrases, "GPU %d  cannot be read", i));
    }
    end_open_line(page);
}

// Once the job is over, they are its mean utilization and its peak.
static void put_recorded_gpus(struct page *page, const struct job *job) {
    const struct model *model = job->model;
    double from = job_is_over(job) ? 0 : model->duration - 1;
    for (size_t i = 0; i < model->devices.count; i++) {
        const struct row_device *device = &model->devices.items[i];
        struct gpu_state state = {
            series_high(model_series(model, METRIC_GPU_USED, 0, device->index), from, model->duration),
            series_mean(model_series(model, METRIC_GPU_UTILIZATION, 0, device->index), from, model->duration)};
        if (job_uses_device(model, device->index))
            put_gpu(page, device->index, or_empty(device->name), state, device->total_bytes, model->devices.count);
    }
    end_open_line(page);
}

static void put_tenant(struct page *page, const struct gpu_tenant *tenant, bool is_first, bool is_here) {
    struct phrases *phrases = &page->terminal.phrases;
    double idle = clock_monotonic() - tenant->idle_since;
    if (is_first) {
        if (page->most_rows > FEWEST_ROWS) page_end_line(page);
        put_line(page, INK_FAINT, "other processes              pid user        GPU    memory");
    }
    if (is_here && tenant->name) page_link(page, LINK_PROCESS, NULL, tenant->pid);
    terminal_pad_to(&page->terminal, MARGIN);
    page_put_cell(page, INK_PLAIN, -22, tenant->name ? tenant->name : "(in another container)");
    page_put_cell(page, INK_PLAIN, 7, phrase(phrases, "%d", tenant->pid));
    page_put_cell(page, INK_PLAIN, -11, or_empty(tenant->user));
    page_put_cell(page, INK_PLAIN, 3, phrase(phrases, "%d", tenant->device));
    page_put_cell(page, INK_PLAIN, 9, bytes_text(tenant->bytes).text);
    if (idle >= IDLE_SECONDS)
        terminal_clip(
            &page->terminal, idle >= LONG_IDLE_SECONDS ? INK_YELLOW : INK_PLAIN,
            phrase(phrases, " idle %s%s", tenant->was_seen_at_work ? "for " : "over ", seconds_text(floor(idle)).text));
    else if (tenant->was_seen_at_work)
        terminal_clip(&page->terminal, INK_PLAIN, " at work");
    page_end_line(page);
}

static bool is_in_a_job(const struct jobs *jobs, int pid) {
    for (size_t i = 0; i < jobs->list.count; i++) {
        const struct job *job = jobs->list.items[i];
        const struct process *process =
            job->model && !job->gone_since ? model_process_by_pid(job->model, pid, job->model->duration) : NULL;
        if (process && process->row.in_job) return true;
    }
    return false;
}

static void put_recorded_tenants(struct page *page, const struct model *model) {
    size_t shown = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct row_process *row = &model->processes.items[i]->row;
        for (size_t j = 0; !row->in_job && isnan(row->ended) && j < model->devices.count; j++) {
            int device = model->devices.items[j].index;
            double bytes = series_last(model_series(model, METRIC_GPU_PROCESS_BYTES, row->id, device));
            if (bytes > 0)
                put_tenant(page,
                           &(struct gpu_tenant){device, row->pid, (char *)row->name, (char *)row->user, bytes, NAN,
                                                false, false},
                           !shown++, false);
        }
    }
}

static struct page draw(const struct jobs *jobs, const struct gpus *gpus, struct text_style style, size_t most_rows) {
    struct page page = {.terminal.style = style, .most_rows = most_rows};
    put_gpus(&page, gpus);
    for (size_t i = 0; i < jobs->list.count; i++) {
        const struct job *job = jobs->list.items[i];
        if (page.lines && (i || most_rows > FEWEST_ROWS)) page_end_line(&page);
        if (!jobs->searches && job->model) put_recorded_gpus(&page, job);
        page_put_job(&page, job, i && job->gone_since); // the room is for those that run
        if (!jobs->searches && job->model) put_recorded_tenants(&page, job->model);
    }
    if (!jobs->list.count) {
        if (page.lines) page_end_line(&page);
        put_line(&page, INK_PLAIN, "No job of yours is being watched on this machine.");
        put_line(&page, INK_FAINT, "Start one with `gpuwhy run -- COMMAND`, or `gpuwhy attach PID`.");
    }
    for (size_t i = 0, shown = 0; i < gpus->tenants.count; i++)
        if (!is_in_a_job(jobs, gpus->tenants.items[i].pid)) put_tenant(&page, &gpus->tenants.items[i], !shown++, true);
    return page;
}

struct page page_of_overview(const struct jobs *jobs, const struct gpus *gpus, struct text_style style, int room) {
    for (size_t most_rows = MOST_ROWS;; most_rows = most_rows * 3 / 4) {
        struct page page = draw(jobs, gpus, style, most_rows);
        if (!room || page.lines <= room || most_rows <= FEWEST_ROWS) return page;
        page_free(&page);
    }
}

void page_free(struct page *page) {
    buffer_free(&page->terminal.text);
    phrases_free(&page->terminal.phrases);
    free(page->links.items);
}
