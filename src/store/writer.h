// Writes rows to a recording.
#pragma once
#include "base/error.h"
#include "schema/rows.h"

struct writer;

// Creates the file, private to its owner. An existing file is refused unless `force`. NULL on failure.
struct writer *writer_open(const char *path, bool force, struct error *error);
// Rows become readable by others about a second after they are put, at a ROW_CLOCK. A reader never holds this up.
void writer_put(struct writer *writer, const struct row *row);
// Waits until all that was put has been written. For rows that come faster than real time.
void writer_flush(struct writer *writer);
// False once writing has failed for good, as on a full disk. What was committed stays readable.
bool writer_is_healthy(const struct writer *writer, struct error *error);
bool writer_close(struct writer *writer, struct error *error);
// For a job that never started: leaves no file, and leaves one that `force` would have replaced as it was.
void writer_discard(struct writer *writer);
