#include "report/text_chart.h"

#include <math.h>

#include "base/strings.h"
#include "report/figures/panel.h"

enum { ROWS = 3, LEVELS = 8, SCALE_WIDTH = 11, MOST_COLUMNS = 48, FEWEST_COLUMNS = 16, BAR_WIDTH = 12 };

static const double SHORTEST_RUN = 1;

static const char *const BLOCKS[LEVELS + 1] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
static const char *const ASCII_BLOCKS[LEVELS + 1] = {" ", "_", "_", ".", ".", ":", ":", "#", "#"};

static struct panel panel_for(const struct charting *charting, const struct finding *finding) {
    if (finding->fit.metric) return panel_growth(charting, finding);
    if (finding_is(finding, TRAIT_IDLE_GPU)) return panel_utilization(charting);
    if (finding_is(finding, TRAIT_STALL)) return panel_launch_rate(charting);
    return (struct panel){0};
}

void terminal_bar(struct terminal *terminal, const char *ink, double share) {
    static const char *const EIGHTHS[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    int end = terminal->column + BAR_WIDTH + 1;
    long eighths = share > 0 ? lround(fmin(share, 1) * BAR_WIDTH * 8) : 0;
    const char *bar = "";
    for (long i = 0; i < (eighths + (terminal->style.unicode ? 0 : 4)) / 8; i++)
        bar = phrase(&terminal->phrases, "%s%s", bar, terminal->style.unicode ? "█" : "#");
    terminal_put(terminal, ink,
                 phrase(&terminal->phrases, "%s%s", bar, terminal->style.unicode ? EIGHTHS[eighths % 8] : ""));
    terminal_pad_to(terminal, end);
}

static void put_row(struct terminal *terminal, const double *values, size_t count, int row, int rows, double low,
                    double high) {
    struct buffer line = {0};
    for (size_t i = 0; i < count; i++) {
        // The lowest level is drawn too, so that a low value differs from an unknown one.
        double level = isnan(values[i]) ? 0 : fmax(1, round((values[i] - low) / (high - low) * rows * LEVELS));
        int in_row = (int)fmin(fmax(level - row * LEVELS, 0), LEVELS);
        buffer_add_text(&line, terminal->style.unicode ? BLOCKS[in_row] : ASCII_BLOCKS[in_row]);
    }
    terminal_put(terminal, INK_CYAN, buffer_text(&line));
    buffer_free(&line);
}

void terminal_sparkline(struct terminal *terminal, const double *values, size_t count) {
    double high = 0;
    for (size_t i = 0; i < count; i++) high = fmax(high, values[i]);
    put_row(terminal, values, count, 0, 1, 0, high > 0 ? high : 1);
}

void terminal_chart(struct terminal *terminal, int column, const struct model *model, const struct finding *finding) {
    struct phrases *phrases = &terminal->phrases;
    int start = column + SCALE_WIDTH, room = terminal->style.width ? terminal->style.width - start : MOST_COLUMNS;
    int columns = room < MOST_COLUMNS ? room : MOST_COLUMNS;
    double from = finding->fit.metric && finding->from > 0 ? finding->from : 0;
    double to = finding->fit.metric && finding->to > from ? finding->to : model->duration;
    if (columns < FEWEST_COLUMNS || model->duration < SHORTEST_RUN) return;

    struct charting charting = {
        .model = model, .phrases = phrases, .axis = axis_even(&phrases->arena, from, to, (size_t)columns)};
    struct panel panel = panel_for(&charting, finding);
    if (!panel.layer_count) return;
    const double *values = panel.layers[0].values;
    double high = panel.unit == UNIT_SHARE ? 1 : curve_high(values, charting.axis), low = panel.fitted ? high : 0;
    for (int i = 0; i < columns; i++) low = fmin(low, values[i]);
    if (!(high > low)) return;

    terminal_pad_to(terminal, start);
    terminal_clip(terminal, INK_FAINT, panel.unit == UNIT_SHARE ? panel.title : panel.layers[0].name);
    terminal_end_line(terminal);
    for (int row = ROWS - 1; row >= 0; row--) {
        struct figure scale = row == ROWS - 1 ? unit_text(panel.unit, high)
                              : row           ? (struct figure){""}
                                              : unit_text(panel.unit, low);
        terminal_pad_to(terminal, column);
        terminal_put(terminal, INK_FAINT,
                     phrase(phrases, "%*.*s %s", SCALE_WIDTH - 2, SCALE_WIDTH - 2, scale.text,
                            terminal->style.unicode ? "│" : "|"));
        put_row(terminal, values, (size_t)columns, row, ROWS, low, high);
        terminal_end_line(terminal);
    }
    struct figure first = seconds_text(from);
    terminal_pad_to(terminal, start);
    terminal_put(terminal, INK_FAINT,
                 phrase(phrases, "%s%*s", first.text, columns - (int)strlen(first.text), seconds_text(to).text));
    terminal_end_line(terminal);
}
