#include "report/figures/curve.h"

#include <math.h>

static const double SHORTEST_AXIS = 0.001, SAMPLE_SECONDS = 0.1;

struct axis axis_even(struct arena *arena, double from, double to, size_t count) {
    double *edges = arena_alloc(arena, count + 1, sizeof *edges);
    double span = fmax(to - from, SHORTEST_AXIS);
    for (size_t i = 0; i <= count; i++) edges[i] = from + span / (double)count * (double)i;
    return (struct axis){count, edges};
}

struct axis axis_finer_at_end(struct arena *arena, double duration, size_t count) {
    enum { FEWEST = 50, STEPS_PER_AGE = 32, MOST_EXTRA = 600 };
    double coarsest = duration / (double)count;
    if (!(coarsest > SAMPLE_SECONDS))
        return axis_even(arena, 0, duration, (size_t)fmin(fmax(duration / SAMPLE_SECONDS, FEWEST), (double)count));
    size_t room = count + MOST_EXTRA, first = room;
    double *edges = arena_alloc(arena, room + 1, sizeof *edges);
    double finest = fmax(SAMPLE_SECONDS, duration * 1e-7);
    for (double age = 0; first && age < duration - finest / 2; first--) {
        edges[first] = duration - age;
        age += fmin(fmax(age / STEPS_PER_AGE, finest), coarsest);
    }
    return (struct axis){room - first, edges + first};
}

double *curve_new(struct arena *arena, struct axis axis) {
    double *curve = arena_alloc(arena, axis.count, sizeof *curve);
    for (size_t i = 0; i < axis.count; i++) curve[i] = NAN;
    return curve;
}

double add_known(double sum, double part) {
    return isnan(sum) ? part : isnan(part) ? sum : sum + part;
}

// A time through which a series is taken to be constant.
struct stretch {
    double from, to, value;
};

// A counter that stands still is not sampled, so a rise after a long gap came at the gap's end.
static struct stretch rise_before(const struct series *series, size_t index) {
    const struct point *point = &series->points.items[index];
    double gap = index ? point->time - point[-1].time : SAMPLE_SECONDS, span = gap;
    if (index > 1) span = fmin(span, 3 * (point[-1].time - point[-2].time));
    if (index + 1 < series->points.count) span = fmin(span, 3 * (point[1].time - point->time));
    span = fmin(gap, fmax(span, SAMPLE_SECONDS));
    double rise = fmax(point->value - (index ? point[-1].value : 0), 0);
    return (struct stretch){point->time - span, point->time, span > 0 ? rise / span : 0};
}

static struct stretch stretch_at(const struct series *series, size_t index, double until, enum reading reading) {
    if (reading == READ_RATE) return rise_before(series, index);
    const struct point *point = &series->points.items[index];
    double next = index + 1 < series->points.count ? point[1].time : INFINITY;
    return (struct stretch){point->time, fmax(fmin(next, until), point->time), point->value};
}

void curve_add(double *curve, struct axis axis, const struct series *series, double until, enum reading reading) {
    if (!series || !series->points.count) return;
    size_t first = 0;
    for (size_t i = 0; i < axis.count; i++) {
        double from = axis.edges[i], to = axis.edges[i + 1], area = 0, high = 0;
        if (reading != READ_RATE && series->points.items[0].time > to) continue;
        for (size_t at = first; at < series->points.count; at++) {
            const struct point *point = &series->points.items[at];
            struct stretch stretch = stretch_at(series, at, until, reading);
            if (stretch.from > to) break;
            if (stretch.to <= to) first = at + 1;
            area += stretch.value * fmax(fmin(stretch.to, to) - fmax(stretch.from, from), 0);
            if (stretch.to >= from)
                high = fmax(high, point->time >= from ? fmax(point->high, point->value) : point->value);
        }
        double value = reading == READ_HIGH ? high : area / (to - from);
        if (isfinite(value)) curve[i] = add_known(curve[i], value);
    }
}

double curve_high(const double *curve, struct axis axis) {
    double high = NAN;
    for (size_t i = 0; i < axis.count; i++) high = fmax(high, curve[i]);
    return high;
}
