#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/target.h"
#include "cli/watch.h"
#include "record/ticks.h"

static const char USAGE[] =
    "usage: gpuwhy attach PID [OPTION...]\n\n"
    "Watches a running job and its descendants from outside, and prints a verdict to standard error.\n"
    "It ends with the job, after --duration, or on Ctrl-C, and leaves the job as it was.\n\n"
    "  -o, --output FILE        the recording, as for `gpuwhy run`\n"
    "      --force              replace FILE if it exists\n"
    "      --duration TIME      how long to watch\n"
    "      --stall-after TIME   call it a stall after this long without progress, counting the time for\n"
    "                           which it has slept already (default 60, or half of a shorter --duration)\n\n"
    "TIME is in seconds, or has a unit: 90s, 5m, 2h.\n";

struct attach_options {
    struct watch_options watch;
    double duration;
    long pid;
    bool help;
};

enum { FORCE = 256, DURATION, STALL_AFTER };

static bool parse_positive(const char *option, double *seconds) {
    if (!parse_seconds(option, optarg, seconds)) return false;
    if (*seconds <= 0) complain("%s must be more than 0", option);
    return *seconds > 0;
}

static bool take_option(struct attach_options *options, int option, char **argv) {
    switch (option) {
    case 'o':
        options->watch.output = optarg;
        return true;
    case 'h':
        return options->help = true;
    case FORCE:
        return options->watch.force = true;
    case DURATION:
        return parse_positive("--duration", &options->duration);
    case STALL_AFTER:
        return parse_positive("--stall-after", &options->watch.stall_after);
    default:
        complain_of_option(option, argv);
        return false;
    }
}

static bool parse_options(int argc, char **argv, struct attach_options *options) {
    static const struct option LONG[] = {
        {"output", required_argument, NULL, 'o'},
        {"force", no_argument, NULL, FORCE},
        {"duration", required_argument, NULL, DURATION},
        {"stall-after", required_argument, NULL, STALL_AFTER},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, ":o:h", LONG, NULL)) != -1;)
        if (!take_option(options, option, argv)) return false;
    if (options->help) return true;
    if (optind + 1 != argc) {
        complain("attach takes one process id: try `gpuwhy attach PID --duration 10`");
        return false;
    }
    if (options->watch.stall_after == 0)
        options->watch.stall_after = fmin(fmax(options->duration / 2, 1), DEFAULT_STALL_AFTER);
    return parse_integer("PID", argv[optind], 1, INT_MAX, &options->pid);
}

// Signals are taken between ticks, so Ctrl-C still gives a whole recording and its verdict.
static void watch_until_told(struct recorder *recorder, const sigset_t *endings, double deadline) {
    for (;;) {
        double pause = fmin(recorder_tick(recorder), deadline - clock_monotonic());
        if (pause <= 0 && clock_monotonic() >= deadline) return;
        if (!recorder_job_lives(recorder)) return;
        struct timespec wait = {0, lround(fmin(fmax(pause, 0), 0.999) * 1e9)};
        if (sigtimedwait(endings, NULL, &wait) > 0) return;
    }
}

static int attach(const struct attach_options *options) {
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGHUP);
    sigprocmask(SIG_BLOCK, &endings, NULL); // before any thread starts, so that each inherits it

    struct error error;
    int pid = find_target((int)options->pid, &error);
    struct watch *watch = pid ? watch_open(&options->watch, &error) : NULL;
    if (!watch) {
        complain("%s", error.text);
        return EXIT_BAD_CALL;
    }
    if (isinf(options->duration)) complain("watching process %d; press Ctrl-C for the verdict", pid);
    double started = clock_monotonic();
    struct recorder *recorder = recorder_open((struct recorder_options){.sink = watch_sink(watch),
                                                                        .requests = watch_requests(watch),
                                                                        .pid = pid,
                                                                        .started = started,
                                                                        .stall_after = options->watch.stall_after,
                                                                        .attached = true});
    watch_until_told(recorder, &endings, started + options->duration);
    recorder_close(recorder);
    watch_finish(watch);
    return 0;
}

int command_attach(int argc, char **argv) {
    struct attach_options options = {.duration = INFINITY};
    if (!parse_options(argc, argv, &options)) return EXIT_BAD_CALL;
    if (options.help) fputs(USAGE, stdout);
    return options.help ? 0 : attach(&options);
}
