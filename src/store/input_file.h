// Opens a recording from anyone, for reading alone: nothing in it is run, and nothing beside it is changed.
#pragma once
#include <sqlite3.h>
#include <stdint.h>

#include "base/error.h"

struct input_file {
    const char *name;  // as the user gave it
    sqlite3 *database; // in a transaction, so all tables are of one instant
    int version;
    int64_t size;
    int64_t work_left; // in thousands of SQLite's steps
    char *copy_folder; // holds the repaired copy of a file whose writer died in mid-commit; else NULL
};

// Call input_file_close whatever the result.
bool input_file_open(struct input_file *file, const char *path, struct error *error);
void input_file_close(struct input_file *file);
// Puts an SQLite failure into words. Always false.
bool input_file_fail(const struct input_file *file, int result, struct error *error);
