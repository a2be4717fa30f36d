// Reads the recordings of one job, and gives one verdict on them all.
#pragma once
#include "base/error.h"
#include "verdict/verdict.h"

// Sees each recording that was read, one at a time. `visit` may be NULL.
struct model_visitor {
    void (*visit)(void *context, const struct model *model);
    void *context;
};

// True unless the arguments name just one thing that is not a folder.
bool are_many(char *const *arguments, int count);
// Each argument is a recording or a folder of them. Fills an all-zeros verdict, in which files that could not be read
// are listed as not checked. False if none could be. Shows its progress where standard error is a terminal.
bool judge_many(char *const *arguments, int count, struct judge_options options, struct model_visitor visitor,
                struct verdict *verdict, struct error *error);
