#include "cli/progress_bar.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/strings.h"
#include "base/units.h"

static const char BAR[] = "########################";
static const double DRAW_SECONDS = 0.1;

struct progress progress_start(const char *things, size_t total) {
    bool shows = isatty(STDERR_FILENO) && !text_is(getenv("TERM"), "dumb");
    return (struct progress){things, total, shows ? clock_monotonic() + DRAW_SECONDS : INFINITY, false};
}

void progress_show(struct progress *progress, size_t done) {
    if (clock_monotonic() < progress->next_draw) return;
    progress->next_draw = clock_monotonic() + DRAW_SECONDS;
    progress->drawn = true;
    char line[160];
    int width = (int)sizeof BAR - 1;
    int length = snprintf(line, sizeof line, "[%-*.*s] %s of %s %s", width, (int)(done * width / progress->total), BAR,
                          count_text((double)done).text, count_text((double)progress->total).text, progress->things);
    struct winsize window = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col && length >= window.ws_col)
        length = window.ws_col - 1; // a line that wraps cannot be drawn over
    fprintf(stderr, "\r%.*s", length, line);
}

void progress_end(const struct progress *progress) {
    if (progress->drawn) fputs("\r\033[K", stderr);
}
