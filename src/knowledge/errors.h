// What the exceptions and the messages of other people's code mean.
#pragma once
#include <stdbool.h>

enum error_meaning {
    ERROR_INTERRUPT = 1, // it was told to stop
    ERROR_LOST_PEER,     // another process or thread went away, or did not answer
    ERROR_LAST_WORDS,    // a line with which a runtime says why it aborts
};

// Shell patterns, either of which may be NULL for any. The class is without its module.
struct error_pattern {
    const char *class_name, *message;
    enum error_meaning meaning;
};

#define EACH_ERROR_LIST(X) X(PYTHON) X(PYTORCH) X(RAY) X(SYSTEM)
#define X(name) extern const struct error_pattern name##_ERRORS[];
EACH_ERROR_LIST(X)
#undef X

const char *class_without_module(const char *name);
bool error_means(const char *class_name, const char *message, enum error_meaning meaning); // each may be NULL
