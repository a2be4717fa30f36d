// Reads a traceback as Python prints it: chained, in a group, in colour, or with a prefix on every line.
#pragma once
#include "base/alloc.h"
#include "base/arena.h"
#include "base/buffer.h"

struct printed_frame {
    const char *file, *function;
    int line;
};

struct printed_exception {
    const char *class_name; // NULL if the text ends before it
    struct buffer message;
    LIST(struct printed_frame) frames; // outermost first
};

struct traceback {
    LIST(struct printed_exception) all;
    // The last raised; a worker's or a task's that it quotes; and the first of its chain. Each may be NULL.
    const struct printed_exception *own, *remote, *earlier;
    struct arena arena;
};

struct traceback traceback_parse(const char *text, size_t length);
void traceback_free(struct traceback *traceback);
