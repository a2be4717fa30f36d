// Reads figures off a series, which is a step function: each value holds until the next point.
#include <math.h>

#include "model/model.h"

size_t series_count_to(const struct series *series, double time) {
    size_t low = 0, high = series ? series->points.count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (series->points.items[middle].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

double series_at(const struct series *series, double time) {
    size_t count = series_count_to(series, time);
    return count ? series->points.items[count - 1].value : NAN;
}

double series_last(const struct series *series) {
    return series_at(series, INFINITY);
}

// A point's extremes are dated by the point, as it does not say when in its interval they came.
double series_low(const struct series *series, double from, double to) {
    if (!(from <= to)) return NAN;
    double low = series_at(series, from);
    for (size_t i = series_count_to(series, from), end = series_count_to(series, to); i < end; i++)
        if (!(series->points.items[i].low >= low)) low = series->points.items[i].low;
    return low;
}

double series_high(const struct series *series, double from, double to) {
    if (!(from <= to)) return NAN;
    double high = series_at(series, from);
    for (size_t i = series_count_to(series, from), end = series_count_to(series, to); i < end; i++)
        if (!(series->points.items[i].high <= high)) high = series->points.items[i].high;
    return high;
}

double series_mean(const struct series *series, double from, double to) {
    size_t end = series_count_to(series, to);
    if (!end || !(from <= to)) return NAN;
    const struct point *points = series->points.items;
    from = fmax(from, points[0].time);
    if (from == to || isinf(to)) return points[end - 1].value;
    double area = 0;
    for (size_t i = series_count_to(series, from) - 1; i < end; i++)
        area += points[i].value * ((i + 1 < end ? points[i + 1].time : to) - fmax(points[i].time, from));
    return area / (to - from);
}

double series_increase(const struct series *series, double from, double to) {
    if (!series || !series->points.count) return NAN;
    double first = series_at(series, from), last = series_at(series, to);
    return (isnan(last) ? 0 : last) - (isnan(first) ? 0 : first);
}
