#include <stdio.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "base/version.h"
#include "cli/cli.h"

static const struct command {
    const char *name, *purpose;
    int (*run)(int argc, char **argv);
} COMMANDS[] = {
    {"run", "run a job, record it, and say what went wrong", command_run},
    {"attach", "watch a job that is already running", command_attach},
    {"top", "show running jobs, their memory by holder and their findings, live", command_top},
    {"report", "give the verdict on a recording, or on all of one job's", command_report},
    {"stacks", "print every thread and task of a running job or a recording", command_stacks},
    {"compare", "set runs side by side, and say whether a fix worked", command_compare},
    {"export", "write a recording for Perfetto, pprof, pandas or NumPy", command_export},
    {"env", "describe this machine's GPUs, driver and Python packages", command_env},
    {"explain", "describe a kind of finding, its causes and their fixes", command_explain},
};

static void print_usage(FILE *out) {
    fputs(
        "gpuwhy says why a GPU job leaks memory, runs out of it, leaves the GPU unused, slows down, hangs or dies.\n\n"
        "usage: gpuwhy run -- python train.py\n"
        "       gpuwhy COMMAND --help\n"
        "       gpuwhy --version\n\ncommands:\n",
        out);
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) fprintf(out, "  %-9s %s\n", COMMANDS[i].name, COMMANDS[i].purpose);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_BAD_CALL;
    }
    if (text_is(argv[1], "--help") || text_is(argv[1], "-h") || text_is(argv[1], "help")) {
        print_usage(stdout);
        return 0;
    }
    if (text_is(argv[1], "--version")) {
        puts("gpuwhy " GPUWHY_VERSION);
        return 0;
    }
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        if (text_is(argv[1], COMMANDS[i].name)) return COMMANDS[i].run(argc - 1, argv + 1);
    complain("unknown command '%s'; see `gpuwhy --help`", argv[1]);
    return EXIT_BAD_CALL;
}
