// Where a command's result goes: standard output, or a file that is written whole or not at all.
#pragma once
#include <stdbool.h>
#include <stdio.h>

struct output {
    FILE *stream;
    const char *name;
    char *path, *temporary; // NULL where there is no file to replace
};

// A path of NULL or "-" is standard output. A recording is never written over. Each complains when it returns false.
bool output_open(struct output *output, const char *path);
bool output_close(struct output *output);
// The first half of output_close, for files that stand or fall together: all is on disk, but not yet under its name.
bool output_flush(struct output *output);
// Leaves no trace of an output that was not closed. Harmless after a close or a failure.
void output_discard(struct output *output);

struct output_options {
    const char *format, *path;
};

// For a command whose only options are --format, -o and --help. Gives its exit status, or -1 if it is to go on.
int parse_output_options(int argc, char **argv, const char *usage, struct output_options *options);
