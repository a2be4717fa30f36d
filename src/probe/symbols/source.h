// The text of source lines. A file is read once, so editing it during a long run does not shift what is quoted.
#pragma once
#include <stdbool.h>

#include "base/alloc.h"
#include "base/arena.h"
#include "base/buffer.h"

struct source_file {
    char *path;
    struct buffer text;
    bool is_newer; // than `since`, so the job may be running another text
};

struct sources {
    LIST(struct source_file) files;
    size_t bytes;
    double since; // by clock_wall
};

const char *sources_text(struct sources *sources, const char *path); // it holds until the next call; may be NULL
void sources_add(struct sources *sources, const char *name, const char *text); // for code that has no file
// With its indentation, and with secrets masked. NULL unless the path is a regular text file that has this line.
const char *sources_line(struct sources *sources, struct arena *arena, const char *path, int line);
// The first lines of the loops around a line in its function, innermost first, by indentation. -1 without source.
int sources_loops_around(struct sources *sources, const char *path, int line, int *starts, int capacity);
void sources_free(struct sources *sources);
