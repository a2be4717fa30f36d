// Where a command's result goes: standard output, or a file that is written whole or not at all.
#pragma once
#include <stdbool.h>
#include <stdio.h>

struct output {
    FILE *stream;
    const char *name;
    char *path, *temporary; // NULL where there is no file to replace
};

// A path of NULL or "-" is standard output. A recording is never written over. Both complain when they return false.
bool output_open(struct output *output, const char *path);
bool output_close(struct output *output);
