#include "cli/cli.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"

void complain_of_option(int result, char **argv) {
    if (result == ':')
        complain("%s needs a value", argv[optind - 1]);
    else if (optopt > ' ' && optopt < 127)
        complain("unknown option -%c; see `gpuwhy %s --help`", optopt, argv[0]);
    else
        complain("unknown option %s; see `gpuwhy %s --help`", argv[optind - 1], argv[0]);
}

static double seconds_in(const char *unit) {
    if (!*unit || text_is(unit, "s")) return 1;
    if (text_is(unit, "m")) return 60;
    return text_is(unit, "h") ? 3600 : NAN;
}

bool parse_seconds(const char *option, const char *text, double *seconds) {
    char *end;
    *seconds = strtod(text, &end);
    *seconds *= seconds_in(end);
    if (end != text && isfinite(*seconds) && *seconds >= 0) return true;
    complain("%s takes a time such as 90, 90s, 5m or 2h, not '%s'", option, text);
    return false;
}

bool parse_integer(const char *option, const char *text, long least, long most, long *value) {
    char *end;
    errno = 0;
    *value = strtol(text, &end, 10);
    if (end != text && !*end && !errno && *value >= least && *value <= most) return true;
    complain("%s takes a whole number from %ld to %ld, not '%s'", option, least, most, text);
    return false;
}
