#include "report/html/plot.h"

#include <math.h>

// The plot's own coordinates; the browser stretches them.
enum { WIDTH = 2000, HEIGHT = 400, SMALLEST_STEP = 4, VALUE_STEPS = 9999, MOST_TIME_TICKS = 9 };

static const double HEADROOM = 1.06, LIMIT_IN_VIEW = 1.7;
static const double MINUTE = 60, HOUR = 3600, DAY = 86400;

struct scale {
    double low, high, step;
};

// 1, 2 or 5 times a power of ten; for bytes, a power of two, so that the labels are whole.
static double round_step(enum unit unit, double least) {
    if (unit == UNIT_BYTES) return fmax(exp2(ceil(log2(least))), 1);
    double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static struct scale scale_for(const struct charting *charting, const struct panel *panel, int most_ticks) {
    if (panel->unit == UNIT_SHARE) return (struct scale){0, HEADROOM, 0.5};
    double high = curve_high(panel_total(charting, panel), charting->axis), low = 0;
    if (panel->highs) high = fmax(high, curve_high(panel->highs, charting->axis));
    if (panel->limit < high * LIMIT_IN_VIEW) high = fmax(high, panel->limit);
    if (!(high > 1e-6 && high < 1e30)) high = 1;
    // Slow growth on a large base would look flat from zero.
    if (panel->fitted && panel->fitted->fit.start_value > high / 2 && panel->fitted->fit.start_value < high)
        low = panel->fitted->fit.start_value - (high - panel->fitted->fit.start_value) / 4;
    high = low + (high - low) * HEADROOM;
    return (struct scale){low, high, round_step(panel->unit, (high - low) / most_ticks)};
}

static double share_of(struct scale scale, double value) {
    return fmin(fmax((value - scale.low) / (scale.high - scale.low), 0), 1);
}

static double x_of(struct axis axis, double time) {
    return fmin(fmax(time / axis.edges[axis.count], 0), 1) * WIDTH;
}

static int y_of(struct scale scale, double value) {
    return (int)lround(HEIGHT * (1 - share_of(scale, value)));
}

void put_differences(struct page *page, const double *values, size_t count, double unit) {
    double last = 0;
    for (size_t i = 0; i < count; i++) {
        double steps = round(values[i] / unit);
        if (i) markup(page, ",");
        if (!isfinite(steps)) continue;
        markup(page, "%.0f", steps - last);
        last = steps;
    }
}

static void put_outline(struct page *page, struct axis axis, struct scale scale, const double *levels) {
    int x = 0, y = y_of(scale, levels[0]);
    markup(page, "M0 %dV%dl0 0", HEIGHT, y);
    for (size_t i = 0; i < axis.count; i++) {
        int next_x = (int)lround(x_of(axis, (axis.edges[i] + axis.edges[i + 1]) / 2)), next_y = y_of(scale, levels[i]);
        bool is_level = next_y == y && i + 1 < axis.count && y_of(scale, levels[i + 1]) == y;
        if (is_level || (next_x - x < SMALLEST_STEP && next_y >= y && i + 1 < axis.count)) continue;
        markup(page, " %d %d", next_x - x, next_y - y);
        x = next_x;
        y = next_y;
    }
    markup(page, "H%dV%d", WIDTH, HEIGHT);
}

static void put_area(struct page *page, struct axis axis, struct scale scale, const char *tone, const double *values,
                     const double *levels) {
    double unit = fmax(curve_high(values, axis), 1e-6) / VALUE_STEPS;
    markup(page, "<path class=\"%s\" data-unit=\"%g\" data-values=\"", tone, unit);
    put_differences(page, values, axis.count, unit);
    markup(page, "\" d=\"");
    put_outline(page, axis, scale, levels);
    markup(page, "\"/>\n");
}

// From the top layer down, each filled to the floor, so that no seams show between them.
static void put_layers(struct page *page, const struct charting *charting, const struct panel *panel,
                       struct scale scale, const char **tones) {
    if (panel->highs) put_area(page, charting->axis, scale, "highs", panel->highs, panel->highs);
    for (struct panel below = *panel; below.layer_count; below.layer_count--) {
        size_t top = below.layer_count - 1;
        put_area(page, charting->axis, scale, tones[top], panel->layers[top].values, panel_total(charting, &below));
    }
}

static bool has_line(const struct panel *panel) {
    const struct finding *finding = panel->fitted;
    return finding && isfinite(finding->fit.start_value + finding->fit.slope * (finding->to - finding->from));
}

static void put_fitted_line(struct page *page, struct axis axis, struct scale scale, const struct finding *finding) {
    double start = finding->fit.start_value, end = start + finding->fit.slope * (finding->to - finding->from);
    double span = scale.high - scale.low;
    markup(page,
           "<line class=\"fit\" data-from=\"%g\" data-to=\"%g\" x1=\"%.1f\" x2=\"%.1f\" y1=\"%.1f\" y2=\"%.1f\"/>",
           finding->from, finding->to, x_of(axis, finding->from), x_of(axis, finding->to),
           HEIGHT * (scale.high - start) / span, HEIGHT * (scale.high - end) / span);
}

static void put_grid(struct page *page, const struct panel *panel, struct scale scale) {
    double first = ceil(scale.low / scale.step);
    for (int i = 0; i < MOST_TIME_TICKS && (first + i) * scale.step <= scale.high; i++) {
        double value = (first + i) * scale.step;
        markup(page, "<span class=\"tick\" style=\"bottom:%.2f%%\"><b>%s</b></span>", share_of(scale, value) * 100,
               value > 0 ? unit_text(panel->unit, value).text : "0");
    }
    if (panel->limit <= scale.high)
        markup(page, "<span class=\"limit\" style=\"bottom:%.2f%%\"><b>limit %s</b></span>",
               share_of(scale, panel->limit) * 100, unit_text(panel->unit, panel->limit).text);
}

static void put_legend(struct page *page, const struct charting *charting, const struct panel *panel,
                       const char **tones) {
    markup(page, "<div class=\"legend\"><h3>%s", panel->title);
    if (isfinite(panel->limit)) markup(page, " <span>of %s</span>", unit_text(panel->unit, panel->limit).text);
    markup(page, "</h3><ul>");
    for (size_t i = panel->layer_count; i--;) {
        const struct layer *layer = &panel->layers[i];
        markup(page, "<li title=\"%s\"><i class=\"swatch %s\"></i><span>%s</span><output>%s</output></li>", layer->name,
               tones[i], layer->name, unit_text(panel->unit, curve_high(layer->values, charting->axis)).text);
    }
    if (has_line(panel))
        markup(page, "<li><i class=\"swatch fit\"></i><span>fitted line</span><b>+%s/s</b></li>",
               unit_text(panel->unit, panel->fitted->fit.slope).text);
    markup(page, "</ul></div>");
}

void put_panel(struct page *page, const struct charting *charting, const struct panel *panel, bool is_tall) {
    static const char *const UNIT_NAMES[] = {
        [UNIT_BYTES] = "bytes", [UNIT_COUNT] = "count", [UNIT_SHARE] = "share",
        [UNIT_RATE] = "rate",   [UNIT_CORES] = "count", [UNIT_MILLISECONDS] = "milliseconds"};
    if (!panel->layer_count) return;
    const char *tones[MOST_LAYERS];
    for (size_t i = 0, owners = 0; i < panel->layer_count; i++)
        tones[i] = markup_tone(page, panel->layers[i].tone, &owners);
    struct scale scale = scale_for(charting, panel, is_tall ? 5 : 3);
    markup(page, "<div class=\"panel%s\" data-unit=\"%s\" data-low=\"%g\" data-high=\"%g\"><div class=\"plot\">",
           is_tall ? " tall" : "", UNIT_NAMES[panel->unit], scale.low, scale.high);
    markup(page, "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\" role=\"img\" aria-label=\"%s over time\">\n",
           WIDTH, HEIGHT, panel->title);
    put_layers(page, charting, panel, scale, tones);
    if (has_line(panel)) put_fitted_line(page, charting->axis, scale, panel->fitted);
    markup(page, "</svg>");
    put_grid(page, panel, scale);
    markup(page, "</div>");
    put_legend(page, charting, panel, tones);
    markup(page, "</div>\n");
}

static double time_step(double duration) {
    const double STEPS[] = {10,          15,          30,   MINUTE,   2 * MINUTE, 5 * MINUTE,
                            10 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 6 * HOUR,   12 * HOUR};
    double least = duration / MOST_TIME_TICKS;
    if (least <= STEPS[0]) return round_step(UNIT_COUNT, least);
    for (size_t i = 0; i < COUNT_OF(STEPS); i++)
        if (least <= STEPS[i]) return STEPS[i];
    return fmax(round_step(UNIT_COUNT, least / DAY), 1) * DAY;
}

void put_time_axis(struct page *page, struct axis axis) {
    double duration = axis.edges[axis.count], step = time_step(duration);
    double unit = step >= DAY ? DAY : step >= HOUR ? HOUR : step >= MINUTE ? MINUTE : 1;
    const char *name = unit == DAY ? "d" : unit == HOUR ? "h" : unit == MINUTE ? "min" : "s";
    markup(page, "<div class=\"times\">");
    for (int i = 0; i <= MOST_TIME_TICKS && i * step <= duration; i++)
        markup(page, "<span style=\"left:%.2f%%\">%g %s</span>", i * step / duration * 100, i * step / unit, name);
    markup(page, "</div>\n");
}
