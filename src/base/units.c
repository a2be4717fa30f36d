#include "base/units.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/alloc.h"

static const struct figure UNKNOWN = {"unknown"};

static struct figure with_unit(double value, int decimals, const char *unit) {
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, fabs(value) < 1e15 ? "%.*f %s" : "%.*e %s", decimals, value, unit);
    return figure;
}

struct figure bytes_text(double bytes) {
    static const char *const UNITS[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (!isfinite(bytes)) return UNKNOWN;
    size_t unit = 0;
    for (; fabs(bytes) >= 1023.5 && unit + 1 < COUNT_OF(UNITS); unit++) bytes /= 1024;
    int decimals = fabs(bytes) < 9.995 ? 2 : fabs(bytes) < 99.95 ? 1 : 0;
    return with_unit(bytes, unit == 0 || bytes == floor(bytes) ? 0 : decimals, UNITS[unit]);
}

struct figure seconds_text(double seconds) {
    if (!isfinite(seconds)) return UNKNOWN;
    if (seconds > 0 && seconds < 0.0995) return with_unit(seconds * 1000, seconds < 0.00995, "ms");
    if (seconds < 120) return with_unit(seconds, seconds < 9.95, "s");
    if (seconds < 2 * 3600) return with_unit(seconds / 60, 0, "min");
    if (seconds < 48 * 3600) return with_unit(seconds / 3600, seconds < 9.95 * 3600, "h");
    return with_unit(seconds / 86400, 0, "days");
}

struct figure duration_text(double seconds) {
    if (!(seconds >= 0 && seconds < 0.9995)) return seconds_text(seconds);
    struct figure figure;
    bool is_tiny = seconds > 0 && seconds < 1e-4;
    snprintf(figure.text, sizeof figure.text, is_tiny ? "%.2g us" : "%.3g ms",
             is_tiny ? fmin(seconds * 1e6, 99) : seconds * 1e3);
    return figure;
}

struct figure count_text(double count) {
    if (!isfinite(count) || fabs(count) > 1e20) return UNKNOWN;
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%.0f", fabs(count));
    struct figure figure = {{0}};
    char *end = figure.text;
    if (count <= -0.5) *end++ = '-';
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0) *end++ = ',';
        *end++ = digits[i];
    }
    return figure;
}
