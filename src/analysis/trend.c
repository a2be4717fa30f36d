#include "analysis/trend.h"

#include <math.h>

#include "analysis/floor.h"

enum { MIN_RISES = 5, MAX_JUMPS = 3, FIT_POINTS = 24 };
static const double MIN_SECONDS = 1;
// Growth must fill this share of the series' life, unless it has gone on for LONG_SECONDS.
static const double MIN_SHARE = 0.2, LONG_SECONDS = 600;
// How far the floor may stray from a straight line, as a share of its growth; less if the growth is within the noise.
static const double MAX_BEND = 0.2, MAX_BEND_IN_NOISE = 0.1;
// A job stops growing a little before it exits: for a tenth of any run, and up to a second of a short one.
static const double REST_SHARE = 0.1, REST_SECONDS = 1, REST_SHARE_OF_SHORT_RUN = 0.22;

// The floor without its isolated jumps, as steps and as a line through the last cell of each step.
struct climb {
    const struct floor *floor;
    double stairs[FLOOR_CELLS], ramp[FLOOR_CELLS];
    int top; // the first cell of the last step
};

// The value that sorting would put at this rank, by Hoare's selection. It reorders the values.
static double at_rank(double *values, int count, int rank) {
    for (int first = 0, last = count - 1; first < last;) {
        double pivot = values[rank];
        int left = first, right = last;
        while (left <= right) {
            while (values[left] < pivot) left++;
            while (values[right] > pivot) right--;
            if (left > right) break;
            double moved = values[left];
            values[left++] = values[right];
            values[right--] = moved;
        }
        if (right < rank) first = left;
        if (left > rank) last = right;
    }
    return values[rank];
}

static double median(double *values, int count) {
    double lower = at_rank(values, count, (count - 1) / 2);
    return (lower + at_rank(values, count, count / 2)) / 2;
}

// A buffer that is allocated once, in the middle of a slow leak, would otherwise hide it.
static double largest_ordinary_rise(const struct floor *floor) {
    double rises[FLOOR_CELLS] = {0};
    for (int cell = 1; cell <= floor->last; cell++) rises[cell] = floor->level[cell] - floor->level[cell - 1];
    double ordinary = at_rank(rises, FLOOR_CELLS, FLOOR_CELLS - 1 - MAX_JUMPS);
    return ordinary > 0 ? 5 * ordinary : INFINITY;
}

static void trace_climb(struct climb *climb, const struct floor *floor) {
    *climb = (struct climb){.floor = floor};
    double limit = largest_ordinary_rise(floor);
    for (int cell = 1; cell <= floor->last; cell++) {
        double rise = floor->level[cell] - floor->level[cell - 1];
        climb->stairs[cell] = climb->stairs[cell - 1] + (rise > limit ? 0 : rise);
        if (climb->stairs[cell] > climb->stairs[cell - 1]) climb->top = cell;
    }
    int corner = 0;
    for (int cell = 1; cell < climb->top; cell++) {
        if (climb->stairs[cell + 1] == climb->stairs[cell]) continue;
        double rate = (climb->stairs[cell] - climb->stairs[corner]) / (cell - corner);
        for (int at = corner + 1; at <= cell; at++) climb->ramp[at] = climb->stairs[corner] + rate * (at - corner);
        corner = cell;
    }
}

static int count_rises(const double *stairs, int first, int last) {
    int steps = 0;
    for (int cell = first; cell < last; cell++) steps += stairs[cell + 1] > stairs[cell];
    return steps;
}

static double bend(const double *ramp, int first, int last) {
    double growth = ramp[last] - ramp[first], worst = 0;
    for (int cell = first; cell < last; cell++)
        worst = fmax(worst, fabs(ramp[cell] - ramp[first] - growth * (cell - first) / (last - first)));
    return growth > 0 ? worst / growth : INFINITY;
}

struct line {
    double start, slope, slope_error, scatter; // per cell
};

// Theil-Sen, with Sen's interval, on the minima of equal parts of first..last.
static struct line fit_line(const double *values, int first, int last) {
    int cells = last - first + 1, count = cells < FIT_POINTS ? cells : FIT_POINTS;
    if (count < 2) return (struct line){.start = values[first]};
    double x[FIT_POINTS], y[FIT_POINTS], rest[FIT_POINTS], slopes[FIT_POINTS * FIT_POINTS / 2];
    int pairs = 0;
    for (int i = 0; i < count; i++) {
        int lowest = first + i * cells / count;
        for (int cell = lowest; cell < first + (i + 1) * cells / count; cell++)
            if (values[cell] < values[lowest]) lowest = cell;
        x[i] = lowest - first;
        y[i] = values[lowest];
        for (int j = 0; j < i; j++) slopes[pairs++] = (y[i] - y[j]) / (x[i] - x[j]);
    }
    struct line line = {.slope = median(slopes, pairs)};
    double ranks = 1.96 * sqrt(count * (count - 1.0) * (2 * count + 5) / 18);
    int outside = (int)fmax(0, (pairs - ranks) / 2);
    double steepest = at_rank(slopes, pairs, pairs - 1 - outside);
    line.slope_error = (steepest - at_rank(slopes, pairs, outside)) / 2;
    for (int i = 0; i < count; i++) rest[i] = y[i] - line.slope * x[i];
    line.start = median(rest, count);
    for (int i = 0; i < count; i++) rest[i] = fabs(rest[i] - line.start);
    line.scatter = median(rest, count);
    return line;
}

// The longest straight stretch that ends at `last`, less a start that lies off the line of the rest.
static int end_of_warm_up(const struct climb *climb, int last) {
    int first = 0;
    while (first < last && bend(climb->ramp, first, last) > MAX_BEND) first++;
    struct line line = fit_line(climb->ramp, first, last);
    double allowed = fmax(4 * line.scatter, 0.02 * line.slope * (last - first));
    int start = first;
    while (start < (first + last) / 2 && fabs(climb->ramp[start] - line.start - line.slope * (start - first)) > allowed)
        start++;
    while (start < last && climb->stairs[start + 1] == climb->stairs[start]) start++;
    return start;
}

// Growth that pauses again and again, for an evaluation or between large steps, may be in such a pause now.
static int recurring_pause(const struct climb *climb, int first) {
    int longest = 0, second = 0;
    for (int cell = first, since = first; cell < climb->top; cell++) {
        if (climb->stairs[cell + 1] == climb->stairs[cell]) continue;
        int pause = cell - since;
        if (pause > second) second = pause > longest ? longest : pause;
        if (pause > longest) longest = pause;
        since = cell;
    }
    return second;
}

static bool has_stopped(const struct climb *climb, int first, bool has_teardown) {
    const struct floor *floor = climb->floor;
    double nearly_all = climb->stairs[climb->top] - 0.02 * (climb->stairs[climb->top] - climb->stairs[first]);
    int reached = first, cells = floor->last - first;
    while (reached < climb->top && climb->stairs[reached] < nearly_all) reached++;
    double exiting = !has_teardown ? 0 : fmin(REST_SECONDS / floor->cell_ticks, REST_SHARE_OF_SHORT_RUN * cells);
    double allowed = fmax(fmax(REST_SHARE * cells, exiting), 1.5 * recurring_pause(climb, first));
    return floor->last - reached > allowed + 0.02 * cells;
}

// A cache with ever more hits rises less in each quarter than in the one before.
static bool is_slowing(const double *ramp, int first, int last) {
    double rates[4];
    if (last - first < 4) return false;
    for (int i = 0; i < 4; i++) {
        int from = first + (last - first) * i / 4, to = first + (last - first) * (i + 1) / 4;
        rates[i] = (ramp[to] - ramp[from]) / (to - from);
    }
    return rates[3] < 0.6 * rates[0] && rates[3] < 0.9 * rates[1] && rates[2] < 0.9 * rates[0] &&
           rates[3] < 0.95 * rates[2];
}

static bool is_steady(const struct climb *climb, int first, int last) {
    const struct floor *floor = climb->floor;
    int rises = count_rises(climb->stairs, first, climb->top);
    if (rises < MIN_RISES || floor_time(floor, climb->top) - floor_time(floor, first) < MIN_SECONDS) return false;
    double share = (double)(climb->top - first) / floor->last;
    double growth = climb->ramp[last] - climb->ramp[first];
    if (growth > 2 * floor->swing) return share >= MIN_SHARE;
    if (growth < floor->swing / 4 && rises < 2 * MIN_RISES) return false;
    // The floor of mere noise creeps up too, but late and unevenly.
    return share >= 0.6 && bend(climb->ramp, first, last) <= MAX_BEND_IN_NOISE &&
           recurring_pause(climb, first) <= (last - first) / 4 + 1;
}

static struct trend describe(const struct floor *floor, enum trend_shape shape, int first, int last, struct line line) {
    double from = floor_time(floor, first), to = floor_time(floor, last);
    double cells_per_second = to > from ? (last - first) / (to - from) : 0;
    struct trend trend = {.shape = shape,
                          .from = from,
                          .to = to,
                          .start_value = line.start,
                          .slope = line.slope * cells_per_second,
                          .slope_error = line.slope_error * cells_per_second,
                          .growth = line.slope * (last - first),
                          .ticks = floor->cell_ticks * (last - first),
                          .rises = count_rises(floor->level, first, last),
                          .warm_up = floor->level[first] - floor->level[0]};
    for (int i = 0; i < TREND_MARKS; i++)
        trend.marks[i] = floor_time(floor, first + (last - first) * i / (TREND_MARKS - 1));
    return trend;
}

static struct trend describe_growth(const struct climb *climb, int first, int last) {
    struct line line = fit_line(climb->ramp, first, last);
    int middle = (first + last) / 2;
    line.start += climb->floor->level[middle] - climb->stairs[middle];
    return describe(climb->floor, TREND_GROWING, first, climb->top, line);
}

static struct trend describe_rest(const struct climb *climb, bool fixed_from) {
    const struct floor *floor = climb->floor;
    double growth = climb->stairs[climb->top];
    bool grew = count_rises(climb->stairs, 0, climb->top) >= MIN_RISES && growth > 2 * floor->swing;
    int first = fixed_from ? 0 : floor->last / 5;
    while (grew && !fixed_from && first < floor->last * 9 / 10 && climb->stairs[first] < 0.98 * growth) first++;
    return describe(floor, grew ? TREND_LEVELLED : TREND_FLAT, first, floor->last,
                    fit_line(floor->low, first, floor->last));
}

static struct trend fit_floor(const struct floor *floor, struct trend_window window) {
    struct climb climb;
    trace_climb(&climb, floor);
    if (count_rises(climb.stairs, 0, climb.top) < MIN_RISES) return describe_rest(&climb, window.fixed_from);
    int last = climb.top - 1, first = window.fixed_from ? 0 : end_of_warm_up(&climb, last);
    bool slows = is_slowing(climb.ramp, first, last);
    if (!is_steady(&climb, first, last) || has_stopped(&climb, first, window_has_teardown(window)) ||
        (slows && !window.may_slow))
        return describe_rest(&climb, window.fixed_from);
    struct trend trend = describe_growth(&climb, first, last);
    trend.slows = slows;
    return trend;
}

// In a long run, growth that began late fills too few cells to be judged: look closer.
static bool find_late_growth(const struct series *series, const struct floor *whole, struct trend_window window,
                             struct trend *trend) {
    window.to = floor_time(whole, whole->last);
    double seconds = fmin(window.to - window.from, 1e9) * MIN_SHARE;
    if (whole->level[whole->last] == whole->level[whole->last * 9 / 10]) return false;
    while (seconds >= LONG_SECONDS) {
        struct floor floor;
        window.from = window.to - seconds;
        floor_find(&floor, series, window);
        struct trend late = fit_floor(&floor, window);
        // Seen this closely, one tooth of a sawtooth is a ramp too, and so is the tail of a cache that is levelling
        // off.
        double before = series_high(series, floor_time(whole, whole->last / 4), late.from);
        bool is_new = late.start_value + late.growth / 2 > before &&
                      late.growth > 0.75 * (whole->level[whole->last] - whole->level[whole->last / 2]);
        if (late.shape == TREND_GROWING && late.to - late.from >= LONG_SECONDS && is_new) {
            *trend = late;
            return true;
        }
        seconds *= MIN_SHARE;
    }
    return false;
}

struct trend trend_fit(const struct series *series, struct trend_window window) {
    struct trend trend = {.shape = TREND_TOO_SHORT, .from = window.from, .to = window.to};
    if (!series || !series->points.count || (window.clock && window.clock->points.count < 2)) return trend;
    window.from = fmax(window.from, series->points.items[0].time);
    if (!isfinite(window.to - window.from) || window.to - window.from < MIN_SECONDS) return trend;
    struct floor floor;
    floor_find(&floor, series, window);
    if (!(floor.cell_ticks > 0)) return trend;
    trend = fit_floor(&floor, window);
    if (trend.shape != TREND_GROWING && !window.fixed_from) find_late_growth(series, &floor, window, &trend);
    return trend;
}

struct trend trend_over(double from, double to) {
    struct trend trend = {.shape = TREND_FLAT, .from = from, .to = to, .ticks = to - from};
    for (int i = 0; i < TREND_MARKS; i++) trend.marks[i] = from + (to - from) * i / (TREND_MARKS - 1);
    return trend;
}

double trend_seconds(const struct trend *trend) {
    return trend->to - trend->from;
}

// Takes the floor at four marks. The median of the three rises keeps one large allocation from passing for growth.
// The start is left out, as small objects and descriptors are only followed once they have been seen to grow; and so
// is the very end, where teardown frees before the kernel notices.
double trend_rate_of(const struct trend *trend, const struct series *series) {
    enum { FIRST = 4, STRIDE = 4, WIDTH = 3 };
    double floors[4], rises[3];
    if (!series || !(trend_seconds(trend) > 0)) return 0;
    for (int i = 0; i < 4; i++) {
        const double *mark = &trend->marks[FIRST + STRIDE * i];
        floors[i] = isnan(series_at(series, mark[0])) ? 0 : series_low(series, mark[0], mark[WIDTH]);
        if (i) rises[i - 1] = floors[i] - floors[i - 1];
    }
    double middle = median(rises, 3), mean = (floors[3] - floors[0]) / 3;
    return (fabs(mean - middle) <= fabs(middle) / 2 ? mean : middle) * (TREND_MARKS - 1) / STRIDE /
           trend_seconds(trend);
}
