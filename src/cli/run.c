#include <getopt.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/strings.h"
#include "cli/cli.h"
#include "cli/shell_words.h"
#include "cli/watch.h"
#include "record/job/supervise.h"
#include "verdict/suppress.h"

#define DEFAULTS_VARIABLE "GPUWHY_OPTIONS"

static const char USAGE[] =
    "usage: gpuwhy run [OPTION...] -- COMMAND...\n\n"
    "Runs COMMAND unchanged, records it and its descendants, and prints a verdict to standard error.\n\n"
    "  -o, --output FILE        the recording. %h is the host, %p the pid, %r the rank, %j the job id,\n"
    "                           %q{VAR} a variable\n"
    "      --force              replace FILE if it exists\n"
    "      --label TEXT         the run's name in `gpuwhy compare`\n"
    "      --stall-after TIME   announce a stall after this long without progress (default 60)\n"
    "      --on-stall COMMAND   run this shell command once for each stall, with the finding as JSON on its input\n"
    "      --kill-on-stall TIME  end the job once a stall alarm has lasted this long, and exit with 124\n"
    "      --suppress ID[:PATTERN]  make a finding that you expect a note; may be repeated. ID is such as\n"
    "                           gpu-leak or gpu-leak/tensor; PATTERN matches a file:line or function in its stack\n"
    "      --error-exitcode N   exit with N if the job succeeded but there is a warning or an error\n"
    "      --metrics [HOST:]PORT  serve Prometheus metrics, on loopback unless HOST is given\n"
    "  -q, --quiet              print only warnings and errors\n\n"
    "TIME is in seconds, or has a unit: 90s, 5m, 2h.\n"
    "GPUWHY_OPTIONS holds default options, quoted as in a shell. Those given here replace them, or add to --suppress.\n"
    "The exit status is the job's; 125 if gpuwhy failed before starting it, 126 or 127 as in a shell.\n";

struct run_options {
    struct watch_options watch;
    struct buffer suppress;
    long error_exit_code;
    bool help;
    bool in_defaults;              // the words being read are the variable's
    struct watch_options defaults; // as the variable left them
    struct arena texts;
};

enum { FORCE = 256, LABEL, STALL_AFTER, SUPPRESS, ERROR_EXITCODE, METRICS, ON_STALL, KILL_ON_STALL };

static const char *named(struct run_options *options, const char *flag) {
    return options->in_defaults ? arena_printf(&options->texts, "%s in " DEFAULTS_VARIABLE, flag) : flag;
}

static void complain_of_default(int result, char **argv) {
    if (result == ':')
        complain("%s in " DEFAULTS_VARIABLE " needs a value", argv[optind - 1]);
    else if (optopt > ' ' && optopt < 127)
        complain("unknown option -%c in " DEFAULTS_VARIABLE "; see `gpuwhy run --help`", optopt);
    else
        complain("unknown option %s in " DEFAULTS_VARIABLE "; see `gpuwhy run --help`", argv[optind - 1]);
}

static bool take_option(struct run_options *options, int option, char **argv) {
    struct error error;
    switch (option) {
    case 'o':
        options->watch.output = optarg;
        return true;
    case 'q':
        return options->watch.quiet = true;
    case 'h':
        if (options->in_defaults) complain("--help in " DEFAULTS_VARIABLE " would keep every job from running");
        return options->help = !options->in_defaults;
    case FORCE:
        return options->watch.force = true;
    case LABEL:
        options->watch.label = optarg;
        return true;
    case METRICS:
        options->watch.metrics = optarg;
        return true;
    case STALL_AFTER:
        if (!parse_seconds(named(options, "--stall-after"), optarg, &options->watch.stall_after)) return false;
        if (options->watch.stall_after <= 0) complain("%s must be more than 0", named(options, "--stall-after"));
        return options->watch.stall_after > 0;
    case ON_STALL:
        options->watch.on_stall = optarg;
        return true;
    case KILL_ON_STALL:
        return options->watch.kills =
                   parse_seconds(named(options, "--kill-on-stall"), optarg, &options->watch.kill_on_stall);
    case ERROR_EXITCODE:
        return parse_integer(named(options, "--error-exitcode"), optarg, 0, 255, &options->error_exit_code);
    case SUPPRESS:
        if (!suppress_rule_is_valid(optarg, &error)) {
            complain("%s: %s", named(options, "--suppress"), error.text);
            return false;
        }
        buffer_printf(&options->suppress, "%s\n", optarg);
        options->watch.suppress = options->suppress.data;
        return true;
    default:
        (options->in_defaults ? complain_of_default : complain_of_option)(option, argv);
        return false;
    }
}

static bool parse_options(int argc, char **argv, struct run_options *options) {
    static const struct option LONG[] = {
        {"output", required_argument, NULL, 'o'},
        {"force", no_argument, NULL, FORCE},
        {"label", required_argument, NULL, LABEL},
        {"stall-after", required_argument, NULL, STALL_AFTER},
        {"on-stall", required_argument, NULL, ON_STALL},
        {"kill-on-stall", required_argument, NULL, KILL_ON_STALL},
        {"suppress", required_argument, NULL, SUPPRESS},
        {"error-exitcode", required_argument, NULL, ERROR_EXITCODE},
        {"metrics", required_argument, NULL, METRICS},
        {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    opterr = 0;
    optind = 0; // getopt forgets the last list of words
    int next = 1;
    for (int option; (option = getopt_long(argc, argv, "+:o:qh", LONG, NULL)) != -1; next = optind)
        if (!take_option(options, option, argv)) return false;
    if (options->in_defaults) {
        if (next < argc) complain("stray word '%s' in " DEFAULTS_VARIABLE ", which holds only options", argv[next]);
        return next >= argc;
    }
    if (optind == argc && !options->help) complain("no command to run: try `gpuwhy run -- python train.py`");
    return optind < argc || options->help;
}

static bool parse_defaults(struct run_options *options) {
    struct error error;
    int count;
    char **words = shell_words(&options->texts, DEFAULTS_VARIABLE, or_empty(getenv(DEFAULTS_VARIABLE)), &count, &error);
    if (!words) complain("%s", error.text);
    options->in_defaults = true;
    bool is_good = words && parse_options(count, words, options);
    options->in_defaults = false;
    options->defaults = options->watch;
    return is_good;
}

// The recording's name and the port are judged only as they are opened.
static void complain_of_opening(const struct run_options *options, const struct error *error) {
    const struct watch_options *used = &options->watch, *defaults = &options->defaults;
    struct buffer given = {0};
    if (used->output && used->output == defaults->output) buffer_printf(&given, " -o '%s'", used->output);
    if (used->metrics && used->metrics == defaults->metrics) buffer_printf(&given, " --metrics '%s'", used->metrics);
    if (given.length)
        complain("%s (" DEFAULTS_VARIABLE " gives%s)", error->text, given.data);
    else
        complain("%s", error->text);
    buffer_free(&given);
}

// Returns only if the job did not start.
static int run_job(const struct run_options *options, char **command) {
    mallopt(M_ARENA_MAX, 1); // each thread's own would take 128 MiB of the address space that `ulimit -v` allows
    struct inheritance inheritance;
    inheritance_take(&inheritance);
    struct relay *relay = relay_open();
    struct error error;
    int status = EXIT_OWN_FAILURE;
    struct watch *watch = watch_open(&options->watch, &error);
    struct recorder_options recording = {.stall_after = options->watch.stall_after,
                                         .label = options->watch.label,
                                         .suppress = options->watch.suppress,
                                         .command = command};
    if (watch) recording.sink = watch_sink(watch);
    if (watch) recording.requests = watch_requests(watch);
    bool ran = watch && supervise(recording, &inheritance, relay, &status, &error);
    relay_close(relay);
    if (ran) {
        if (recording.requests->has_stopped) status = W_EXITCODE(EXIT_STALLED, 0);
        bool alarmed = watch_finish(watch);
        exit_like(status == 0 && alarmed ? W_EXITCODE((int)options->error_exit_code, 0) : status);
    }
    if (watch) {
        complain("%s", error.text);
        watch_discard(watch);
    } else {
        complain_of_opening(options, &error);
        inheritance_release(&inheritance);
    }
    return status;
}

// The process keeps the title "gpuwhy run", so that `pkill -f train.py` finds the job alone.
static void hide_arguments(char **argv) {
    static struct arena copies;
    while (*++argv) {
        char *shown = *argv;
        *argv = arena_strdup(&copies, shown);
        memset(shown, 0, strlen(shown));
    }
}

int command_run(int argc, char **argv) {
    hide_arguments(argv);
    // The command line is read alone at first, so that --help works whatever the defaults are.
    struct run_options alone = {0}, options = {.watch.stall_after = DEFAULT_STALL_AFTER};
    int status = EXIT_OWN_FAILURE;
    bool is_good = parse_options(argc, argv, &alone);
    buffer_free(&alone.suppress);
    if (is_good && alone.help) {
        fputs(USAGE, stdout);
        return 0;
    }
    if (is_good && parse_defaults(&options) && parse_options(argc, argv, &options))
        status = run_job(&options, argv + optind);
    buffer_free(&options.suppress);
    arena_free(&options.texts);
    return status;
}
