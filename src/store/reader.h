// Reads recordings, which may be damaged, hostile or still being written.
#pragma once
#include "base/error.h"
#include "schema/rows.h"

enum { MOST_RECORDING_BYTES = 1 << 30 };

// The rows are as the file has them: the sink must check ids and figures. On failure it may have had some of them.
bool recording_read(const char *path, struct row_sink sink, struct error *error);
// Only the clock and the latest samples after this time, which is quick however long the run is. It may miss a few.
bool recording_read_since(const char *path, double time, struct row_sink sink, struct error *error);
bool is_recording(const char *path); // of any version; for refusing to write over one
