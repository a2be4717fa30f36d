#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/strings.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/top/page.h"
#include "cli/top/screen.h"

static const char USAGE[] =
    "usage: gpuwhy top [RECORDING...]\n\n"
    "Shows your watched jobs on this machine as they run: their findings, steps, time, memory by holder and\n"
    "processes, and the GPUs' other processes. Given recordings, finished or still being written, it shows those.\n"
    "It only reads. Where the output is no terminal, it prints one snapshot.\n\n"
    "keys: up and down choose a line; enter opens a job's verdict, a finding or a process's stacks; q goes back\n";

enum { SNAPSHOT_WIDTH = 120 };
static const double TICK_SECONDS = 1, DRAWING_SHARE = 0.003, TICK_PATIENCE = 0.05, SNAPSHOT_PATIENCE = 5;

struct view {
    struct jobs jobs;
    struct gpus gpus;
    struct budget tick;
    struct link chosen;
    bool has_moved;
    int first_line;
    char *detail; // the open page; NULL for the overview
    int detail_line, detail_width;
};

// A reader that is suspended while it holds the recording's lock would delay the writing of it.
static void update_jobs(struct view *view) {
    sigset_t suspend, before;
    sigemptyset(&suspend);
    sigaddset(&suspend, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &suspend, &before);
    jobs_update(&view->jobs);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static int clamp(int value, int most) {
    return value > most ? (most > 0 ? most : 0) : value < 0 ? 0 : value;
}

static int distance_of(enum key key) {
    int page = screen_rows() - 1, far = INT_MAX / 2;
    int distances[] = {
        [UP] = -1, [DOWN] = 1, [PAGE_UP] = -page, [PAGE_DOWN] = page, [TO_TOP] = -far, [TO_BOTTOM] = far};
    return distances[key];
}

static void show_detail(struct view *view, enum key key) {
    int lines = 0;
    for (const char *at = view->detail; *at; at++) lines += *at == '\n';
    view->detail_line = clamp(view->detail_line + distance_of(key), lines - screen_rows());
    screen_show(view->detail, view->detail_line, -1,
                view->detail_line + screen_rows() < lines ? "q back   up, down: there is more" : "q back");
}

// Lines come and go, so the choice follows its link, or else stays where it was. Several lines may have the same link.
static int place_of_chosen(const struct page *page, struct link chosen) {
    int nearest = 0, same = -1;
    for (int i = 0; i < (int)page->links.count; i++) {
        struct link link = page->links.items[i];
        if (link.line <= chosen.line) nearest = i;
        if (link.kind != chosen.kind || link.job != chosen.job || link.number != chosen.number) continue;
        if (same < 0 || abs(link.line - chosen.line) < abs(page->links.items[same].line - chosen.line)) same = i;
    }
    return same < 0 ? nearest : same;
}

static void open_chosen(struct view *view) {
    free(view->detail);
    view->detail = text_behind_link(view->chosen, screen_style());
    view->detail_width = screen_style().width;
}

static void show_overview(struct view *view, enum key key) {
    static const char *const OPENS[] = {
        [LINK_JOB] = "the whole verdict", [LINK_FINDING] = "the evidence and the fix", [LINK_PROCESS] = "its stacks"};
    int rows = screen_rows(), line = -1;
    struct page page = page_of_overview(&view->jobs, &view->gpus, screen_style(), rows);
    if (page.links.count) {
        // Until the user moves it, the choice stays at the top, whatever comes there.
        int last = (int)page.links.count - 1, place = view->has_moved ? place_of_chosen(&page, view->chosen) : 0;
        place = clamp(place + distance_of(key), last);
        view->has_moved = place > 0;
        view->chosen = page.links.items[place];
        line = view->chosen.line;
        int from = place ? line : 0, to = place == last ? page.lines - 1 : line;
        if (to >= view->first_line + rows) view->first_line = to - rows + 1;
        if (from < view->first_line) view->first_line = from;
        if (line >= view->first_line + rows) view->first_line = line - rows + 1;
        if (key == OPEN) open_chosen(view);
    }
    view->first_line = clamp(view->first_line, page.lines - rows);
    view->detail_line = 0;
    struct phrases *phrases = &page.terminal.phrases;
    int below = page.lines - view->first_line - rows;
    const char *footer =
        line < 0 ? "q quit" : phrase(phrases, "q quit   up, down: choose   enter: %s", OPENS[view->chosen.kind]);
    if (below > 0) footer = phrase(phrases, "%s   %d more below", footer, below);
    if (!view->detail) screen_show(buffer_text(&page.terminal.text), view->first_line, line, footer);
    page_free(&page);
}

// An open page stays as it was, so that it can be read, and the jobs are left alone, so that its link holds.
static void show_live(struct view *view) {
    for (enum key key = NO_KEY; key != QUIT || view->detail;
         key = screen_await_key(fmax(view->tick.due - clock_monotonic(), 0))) {
        if (view->detail && (key == QUIT || key == BACK)) {
            free(view->detail);
            view->detail = NULL;
            key = NO_KEY;
        }
        if (view->detail && view->detail_width != screen_style().width) open_chosen(view);
        // A key acts on what is on the screen.
        bool is_tick = key == NO_KEY && budget_begin(&view->tick);
        if (is_tick && !view->detail) update_jobs(view);
        if (is_tick) gpus_update(&view->gpus, TICK_PATIENCE);
        budget_begin(&view->tick); // those two have budgets of their own
        if (!view->detail) show_overview(view, key);
        if (view->detail) show_detail(view, key);
        if (is_tick) budget_end(&view->tick, DRAWING_SHARE, TICK_SECONDS);
    }
}

static bool print_snapshot(struct view *view) {
    struct output output;
    if (!output_open(&output, NULL)) return false;
    struct text_style style = text_style_for(output.stream);
    if (!style.width) style.width = SNAPSHOT_WIDTH;
    struct page page = page_of_overview(&view->jobs, &view->gpus, style, 0);
    fputs(buffer_text(&page.terminal.text), output.stream);
    page_free(&page);
    return output_close(&output);
}

static bool show(struct view *view) {
    bool is_live = isatty(STDOUT_FILENO) && isatty(STDIN_FILENO);
    struct error error;
    update_jobs(view);
    gpus_update(&view->gpus, is_live ? TICK_PATIENCE : SNAPSHOT_PATIENCE);
    for (size_t i = 0; !view->jobs.searches && i < view->jobs.list.count; i++) {
        if (view->jobs.list.items[i]->model) continue;
        complain("%s", view->jobs.list.items[i]->error.text);
        return false;
    }
    if (!is_live) return print_snapshot(view);
    if (!screen_open(&error)) {
        complain("%s", error.text);
        return false;
    }
    show_live(view);
    screen_close();
    return true;
}

int command_top(int argc, char **argv) {
    static const struct option OPTIONS[] = {{"help", no_argument, NULL, 'h'}, {0}};
    opterr = 0;
    int option = getopt_long(argc, argv, ":h", OPTIONS, NULL);
    if (option == 'h') fputs(USAGE, stdout);
    if (option != 'h' && option != -1) complain_of_option(option, argv);
    if (option != -1) return option == 'h' ? 0 : EXIT_BAD_CALL;
    struct view view = {.jobs.searches = optind == argc, .gpus.asked_at = clock_monotonic()};
    if (view.jobs.searches) view.gpus.watch = nvml_watch_start();
    for (int i = optind; i < argc; i++) jobs_add(&view.jobs, argv[i]);
    bool is_done = show(&view);
    jobs_free(&view.jobs);
    gpus_free(&view.gpus);
    return is_done ? 0 : EXIT_BAD_CALL;
}
