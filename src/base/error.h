// One line that names a cause, filled in where it is known and printed by the command.
#pragma once
#include <stdbool.h>

struct error {
    char text[640];
};

// Always false, for `return fail(error, ...)`.
bool fail(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Prints "gpuwhy: ..." to standard error as one line, with control codes made visible.
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
